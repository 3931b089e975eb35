#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "judge.hpp"
#include "linksurvey/site/health.hpp"

namespace linksurvey::site {

/// Each line that the examiner prints starts with one of these words. All except `remembered` and `finding`
/// are a final result.
namespace result_word {
inline constexpr std::string_view pass = "pass";
inline constexpr std::string_view warn = "warn";
inline constexpr std::string_view fail = "fail";
inline constexpr std::string_view skipped = "skipped";
inline constexpr std::string_view incomplete = "incomplete";
inline constexpr std::string_view error = "error";
inline constexpr std::string_view remembered = "remembered";  ///< Followed by an earlier failure
inline constexpr std::string_view finding = "finding";        ///< Followed by one finding in full
}  // namespace result_word

/// The time limits of a health check, in seconds. They scale with --deadline.
struct HealthLimits {
  /// An invalid --deadline counts as the default here, so that the mistake can still be reported in time.
  explicit HealthLimits(const HealthOptions& options);

  /// For one call of scontrol or nvidia-smi. They hang when slurmstepd or the driver hangs.
  double query;
  /// The highest --timeout that is used. With a higher one, the run would be killed before it detects a hang.
  double longest_timeout;
  /// When the survey runs must have ended. This and `examiner_end` count from the start of this program: the
  /// time that the calling script used is already subtracted.
  double runs_end;
  /// When the examiner is killed.
  double examiner_end;
  /// For each call of scontrol or logger after the examiner has ended.
  double report;
};

/// "linksurvey: ", or "linksurvey (simulated): " in a rehearsal.
std::string health_prefix(bool simulated);

/// The verdict on the runs of one health check.
struct HealthVerdict {
  NodeStatus status;
  std::string line;                   ///< Such as "fail: link-degraded GPU 2 (...)"
  std::string metrics;                ///< The text of the Prometheus file
  std::vector<std::string> findings;  ///< Each finding in full
};

/// Judges the runs in a folder. Returns nothing if they left no result, and throws InputError for other
/// errors.
using JudgeRuns = std::function<std::optional<HealthVerdict>(const std::filesystem::path& runs)>;

/// Does the work of the examiner process. It prints a `remembered` line if the node has a recorded failure,
/// and tests the node. It then prints a line for each finding, and one result line, such as "skipped not
/// tested, because the node is busy". A `fail` is then recorded, and only a `pass` removes that record.
/// `judge` is a parameter so that tests can replace it; the overload in health.hpp passes the real one.
void examine_node(const Context& context, const HealthOptions& options, const JudgeRuns& judge);

}  // namespace linksurvey::site
