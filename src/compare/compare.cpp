#include "linksurvey/compare/comparison.hpp"

#include "linksurvey/diagnose/verdict.hpp"
#include "linksurvey/support/error.hpp"
#include "values.hpp"

namespace linksurvey::compare {
namespace {

/// Copies the verdict's status and finding codes into `job`. The findings that warn or fail become the job's
/// faults, except for `config-differs`, which blames a setting and not the hardware.
void add_verdict(const diagnose::JobVerdict& verdict, ComparedJob& job) {
  job.standing.status = name_of(verdict.status);
  for (const diagnose::FindingCode code : verdict.codes) job.standing.codes.emplace_back(name_of(code));
  for (const diagnose::Finding& finding : verdict.findings) {
    const bool warns_or_fails =
        finding.severity == check::Status::warn || finding.severity == check::Status::fail;
    if (!warns_or_fails || finding.code == diagnose::FindingCode::config_differs) continue;
    std::vector<diagnose::Finding>& faults = finding.from_earlier_job ? job.earlier_faults : job.faults;
    faults.push_back(finding);
  }
}

}  // namespace

Comparison compare_results(const results::ResultSet& results, CompareBy by) {
  if (results.nodes().empty()) throw InputError("there is nothing to compare: no node has reported");
  const diagnose::Verdict verdict = diagnose::judge_fleet(results, /*criteria=*/nullptr);
  Comparison comparison{by, results.simulated(), overview_of(results, verdict)};
  NodeHistories histories;
  for (const results::NodeHistory& node : results.nodes()) {
    for (const results::JobRuns& runs : node.jobs) {
      ComparedJob& job = histories[node.name].emplace_back();
      job.standing.job = runs.front()->facts.node.job;
      for (const results::RunMetrics* run : runs) job.runs.push_back(compared_run_of(*run));
    }
  }
  compare_groups(histories, comparison);
  if (by != CompareBy::run) return comparison;

  // The verdict and the histories list a node's jobs in the same order.
  for (const diagnose::NodeVerdict& node : verdict.nodes) {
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
