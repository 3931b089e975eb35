#include "linksurvey/results/result_set.hpp"

#include <algorithm>
#include <map>

#include "linksurvey/store/input_summary.hpp"
#include "linksurvey/store/survey_file.hpp"
#include "linksurvey/support/hostlist.hpp"

namespace linksurvey::results {
namespace {

/// A node on which no GPU answered joins the largest class of its chassis.
void adopt_nodes_without_gpus(std::vector<RunMetrics>& runs) {
  std::map<HardwareClass, int> sizes;
  for (const RunMetrics& run : runs) ++sizes[run.hardware];
  for (RunMetrics& run : runs) {
    if (!run.hardware.gpu_model.empty()) continue;
    int largest = 0;
    for (const auto& [other, size] : sizes) {
      if (other.gpu_model.empty() || other.system != run.hardware.system ||
          other.cpu_model != run.hardware.cpu_model || size <= largest)
        continue;
      largest = size;
      run.hardware.gpu_model = other.gpu_model;
    }
  }
}

/// Runs come in order of time. A job's place is that of its last run.
void add_run(std::vector<JobRuns>& jobs, const RunMetrics& run) {
  const NodeRecord& node = run.facts.node;
  const auto job =
      std::ranges::find(jobs, node.job, [](const JobRuns& its) { return its[0]->facts.node.job; });
  if (job == jobs.end()) {
    jobs.push_back({&run});
    return;
  }
  for (const RunMetrics*& known : *job) {
    const NodeRecord& copy = known->facts.node;
    if (copy.run != node.run) continue;
    if (std::pair(node.ending == Ending::finished, node.seconds) >
        std::pair(copy.ending == Ending::finished, copy.seconds))
      known = &run;
    return;
  }
  job->push_back(&run);
  std::rotate(job, job + 1, jobs.end());
}

}  // namespace

ResultSet::ResultSet(std::vector<RunMetrics> runs, std::vector<ExpectedNode> expected)
    : runs_(std::move(runs)), expected_(std::move(expected)) {
  adopt_nodes_without_gpus(runs_);
  std::vector<const RunMetrics*> order;
  for (RunMetrics& run : runs_) {
    run.ordinal = order.size();
    // No order can be built on a NaN.
    run.facts.node.started_unix_seconds = std::max(0.0, run.facts.node.started_unix_seconds);
    order.push_back(&run);
  }
  std::ranges::stable_sort(order, [](const RunMetrics* first, const RunMetrics* second) {
    const NodeRecord& one = first->facts.node;
    const NodeRecord& other = second->facts.node;
    return one.name != other.name ? host_before(one.name, other.name)
                                  : one.started_unix_seconds < other.started_unix_seconds;
  });
  for (const RunMetrics* run : order) {
    if (nodes_.empty() || nodes_.back().name != run->facts.node.name)
      nodes_.push_back({run->facts.node.name});
    add_run(nodes_.back().jobs, *run);
  }
}

ResultSet read_results(const std::vector<std::string>& files,
                       const std::vector<ExpectedNode>& also_expected) {
  std::vector<RunMetrics> runs;
  store::InputSummary summary;
  summary.expect(also_expected);
  for (const std::string& file : files) {
    summary.expect(store::read_survey(file, store::Detail::figures, [&](NodeResult&& run) {
      summary.note_origin(run.node.simulated, file);
      runs.push_back(run_metrics(std::move(run)));
    }));
  }
  return ResultSet(std::move(runs), summary.expected());
}

}  // namespace linksurvey::results
