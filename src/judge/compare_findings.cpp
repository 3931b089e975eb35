#include <algorithm>
#include <set>

#include "compare_digest.hpp"
#include "linksurvey/judge/verdict.hpp"

namespace linksurvey {
namespace {

JobStanding standing_of(std::string job, Severity status, const std::set<FindingCode>& codes) {
  JobStanding standing{std::move(job), std::string(status_name(status))};
  for (const FindingCode code : codes) standing.codes.emplace_back(name_of(code));
  return standing;
}

void add_standings(const NodeVerdict& node, std::vector<ComparedJob>& jobs) {
  for (std::size_t index = 0; index < node.earlier.size(); ++index) {
    const EarlierJob& earlier = node.earlier[index];
    jobs.at(index).standing =
        standing_of(earlier.job, earlier.status, {earlier.codes.begin(), earlier.codes.end()});
  }
  std::set<FindingCode> codes;
  for (const Finding& finding : node.findings) {
    if (finding.severity != Severity::info) codes.insert(finding.code);
  }
  jobs.back().standing = standing_of(node.job, node.status, codes);
}

std::vector<Finding> faults_among(std::vector<Finding> findings) {
  std::erase_if(findings, [](const Finding& finding) {
    const bool blames = finding.severity == Severity::warn || finding.severity == Severity::fail;
    return !blames || finding.code == FindingCode::config_differs;
  });
  return findings;
}

/// Judges one job of each node, `back` before its latest or else its first, with the other nodes as peers.
/// The verdict on all jobs would not do: it carries a failure forward until it has been tested again.
void add_faults_of_jobs(FleetDigest& fleet, std::size_t back, NodeHistories& histories) {
  const auto chosen = [&](std::vector<ComparedJob>& jobs) -> ComparedJob& {
    return jobs[jobs.size() - 1 - std::min(back, jobs.size() - 1)];
  };
  const auto first = std::stable_partition(fleet.runs.begin(), fleet.runs.end(), [&](const DigestedRun& run) {
    return run.facts.node.job != chosen(histories.at(run.facts.node.name)).standing.job;
  });
  FleetDigest layer{{std::make_move_iterator(first), std::make_move_iterator(fleet.runs.end())}};
  Verdict verdict = judge_fleet(layer, nullptr);
  std::ranges::move(layer.runs, first);
  for (NodeVerdict& node : verdict.nodes) {
    std::vector<ComparedJob>& jobs = histories.at(node.name);
    if (back < jobs.size()) chosen(jobs).faults = faults_among(std::move(node.findings));
  }
}

}  // namespace

void add_findings(FleetDigest fleet, NodeHistories& histories) {
  for (const NodeVerdict& node : judge_fleet(fleet, nullptr).nodes)
    add_standings(node, histories.at(node.name));
  add_faults_of_jobs(fleet, 0, histories);
  add_faults_of_jobs(fleet, 1, histories);
}

}  // namespace linksurvey
