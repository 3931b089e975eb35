#pragma once

#include <filesystem>
#include <memory>
#include <string_view>

#include "linksurvey/hardware/topology.hpp"
#include "linksurvey/measure/contenders.hpp"
#include "linksurvey/measure/settings.hpp"

namespace linksurvey::io {

/// Returns the contenders of this machine: its NICs and drives, and the user's command. `topology` must
/// outlive the result. `root` is the folder that holds sys/, which tests replace.
///
/// Each load runs in a helper process, which is this same program started under another name. So the
/// program's `main` must begin with a call of `serve_if_helper`.
std::unique_ptr<measure::Contenders> local_contenders(const measure::Settings& settings,
                                                      const hardware::Topology& topology,
                                                      const std::filesystem::path& root = "/");

/// Returns at once unless `program_name`, which is argv[0], is the name of a helper process. In a helper, it
/// makes the load that the leader asks for, and never returns.
void serve_if_helper(std::string_view program_name);

}  // namespace linksurvey::io
