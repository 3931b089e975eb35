#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>

#include "linksurvey/runner/node_survey.hpp"
#include "linksurvey/runner/transport.hpp"

namespace linksurvey::runner {

/// One rank's part in `linksurvey run`.
struct RankTask {
  Launch launch;
  NodeTask node;
  std::unique_ptr<measure::Machine> machine;
  /// Why this rank cannot start. If any rank has such an error, the job stops before it measures anything.
  std::string startup_error;
  /// With --node-name, the host's real name. It lets rank 0 refuse one name for two different hosts.
  std::string renamed_host;

  /// The rest is used on rank 0 only.
  std::filesystem::path output;
  bool replace_output = false;
  /// Gets this rank's own node, once that has been surveyed.
  std::function<void(const Layout&, const NodeResult&)> on_surveyed;
  /// Reports on the written file and returns the exit status.
  std::function<int(const std::filesystem::path&)> conclude;

  std::function<void(std::string_view)> log_error;
};

/// Runs the survey together with the job's other ranks, and exits. Without a launcher it starts those ranks
/// itself. Throws InputError if srun started several tasks without MPI, or if no MPI library can be used.
[[noreturn]] void run_rank(RankTask& task);

}  // namespace linksurvey::runner
