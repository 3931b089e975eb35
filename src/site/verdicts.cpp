#include "linksurvey/site/verdicts.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "linksurvey/support/error.hpp"

namespace linksurvey::site {

bool NodeStatus::has(std::string_view code) const {
  for (const FindingSummary& finding : findings) {
    if (finding.code == code && finding.severity != "info") return true;
  }
  return false;
}

Verdicts parse_verdicts(std::string_view json) {
  Verdicts verdicts;
  if (json.empty()) return verdicts;
  try {
    const auto verdict = nlohmann::json::parse(json);
    for (const auto& node : verdict.at("nodes")) {
      NodeStatus& status = verdicts[node.at("name")];
      status = {node.at("status"), node.at("job"), node.at("runs").size()};
      for (const auto& finding : node.at("findings")) {
        // A degraded link is read from the device, and its finding quotes a rate only as evidence.
        const bool is_rate = finding.at("measured").is_number() && finding.at("code") != "link-degraded";
        status.findings.push_back({finding.at("code"), finding.at("severity"), is_rate});
      }
    }
  } catch (const nlohmann::json::exception& error) {
    throw InputError(std::string("the verdict is not the output of 'check --json': ") + error.what());
  }
  return verdicts;
}

std::vector<std::string> nodes_to_repeat(const Verdicts& verdicts, const std::vector<std::string>& nodes,
                                         bool repeated_already) {
  std::vector<std::string> suspects;
  for (const std::string& name : nodes) {
    const auto node = verdicts.find(name);
    if (node == verdicts.end() || node->second.is_accepted()) continue;
    if (!repeated_already || node->second.has("unconfirmed")) suspects.push_back(name);
  }
  return suspects;
}

std::string_view judge_health(const NodeStatus& node) {
  if (node.is_accepted()) return "pass";
  for (const FindingSummary& finding : node.findings) {
    if (finding.severity == "fail" && !finding.is_rate) return "fail";
  }
  if (node.has("disturbed")) return "disturbed";
  // One dip can cover a whole quick run, so even figures that agree need a second run.
  if (node.runs == 1 && (node.status == "fail" || node.has("unconfirmed"))) return "repeat";
  return node.status == "fail" ? "fail" : "incomplete";
}

}  // namespace linksurvey::site
