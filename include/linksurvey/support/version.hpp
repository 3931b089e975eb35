#pragma once

#include <string_view>

namespace linksurvey::inline support {

std::string_view program_version();

}  // namespace linksurvey::inline support
