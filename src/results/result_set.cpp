#include "linksurvey/results/result_set.hpp"

#include <algorithm>
#include <map>
#include <span>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "job_order.hpp"
#include "linksurvey/model/imported.hpp"
#include "linksurvey/store/input_summary.hpp"
#include "linksurvey/store/survey_file.hpp"
#include "linksurvey/support/hostlist.hpp"
#include "linksurvey/support/statistics.hpp"
#include "linksurvey/support/text.hpp"

namespace linksurvey::results {
namespace {

/// Guesses the GPU model of each run in which no GPU answered, so that the run falls into a class. The guess
/// is the most common model among the runs with the same chassis and processor. If there are no such runs,
/// the model stays empty.
void guess_missing_gpu_models(std::vector<RunMetrics>& runs) {
  std::map<HardwareClass, int> runs_in_class;
  for (const RunMetrics& run : runs) ++runs_in_class[run.hardware];
  for (RunMetrics& run : runs) {
    if (!run.hardware.gpu_model.empty()) continue;
    int largest = 0;
    for (const auto& [other, size] : runs_in_class) {
      const bool is_same_host_type =
          other.system == run.hardware.system && other.cpu_model == run.hardware.cpu_model;
      if (!is_same_host_type || other.gpu_model.empty() || size <= largest) continue;
      largest = size;
      run.hardware.gpu_model = other.gpu_model;
    }
  }
}

/// Gives each silent node of one file a `silent_since_unix_seconds`, if it has none, as in older files. The
/// time is the median start of `runs`. `runs` and `expected` are both from that file.
void fill_in_silent_since(std::span<const RunMetrics> runs, std::vector<ExpectedNode>& expected) {
  std::unordered_set<std::string> reported;
  std::vector<double> starts;
  for (const RunMetrics& run : runs) {
    reported.insert(lower_case(run.facts.node.name));
    starts.push_back(std::max(0.0, run.facts.node.started_unix_seconds));  // A NaN becomes 0.
  }
  const double start = median(std::move(starts));
  for (ExpectedNode& node : expected) {
    if (std::isnan(node.silent_since_unix_seconds) && !reported.contains(lower_case(node.name)))
      node.silent_since_unix_seconds = start;
  }
}

/// If one file's `runs` are all imported nvbandwidth logs, this keeps only the silent nodes in `expected`.
/// The nodes that have a log would otherwise be incomplete for lacking a survey. Call it after
/// `fill_in_silent_since`, which gives every silent node its time.
void stop_expecting_imported_nodes(std::span<const RunMetrics> runs, std::vector<ExpectedNode>& expected) {
  const auto is_log = [](const RunMetrics& run) { return is_imported(run.facts.node); };
  const auto has_reported = [](const ExpectedNode& node) {
    return std::isnan(node.silent_since_unix_seconds);
  };
  if (!runs.empty() && std::ranges::all_of(runs, is_log)) std::erase_if(expected, has_reported);
}

}  // namespace

ResultSet::ResultSet(std::vector<RunMetrics> runs, std::vector<ExpectedNode> expected)
    : runs_(std::move(runs)), expected_(std::move(expected)) {
  guess_missing_gpu_models(runs_);
  for (RunMetrics& run : runs_) {
    run.ordinal = &run - runs_.data();
    // Replace a NaN by 0, because NaN cannot be sorted.
    run.facts.node.started_unix_seconds = std::max(0.0, run.facts.node.started_unix_seconds);
  }
  jobs_ = jobs_in_order(runs_);
  // Build each node's history, and tell each run its job. `index_of` gives a node's place in `nodes_`.
  std::unordered_map<std::string_view, std::size_t> index_of;
  for (std::size_t job = 0; job < jobs_.size(); ++job) {
    for (const RunMetrics* run : jobs_[job].runs) {
      runs_[run->ordinal].job = job;  // This is `*run` itself, which is const through the pointer.
      const auto [entry, is_new] = index_of.try_emplace(run->facts.node.name, nodes_.size());
      if (is_new) nodes_.push_back({run->facts.node.name});
      std::vector<JobRuns>& history = nodes_[entry->second].jobs;
      const bool is_first_run_in_job = history.empty() || history.back().back()->job != job;
      if (is_first_run_in_job) history.emplace_back();
      history.back().push_back(run);
    }
  }
  std::ranges::sort(nodes_, host_before, &NodeHistory::name);
}

ResultSet read_results(const std::vector<std::string>& files,
                       const std::vector<ExpectedNode>& also_expected) {
  std::vector<RunMetrics> runs;
  store::InputSummary summary;
  summary.expect(also_expected);
  for (const std::string& file : files) {
    const std::size_t first_of_file = runs.size();
    std::vector<ExpectedNode> expected =
        store::read_survey(file, store::Detail::rates, [&](NodeResult&& run) {
          summary.note_origin(run.node.simulated, file);
          runs.push_back(run_metrics(std::move(run)));
        });
    const std::span<const RunMetrics> runs_of_file = std::span(runs).subspan(first_of_file);
    fill_in_silent_since(runs_of_file, expected);
    stop_expecting_imported_nodes(runs_of_file, expected);
    summary.expect(expected);
  }
  return ResultSet(std::move(runs), summary.expected());
}

}  // namespace linksurvey::results
