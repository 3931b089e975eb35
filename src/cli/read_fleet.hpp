#pragma once

#include <functional>
#include <string>
#include <vector>

#include "linksurvey/judge/digest.hpp"

namespace linksurvey {

/// Digests surveys as they stream in, showing each run to `also` first. Throws InputError.
FleetDigest read_fleet(const std::vector<std::string>& files,
                       const std::function<void(const NodeResult&)>& also = {});

}  // namespace linksurvey
