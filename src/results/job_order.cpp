#include "job_order.hpp"

#include <algorithm>
#include <charconv>
#include <map>
#include <set>
#include <tuple>

#include "linksurvey/support/statistics.hpp"

namespace linksurvey::results {
namespace {

using Runs = std::vector<const RunMetrics*>;

const std::string& name_of_node(const RunMetrics* run) { return run->facts.node.name; }
double start_of(const RunMetrics* run) { return run->facts.node.started_unix_seconds; }

std::map<std::string_view, Runs> furthest_copies_by_id(const std::vector<RunMetrics>& runs) {
  const auto progress = [](const RunMetrics* run) {
    return std::pair(run->facts.node.ending == Ending::finished, run->facts.node.seconds);
  };
  std::map<std::tuple<std::string_view, std::string_view, std::string_view>, const RunMetrics*> best;
  for (const RunMetrics& run : runs) {
    const NodeRecord& node = run.facts.node;
    const RunMetrics*& known = best.try_emplace({node.job, node.name, node.run}, &run).first->second;
    if (progress(&run) > progress(known)) known = &run;
  }
  std::map<std::string_view, Runs> by_id;
  for (const auto& [key, run] : best) by_id[std::get<0>(key)].push_back(run);
  return by_id;
}

/// Runs of one id are one job unless a day lies between them. A node or two that are apart from the rest, and
/// have no run among them, only have a wrong clock.
std::vector<Runs> split_reused_id(Runs runs) {
  std::ranges::stable_sort(runs, {}, start_of);
  std::vector<Runs> spells;
  double end = 0;
  for (const RunMetrics* run : runs) {
    if (spells.empty() || start_of(run) > end + seconds_in_day) spells.emplace_back();
    spells.back().push_back(run);
    end = std::max(end, start_of(run) + run->facts.node.seconds);
  }
  const auto names_in = [](const Runs& spell) {
    std::set<std::string_view> names;
    for (const RunMetrics* run : spell) names.insert(name_of_node(run));
    return names;
  };
  Runs& largest = *std::ranges::max_element(spells, {}, &Runs::size);
  const std::set<std::string_view> most = names_in(largest);
  for (Runs& spell : spells) {
    if (names_in(spell).size() >= std::min(least_nodes_to_tell_time, most.size()) ||
        std::ranges::any_of(spell, [&](const RunMetrics* run) { return most.contains(name_of_node(run)); }))
      continue;
    largest.insert(largest.end(), spell.begin(), spell.end());
    spell.clear();
  }
  std::erase(spells, Runs());
  return spells;
}

Runs first_runs(const Job& job) {
  Runs firsts = job.runs;
  firsts.erase(std::ranges::unique(firsts, {}, name_of_node).begin(), firsts.end());
  return firsts;
}

Job job_of(std::string_view id, Runs runs) {
  std::ranges::stable_sort(runs, {}, name_of_node);
  Job job{.id = std::string(id), .runs = std::move(runs)};
  std::vector<double> starts;
  for (const RunMetrics* run : first_runs(job)) starts.push_back(start_of(run));
  job.nodes = starts.size();
  job.start = median(std::move(starts));
  return job;
}

/// Takes off what a node's clock was ahead by in the nearest job that could tell.
void correct_small_jobs(std::vector<Job>& jobs) {
  std::map<std::string_view, std::map<double, double>> offsets;  // By node, and its own time
  for (const Job& job : jobs) {
    if (job.nodes < least_nodes_to_tell_time) continue;
    for (const RunMetrics* run : first_runs(job))
      offsets[name_of_node(run)][start_of(run)] = start_of(run) - job.start;
  }
  for (Job& job : jobs) {
    if (job.nodes >= least_nodes_to_tell_time) continue;
    job.start = 0;
    for (const RunMetrics* run : first_runs(job)) {
      const std::map<double, double>& known = offsets[name_of_node(run)];
      auto nearest = known.upper_bound(start_of(run));
      if (nearest != known.begin()) --nearest;
      job.start += (start_of(run) - (known.empty() ? 0 : nearest->second)) / static_cast<double>(job.nodes);
    }
  }
}

/// Zero unless all of it is one.
std::uint64_t number_of(const Job& job) {
  std::uint64_t number = 0;
  const char* end = job.id.data() + job.id.size();
  return std::from_chars(job.id.data(), end, number).ptr == end ? number : 0;
}

}  // namespace

std::vector<Job> jobs_in_order(const std::vector<RunMetrics>& runs) {
  std::vector<Job> jobs;
  for (auto& [id, its] : furthest_copies_by_id(runs)) {
    for (Runs& spell : split_reused_id(std::move(its))) jobs.push_back(job_of(id, std::move(spell)));
  }
  correct_small_jobs(jobs);
  std::ranges::stable_sort(jobs, {}, [](const Job& job) { return std::pair(job.start, number_of(job)); });
  return jobs;
}

bool is_order_in_doubt(const Job& earlier, const Job& later) {
  // Ids that are far apart have wrapped round, or come from a new installation.
  return std::min(earlier.nodes, later.nodes) < least_nodes_to_tell_time &&
         number_of(later) < number_of(earlier) && number_of(earlier) < 2 * number_of(later);
}

}  // namespace linksurvey::results
