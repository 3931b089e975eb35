#include <algorithm>
#include <set>

#include "digest.hpp"
#include "linksurvey/check/verdict.hpp"

namespace linksurvey::compare {
namespace {

JobStanding standing_of(std::string job, check::Severity status, const std::set<check::FindingCode>& codes) {
  JobStanding standing{std::move(job), std::string(check::status_name(status))};
  for (const check::FindingCode code : codes) standing.codes.emplace_back(name_of(code));
  return standing;
}

void add_standings(const check::NodeVerdict& node, std::vector<ComparedJob>& jobs) {
  for (std::size_t index = 0; index < node.earlier.size(); ++index) {
    const check::EarlierJob& earlier = node.earlier[index];
    jobs.at(index).standing =
        standing_of(earlier.job, earlier.status, {earlier.codes.begin(), earlier.codes.end()});
  }
  std::set<check::FindingCode> codes;
  for (const check::Finding& finding : node.findings) {
    if (finding.severity != check::Severity::info) codes.insert(finding.code);
  }
  jobs.back().standing = standing_of(node.job, node.status, codes);
}

std::vector<check::Finding> faults_among(std::vector<check::Finding> findings) {
  std::erase_if(findings, [](const check::Finding& finding) {
    const bool blames =
        finding.severity == check::Severity::warn || finding.severity == check::Severity::fail;
    return !blames || finding.code == check::FindingCode::config_differs;
  });
  return findings;
}

/// Judges one job of each node, `back` before its latest or else its first, with the other nodes as peers.
/// The verdict on all jobs would not do: it carries a failure forward until it has been tested again.
void add_faults_of_jobs(results::ResultSet& fleet, std::size_t back, NodeHistories& histories) {
  const auto chosen = [&](std::vector<ComparedJob>& jobs) -> ComparedJob& {
    return jobs[jobs.size() - 1 - std::min(back, jobs.size() - 1)];
  };
  const auto first =
      std::stable_partition(fleet.runs.begin(), fleet.runs.end(), [&](const results::RunMetrics& run) {
        return run.facts.node.job != chosen(histories.at(run.facts.node.name)).standing.job;
      });
  results::ResultSet layer{{std::make_move_iterator(first), std::make_move_iterator(fleet.runs.end())}};
  check::Verdict verdict = check::judge_fleet(layer, nullptr);
  std::ranges::move(layer.runs, first);
  for (check::NodeVerdict& node : verdict.nodes) {
    std::vector<ComparedJob>& jobs = histories.at(node.name);
    if (back < jobs.size()) chosen(jobs).faults = faults_among(std::move(node.findings));
  }
}

}  // namespace

void add_findings(results::ResultSet fleet, NodeHistories& histories) {
  for (const check::NodeVerdict& node : check::judge_fleet(fleet, nullptr).nodes)
    add_standings(node, histories.at(node.name));
  add_faults_of_jobs(fleet, 0, histories);
  add_faults_of_jobs(fleet, 1, histories);
}

}  // namespace linksurvey::compare
