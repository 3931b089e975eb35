#pragma once

#include <functional>
#include <string>
#include <vector>

#include "linksurvey/check/verdict.hpp"
#include "linksurvey/results/run_metrics.hpp"

namespace linksurvey::cli {

/// Digests surveys as they stream in, showing each run to `also` first. Throws InputError.
results::ResultSet read_fleet(const std::vector<std::string>& files,
                              const std::function<void(const NodeResult&)>& also = {});

/// The exit status of `run` and `check`.
int verdict_exit_status(const check::Verdict& verdict);

}  // namespace linksurvey::cli
