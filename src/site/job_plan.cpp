#include "job_plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "linksurvey/support/hostlist.hpp"
#include "linksurvey/support/text.hpp"
#include "selection.hpp"

namespace linksurvey::site {
namespace {

/// Returns how many minutes a job can still run inside its reservation. Of several reservations, the one with
/// the least time counts. Without a reservation, it returns the largest possible number.
std::int64_t minutes_in_reservation(const Planner& planner) {
  std::int64_t minutes = std::numeric_limits<std::int64_t>::max();
  for (const Reservation* reservation : named_reservations(planner.cluster, planner.settings)) {
    const std::int64_t start = std::max(reservation->start, static_cast<std::int64_t>(planner.now));
    minutes = std::min(minutes, (reservation->end - start) / 60);
  }
  return minutes;
}

/// Returns why this node cannot be surveyed in this partition, or empty text if it can. `partition` is null
/// if Slurm no longer has it.
std::string why_not_surveyable(const Planner& planner, const Partition* partition, const std::string& name) {
  const Settings& settings = planner.settings;
  const NodeGroup only_this_node{.nodes = {name}};
  const int gpus = most_gpus(planner.cluster, settings, {only_this_node});
  // The user's --time goes to sbatch without being parsed, so the job's length is then unknown here. It
  // counts as 0 minutes, so someone else's reservation rules the node out only if it has already begun.
  const bool user_gave_time = settings.gives_sbatch({"--time"});
  const std::int64_t minutes = user_gave_time ? 0 : planner.timing.job_minutes(gpus, settings.job_nodes);
  const double job_end = planner.now + 60 * minutes;
  std::string node_problem = node_obstacle(planner.cluster, settings, name, planner.now, job_end);
  if (!node_problem.empty()) return node_problem;
  if (partition == nullptr) return "Slurm no longer has its partition";
  if (partition->state != "UP") return "its partition is " + lower_case(partition->state);
  if (!user_gave_time && minutes_in_reservation(planner) < planner.timing.least_job_minutes())
    return fmt::format("the reservation {} ends before the survey would", settings.reservation);
  return "";
}

/// Returns the value for sbatch's --output. Slurm reads % as the start of a pattern, such as %j for the job
/// id, so each % in the folder's name is doubled.
std::string log_pattern(const std::filesystem::path& folder) {
  std::string pattern;
  for (const char letter : folder.string()) pattern += letter == '%' ? "%%" : std::string(1, letter);
  return pattern + "/job-%j.log";
}

/// Returns the sbatch options that ask for as many GPUs on each node as the job's smallest node has. The job
/// is exclusive, so it still gets all GPUs of every node. It returns no options if Slurm does not manage
/// GPUs, or if the user's own options give the number of GPUs.
std::vector<std::string> gpu_options(const Planner& planner, const NodeGroup& job) {
  const Settings& settings = planner.settings;
  int fewest = std::numeric_limits<int>::max();
  for (const std::string& name : job.nodes)
    fewest = std::min(fewest, gpus_of(planner.cluster.nodes.at(name), settings));
  // The user's --gpus-per-task asks for GPUs through tasks, so ask for one task for each GPU.
  if (settings.gives_sbatch({"--gpus-per-task"})) return {fmt::format("--ntasks-per-node={}", fewest)};
  const bool slurm_manages_gpus = settings.unmanaged_gpus == 0;
  if (!slurm_manages_gpus) return {};
  if (settings.gives_sbatch({"--gpus", "--gpus-per-node", "--gpus-per-socket", "--gres"})) return {};
  return {fmt::format("--gpus-per-node={}", fewest)};
}

}  // namespace

std::vector<NodeGroup> Planner::plan(const std::vector<NodeGroup>& groups) const {
  std::vector<NodeGroup> planned;
  for (const NodeGroup& group : groups) {
    if (group.purpose == Purpose::untested) {
      planned.push_back(group);
      continue;
    }
    const Partition* partition = cluster.find_partition(group.partition);
    std::map<std::string, std::vector<std::string>> by_obstacle;
    std::map<std::pair<bool, std::string>, std::vector<std::string>> by_busy_and_island;
    for (const std::string& name : group.nodes) {
      if (const std::string why = why_not_surveyable(*this, partition, name); !why.empty()) {
        by_obstacle[why].push_back(name);
      } else {
        const bool is_busy = cluster.nodes.at(name).is_busy();
        by_busy_and_island[{is_busy, cluster.island_of(*partition, name)}].push_back(name);
      }
    }
    for (const auto& [why, nodes] : by_obstacle)
      planned.push_back(
          {.purpose = Purpose::untested, .partition = group.partition, .nodes = nodes, .reason = why});
    for (const auto& [busy_and_island, nodes] : by_busy_and_island) {
      // Use as few jobs as --job-nodes allows. With a limit of 64, 100 nodes become two jobs of 50.
      const std::size_t jobs = (nodes.size() + settings.job_nodes - 1) / settings.job_nodes;
      for (std::vector<std::string>& some : split_evenly(nodes, jobs))
        planned.push_back(group.with(std::move(some)));
    }
  }
  return planned;
}

Resources Planner::wanted(const NodeGroup& job) const {
  const std::int64_t minutes = timing.job_minutes(most_gpus(cluster, settings, {job}), std::ssize(job.nodes));
  return {.minutes = std::min(minutes, minutes_in_reservation(*this))};
}

std::int64_t Planner::memory_mib(const NodeGroup& job) const {
  std::int64_t least = std::numeric_limits<std::int64_t>::max();
  for (const std::string& name : job.nodes) least = std::min(least, cluster.nodes.at(name).memory_mib);
  return least;
}

BatchJob Planner::batch_job(const NodeGroup& job, const Resources& resources) const {
  BatchJob batch = settings.new_job(folder);
  // LINKSURVEY_JOB tells the job to store its runs under the earlier job's id. LINKSURVEY_SUSPECTS tells it
  // to judge its nodes together with the folder's other jobs.
  if (!job.first_job.empty()) batch.variables["LINKSURVEY_JOB"] = job.first_job;
  if (judges_with_earlier_jobs || job.purpose == Purpose::repeat)
    batch.variables["LINKSURVEY_SUSPECTS"] = "yes";

  const auto add = [&batch](const std::vector<std::string>& words) {
    batch.arguments.insert(batch.arguments.end(), words.begin(), words.end());
  };
  add({"--partition=" + job.partition, fmt::format("--nodes={}", job.nodes.size()),
       "--nodelist=" + fold_hostlist(job.nodes), "--output=" + log_pattern(folder)});
  add(gpu_options(*this, job));
  if (!settings.constraint.empty()) add({"--constraint=" + settings.constraint});
  if (resources.memory_mib > 0) add({fmt::format("--mem={}M", resources.memory_mib)});
  // --signal makes Slurm warn the batch script before the time limit, so that the job can save its results.
  if (!settings.gives_sbatch({"--time"})) {
    add({fmt::format("--time={}", resources.minutes),
         fmt::format("--signal=B:USR1@{}", warning_seconds(resources.minutes))});
  }
  // The user's own options come last, and so override ours.
  add(settings.options.sbatch);
  add({jobscripts_path() / "survey.sbatch"});
  add(settings.options.run);
  return batch;
}

BatchJob Planner::small_job(const NodeGroup& job) const {
  BatchJob batch = settings.new_job(folder);
  batch.arguments.insert(batch.arguments.end(),
                         {"--partition=" + job.partition, "--nodelist=" + job.nodes.front(), "--ntasks=1",
                          "--time=1", "--wrap=true"});
  if (settings.unmanaged_gpus == 0) batch.arguments.emplace_back("--gpus-per-node=1");
  return batch;
}

int most_gpus(const Cluster& cluster, const Settings& settings, const std::vector<NodeGroup>& groups) {
  int most = 1;
  for (const NodeGroup& group : groups) {
    for (const std::string& name : group.nodes) {
      const auto node = cluster.nodes.find(name);
      if (node != cluster.nodes.end()) most = std::max(most, gpus_of(node->second, settings));
    }
  }
  return most;
}

}  // namespace linksurvey::site
