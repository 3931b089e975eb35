#include "linksurvey/compare/compare.hpp"

#include <fmt/format.h>

#include "digest.hpp"
#include "linksurvey/results/job_history.hpp"
#include "linksurvey/support/error.hpp"

namespace linksurvey::compare {

struct Comparer::Intake {
  CompareBy by = CompareBy::partition;
  std::vector<NodeRecord> records;
  std::vector<ComparedRun> digests;  ///< One for each record
  results::ResultSet fleet;          ///< By run only, which needs findings

  NodeHistories take_histories() {
    std::vector<const NodeRecord*> runs;
    runs.reserve(records.size());
    for (const NodeRecord& record : records) runs.push_back(&record);
    NodeHistories histories;
    for (const results::JobHistory& history : results::job_histories(runs)) {
      for (const std::vector<std::size_t>& repeats : history) {
        const NodeRecord& record = records[repeats.front()];
        ComparedJob& job = histories[record.name].emplace_back(ComparedJob{{record.job}});
        for (const std::size_t run : repeats) job.runs.push_back(std::move(digests[run]));
      }
    }
    return histories;
  }
};

Comparer::Comparer(CompareBy by) : intake_(std::make_unique<Intake>()) { intake_->by = by; }

Comparer::~Comparer() = default;

void Comparer::add(NodeResult&& result) {
  if (!intake_->records.empty() && intake_->records.front().simulated != result.node.simulated) {
    const NodeRecord& first = intake_->records.front();
    throw InputError(fmt::format(
        "simulated and real results are never compared: {} is simulated and {} is real",
        (first.simulated ? first : result.node).name, (first.simulated ? result.node : first).name));
  }
  intake_->records.push_back(result.node);
  intake_->digests.push_back(compared_run_of(result));
  if (intake_->by == CompareBy::run) intake_->fleet.add(std::move(result));
}

Comparison Comparer::finish() {
  if (intake_->records.empty()) throw InputError("there is nothing to compare: no node has reported");
  Comparison comparison{intake_->by, intake_->records.front().simulated};
  NodeHistories histories = intake_->take_histories();
  compare_groups(histories, comparison);
  if (comparison.by != CompareBy::run) return comparison;

  add_findings(std::move(intake_->fleet), histories);
  comparison.nodes = before_and_after(histories);
  comparison.faults = trace_faults(histories);
  for (const auto& [node, jobs] : histories) {
    if (jobs.size() == 1) comparison.surveyed_once.push_back(node);
  }
  return comparison;
}

}  // namespace linksurvey::compare
