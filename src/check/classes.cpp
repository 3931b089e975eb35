#include "classes.hpp"

#include <algorithm>
#include <ranges>
#include <unordered_set>

#include "levels.hpp"
#include "linksurvey/support/in_parallel.hpp"
#include "usual_hardware.hpp"

namespace linksurvey::check {
namespace {

using results::RunMetrics;

/// Returns the number of each job's batch. A new batch starts with the first job that surveys some node
/// again. For example, jobs on n1, n2, n1 and n3 give 0, 0, 1 and 1.
std::vector<std::size_t> batches_of(const std::vector<results::Job>& jobs) {
  std::vector<std::size_t> batches;
  std::size_t batch = 0;
  std::unordered_set<std::string_view> surveyed;
  for (const results::Job& job : jobs) {
    const auto is_surveyed = [&](const RunMetrics* run) { return surveyed.contains(run->facts.node.name); };
    if (std::ranges::any_of(job.runs, is_surveyed)) {
      ++batch;
      surveyed.clear();
    }
    for (const RunMetrics* run : job.runs) surveyed.insert(run->facts.node.name);
    batches.push_back(batch);
  }
  return batches;
}

}  // namespace

Classes::Key Classes::key_of(const RunMetrics& run) {
  // If the GPU model is unknown, as in some imported logs, nodes are peers only within one partition.
  return {run.hardware, run.hardware.gpu_model.empty() ? run.facts.node.partition : ""};
}

Classes::Classes(const results::ResultSet& fleet) : batch_of_job_(batches_of(fleet.jobs())) {
  // First find what each node contributes after each of its jobs. Then group that by class.
  std::vector<std::vector<Contribution>> by_node(fleet.nodes().size());
  in_parallel(by_node.size(), [&](std::size_t node) { by_node[node] = contributions_of(fleet, node); });
  std::map<Key, Contributions> by_class;
  for (const std::vector<Contribution>& contributions : by_node) {
    for (const Contribution& contribution : contributions)
      by_class[key_of(*contribution.hardware)].push_back(&contribution);
  }
  for (auto& [key, contributions] : by_class) add_class(fleet, key, std::move(contributions));
}

/// Replays the jobs of one class in order, and stores its peers as they were at the end of a batch. Each node
/// counts with its latest job up to then. A batch is skipped if too few nodes have a new result since the
/// peers were last stored. The class's last batch is never skipped.
void Classes::add_class(const results::ResultSet& fleet, const Key& key, Contributions contributions) {
  std::ranges::stable_sort(contributions, {}, &Contribution::job);
  std::map<std::size_t, const Contribution*> latest;  // By node
  const Peers* earlier = nullptr;
  double new_results = 0;
  for (std::size_t index = 0; index < contributions.size(); ++index) {
    const Contribution& contribution = *contributions[index];
    latest[contribution.node] = &contribution;
    ++new_results;
    const std::size_t batch = batch_of_job_[contribution.job];
    const bool is_last = index + 1 == contributions.size();
    const bool ends_batch = is_last || batch_of_job_[contributions[index + 1]->job] != batch;
    const bool changed_enough =
        is_last || new_results >= thresholds.share_worth_new_levels * static_cast<double>(latest.size());
    if (!ends_batch || !changed_enough) continue;

    const auto all = std::views::values(latest);
    const Contributions now(all.begin(), all.end());
    Peers& peers = by_batch_[key][batch];
    peers.job = fleet.jobs()[contribution.job].id;
    peers.nodes = now.size();
    find_levels(now, earlier, peers);
    find_usual_hardware(now, peers);
    earlier = &peers;
    new_results = 0;
  }
}

const Peers& Classes::peers_of(const History& history) const {
  const std::map<std::size_t, Peers>& by_batch = by_batch_.at(key_of(history.hardware()));
  if (history.is_at_end()) return by_batch.rbegin()->second;
  const std::size_t batch = batch_of_job_[history.job(history.current_job()).front()->job];
  // Not every batch is stored, so take the latest stored one up to this job's. There is one, because a
  // class's first batch is always stored.
  return std::prev(by_batch.upper_bound(batch))->second;
}

const Peers* Classes::peers_at(const RunMetrics& hardware, const RunMetrics& run) const {
  const std::size_t batch = batch_of_job_[run.job];
  const bool is_newest_batch = batch == batch_of_job_.back();
  if (is_newest_batch) return nullptr;
  const std::map<std::size_t, Peers>& by_batch = by_batch_.at(key_of(hardware));
  // The peers of that time are those stored just before `after`, which is the first entry of a later batch.
  const auto after = by_batch.upper_bound(batch);
  const bool had_no_peers_yet = after == by_batch.begin();
  const bool are_todays_peers = after == by_batch.end();
  return had_no_peers_yet || are_todays_peers ? nullptr : &std::prev(after)->second;
}

}  // namespace linksurvey::check
