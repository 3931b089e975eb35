#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "judge.hpp"
#include "linksurvey/site/health.hpp"

namespace linksurvey::site {

/// The first words of the examiner's lines. Each but the last ends the examination.
namespace finding {
inline constexpr std::string_view pass = "pass";
inline constexpr std::string_view warn = "warn";
inline constexpr std::string_view fail = "fail";
inline constexpr std::string_view skipped = "skipped";
inline constexpr std::string_view incomplete = "incomplete";
inline constexpr std::string_view error = "error";
inline constexpr std::string_view remembered = "remembered";  ///< The line of an earlier failure follows
}  // namespace finding

/// The limits of a health check, in seconds from its start. All keep their share of the deadline.
struct HealthLimits {
  /// An unreadable deadline gives the default, so that the mistake can be reported in time.
  explicit HealthLimits(const HealthOptions& options);

  double query;  ///< For one call of scontrol or nvidia-smi, which hang where slurmstepd or the driver does
  double longest_timeout;  ///< With a longer one, the run would be ended before it had seen a hang
  double runs_end;
  double examiner_end;
  double report;  ///< For each of scontrol and logger, after the examiner has ended
};

/// "linksurvey: ", which in a rehearsal says that it is simulated.
std::string health_prefix(bool simulated);

/// The verdict on the runs of one health check.
struct HealthVerdict {
  NodeStatus status;
  std::string line;  ///< Such as "fail: link-degraded GPU 2 (...)"
  std::string metrics;
};

/// Judges the runs in a folder. Throws InputError, or returns nothing if they left no result.
using JudgeRuns = std::function<std::optional<HealthVerdict>(const std::filesystem::path& runs)>;

/// `examine_node` with another judge, for tests.
void examine_node(const Context& context, const HealthOptions& options, const JudgeRuns& judge);

}  // namespace linksurvey::site
