#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace linksurvey::site {

struct FindingSummary {
  std::string code;
  std::string severity;
  bool is_rate = false;  ///< It rests on a measured rate, which other work on the host can lower
};

/// What the job scripts need of a node's verdict.
struct NodeStatus {
  std::string status;
  std::string job;       ///< Its latest; empty if it never reported
  std::size_t runs = 0;  ///< In that job
  std::vector<FindingSummary> findings;

  bool has(std::string_view code) const;
  bool is_accepted() const { return status == "pass" || status == "warn"; }
};

using Verdicts = std::map<std::string, NodeStatus>;

/// Reads the output of `check --json`, or no text where nothing has been surveyed. Throws InputError.
Verdicts parse_verdicts(std::string_view json);

/// Those of a job's nodes that need a step of their own. At first that is all that failed or are incomplete.
/// After that it is only those with an unconfirmed rate, whose first whole run may have been their repeat.
std::vector<std::string> nodes_to_repeat(const Verdicts& verdicts, const std::vector<std::string>& nodes,
                                         bool repeated_already);

/// What the health check makes of its node: "pass", "fail", "repeat" for a low rate that may be a dip, or
/// "disturbed" or "incomplete", which neither drain a node nor clear its failure.
std::string_view judge_health(const NodeStatus& node);

}  // namespace linksurvey::site
