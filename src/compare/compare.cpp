#include "linksurvey/compare/comparison.hpp"

#include "linksurvey/check/verdict.hpp"
#include "linksurvey/support/error.hpp"
#include "values.hpp"

namespace linksurvey::compare {
namespace {

void add_verdict(const check::JobVerdict& verdict, ComparedJob& job) {
  job.standing.status = check::status_name(verdict.status);
  for (const check::FindingCode code : verdict.codes) job.standing.codes.emplace_back(name_of(code));
  for (const check::Finding& finding : verdict.own_findings) {
    const bool blames =
        finding.severity == check::Severity::warn || finding.severity == check::Severity::fail;
    if (blames && finding.code != check::FindingCode::config_differs) job.faults.push_back(finding);
  }
}

}  // namespace

Comparison compare_results(const results::ResultSet& results, CompareBy by) {
  if (results.nodes().empty()) throw InputError("there is nothing to compare: no node has reported");
  Comparison comparison{by, results.simulated(), overview_of(results)};
  NodeHistories histories;
  for (const results::NodeHistory& node : results.nodes()) {
    for (const results::JobRuns& runs : node.jobs) {
      ComparedJob& job = histories[node.name].emplace_back(ComparedJob{{runs.front()->facts.node.job}});
      for (const results::RunMetrics* run : runs) job.runs.push_back(compared_run_of(*run));
    }
  }
  compare_groups(histories, comparison);
  if (by != CompareBy::run) return comparison;
  for (const check::NodeVerdict& node : check::judge_fleet(results, nullptr).nodes) {
    for (std::size_t job = 0; job < node.jobs.size(); ++job)
      add_verdict(node.jobs[job], histories.at(node.name)[job]);
  }
  comparison.trends = trends_of(results);
  comparison.nodes = before_and_after(histories);
  comparison.faults = trace_faults(histories);
  for (const auto& [node, jobs] : histories) {
    if (jobs.size() == 1) comparison.surveyed_once.push_back(node);
  }
  return comparison;
}

}  // namespace linksurvey::compare
