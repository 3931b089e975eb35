#pragma once

#include <fmt/format.h>

#include "check/runs.hpp"
#include "linksurvey/diagnose/verdict.hpp"

namespace linksurvey::diagnose {

using namespace check;  // NOLINT(google-build-using-namespace): every test builds its runs with those helpers

/// The nodes' checks are left out, because they would point into results that are gone.
inline Verdict verdict_of(std::vector<NodeResult> runs, const std::string& criteria = "") {
  const results::ResultSet fleet = fleet_of(std::move(runs));
  const Criteria parsed = criteria.empty() ? Criteria{} : parse_criteria(criteria, "criteria.toml");
  Verdict verdict = judge_fleet(fleet, criteria.empty() ? nullptr : &parsed);
  for (NodeVerdict& node : verdict.nodes) node.checks.clear();
  return verdict;
}

/// Each run, and two repeats of it that measure the same, so that every low rate is confirmed.
inline std::vector<NodeResult> repeated(const std::vector<NodeResult>& runs) {
  std::vector<NodeResult> all;
  for (NodeResult run : runs) {
    for (int count = 0; count < 3; ++count) {
      all.push_back(run);
      run.node.run += "r";
      run.node.started_unix_seconds += 60;
    }
  }
  return all;
}

/// Every finding that counts, as "n1 fail slow-link GPU 2".
inline std::vector<std::string> troubles_of(const Verdict& verdict) {
  std::vector<std::string> troubles;
  for (const NodeVerdict& node : verdict.nodes) {
    for (const Finding& finding : node.findings) {
      if (finding.severity == Status::pass) continue;
      troubles.push_back(fmt::format("{} {} {}{}", node.name, name_of(finding.severity),
                                     name_of(finding.code),
                                     finding.gpus.empty() ? "" : " " + gpu_list_text(finding.gpus)));
    }
  }
  return troubles;
}

inline std::vector<std::string> troubles_of(std::vector<NodeResult> runs, const std::string& criteria = "") {
  return troubles_of(verdict_of(std::move(runs), criteria));
}

}  // namespace linksurvey::diagnose
