// Each task reads files that a job script has put in one folder, and prints lines of fields with '|' between
// them. Free text comes last.

#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <filesystem>

#include "console.hpp"
#include "job_commands.hpp"
#include "linksurvey/runner/transport.hpp"
#include "linksurvey/site/follow_up.hpp"
#include "linksurvey/site/job_plan.hpp"
#include "linksurvey/site/launch.hpp"
#include "linksurvey/site/progress.hpp"
#include "linksurvey/site/selection.hpp"
#include "linksurvey/support/error.hpp"
#include "linksurvey/support/hostlist.hpp"
#include "linksurvey/support/text.hpp"
#include "linksurvey/support/units.hpp"

namespace linksurvey::cli {
namespace {

/// Slurm prints about 1 kB a node, and `check --json` a few.
constexpr std::size_t max_input_bytes = gib;

/// A script writes only the files that its task needs.
std::string text_if_there(const std::filesystem::path& path) {
  return std::filesystem::exists(path) ? read_text_file(path, max_input_bytes) : "";
}

std::string input(const SiteOptions& options, const char* name) {
  return text_if_there(std::filesystem::path(options.inputs) / name);
}

std::vector<std::string> hosts_in(const std::string& argument) {
  return argument.empty() ? std::vector<std::string>() : read_hostlist_argument(argument);
}

site::Cluster read_cluster(const SiteOptions& options) {
  return site::parse_cluster({input(options, "nodes"), input(options, "partitions"),
                              input(options, "reservations"), input(options, "config"), input(options, "qos"),
                              input(options, "associations"), input(options, "default-account"),
                              input(options, "queue")});
}

site::Timing read_timing(const SiteOptions& options) {
  return {site::parse_planned_seconds(input(options, "plan.json")), options.timeout_seconds, options.parallel,
          options.step_seconds};
}

site::Request read_request(const SiteOptions& options) {
  return {.sbatch_options = options.sbatch_options,
          .groups = split(input(options, "groups"), " \n"),
          .is_root = getuid() == 0,
          .unmanaged_gpus = options.gpus,
          .job_nodes = options.job_nodes,
          .merge_partitions = options.merge_partitions,
          .now = std::time(nullptr)};
}

std::vector<site::ListedJob> read_job_list(const SiteOptions& options) {
  const std::filesystem::path folder = options.folder;
  std::vector<site::ListedJob> jobs = site::parse_job_list(text_if_there(folder / "jobs"));
  for (site::ListedJob& job : jobs) {
    const std::string name = "job-" + job.id;
    job.has_log = exists(folder / (name + ".log"));
    job.has_verdict = exists(folder / name / "verdict.txt");
    job.was_stopped = exists(folder / name / "steps/stop");
  }
  return jobs;
}

std::vector<site::NodeGroup> selected_groups(const SiteOptions& options, const site::Cluster& cluster) {
  site::Selection selection{split(options.partitions, ","), hosts_in(options.nodes),
                            hosts_in(options.exclude)};
  if (options.again) {
    const std::vector<std::string> queued = site::queued_nodes(cluster, read_job_list(options));
    selection.excluded.insert(selection.excluded.end(), queued.begin(), queued.end());
  }
  return site::select_nodes(cluster, selection, read_request(options));
}

void print_plan(const SiteOptions& options, const site::Cluster& cluster,
                const std::vector<site::NodeGroup>& groups) {
  site::Request request = read_request(options);
  request.timing = read_timing(options);
  const site::JobPlan plan = site::plan_jobs(cluster, request, groups);
  for (const std::string& note : plan.notes) print_diagnostic(note);
  for (const site::PlannedJob& job : plan.jobs) {
    fmt::print("job|{}|{}|{}\n", site::group_fields(job.group), fmt::join(job.sbatch_options, " "),
               printable(job.group.reason));
  }
  for (const site::NodeGroup& group : plan.deferred) fmt::print("deferred|{}||\n", site::group_fields(group));
  for (const site::NodeGroup& group : plan.untested)
    fmt::print("untested|{}||{}\n", site::group_fields(group), printable(group.reason));
  fmt::print("merge|||||{}|\n", fmt::join(plan.merge_options, " "));
}

void plan_submission(const SiteOptions& options) {
  const site::Cluster cluster = read_cluster(options);
  print_plan(options, cluster, selected_groups(options, cluster));
}

void plan_follow_up(const SiteOptions& options) {
  const site::Cluster cluster = read_cluster(options);
  const site::Verdicts verdicts = site::parse_verdicts(input(options, "verdict.json"));
  const std::vector<site::NodeGroup> groups = site::follow_up(cluster, read_job_list(options), verdicts);
  if (!groups.empty()) print_plan(options, cluster, groups);
}

/// Of the folder's nodes, where nothing else selects any.
void print_most_gpus(const SiteOptions& options) {
  const site::Cluster cluster = read_cluster(options);
  std::vector<site::NodeGroup> groups;
  if (options.nodes.empty() && options.partitions.empty()) {
    for (const site::ListedJob& job : read_job_list(options)) groups.push_back(job.group);
  } else {
    groups = selected_groups(options, cluster);
  }
  int most = 1;
  for (const site::NodeGroup& group : groups) {
    for (const std::string& name : group.nodes) {
      if (cluster.nodes.contains(name)) most = std::max(most, cluster.nodes.at(name).gpus);
    }
  }
  fmt::print("{}\n", options.gpus > 0 ? options.gpus : most);
}

void print_progress(const SiteOptions& options) {
  const site::Progress progress =
      site::progress_of(read_cluster(options), read_job_list(options), options.folder);
  for (const auto& [kind, jobs] :
       {std::pair("waiting", &progress.waiting), std::pair("over-limit", &progress.over_limit),
        std::pair("blocked", &progress.blocked)}) {
    for (const site::PendingJob& job : *jobs) {
      fmt::print("{}|{}|{}|{}|{}\n", kind, job.id, job.group.partition, fold_hostlist(job.group.nodes),
                 printable(job.reason));
    }
  }
  const char* stage = progress.finished ? "finished" : progress.unscheduled ? "unscheduled" : "queued";
  fmt::print("{}||||{}\n", stage, progress.summary);
}

void print_launch(const SiteOptions& options) {
  const site::Launch launch = site::choose_launch({options.launcher, options.plugin},
                                                  runner::mpi_library_version(), input(options, "plugins"));
  if (!launch.note.empty()) print_diagnostic(launch.note);
  fmt::print("{}|{}|{}\n", launch.launcher, launch.plugin, launch.hydra ? "hydra" : "");
}

void print_allocation(const SiteOptions& options) {
  for (const site::AllocatedNode& node : site::parse_allocation(input(options, "job"), options.gpus))
    fmt::print("{}|{}\n", node.name, node.gpus);
}

void print_step_seconds(const SiteOptions& options) {
  fmt::print("{}\n", read_timing(options).step_seconds(options.gpus));
}

void print_suspects(const SiteOptions& options) {
  const site::Verdicts verdicts = site::parse_verdicts(input(options, "verdict.json"));
  for (const std::string& name : site::nodes_to_repeat(verdicts, hosts_in(options.nodes), options.again))
    fmt::print("{}\n", name);
}

void print_health(const SiteOptions& options) {
  const site::Verdicts verdicts = site::parse_verdicts(input(options, "verdict.json"));
  if (verdicts.size() != 1) throw InputError("a health check judges one node");
  fmt::print("{}\n", site::judge_health(verdicts.begin()->second));
}

}  // namespace

int answer_job_script(const SiteOptions& options) {
  const std::map<std::string, void (*)(const SiteOptions&)> tasks{{"launch", print_launch},
                                                                  {"gpus", print_most_gpus},
                                                                  {"plan", plan_submission},
                                                                  {"follow-up", plan_follow_up},
                                                                  {"progress", print_progress},
                                                                  {"allocation", print_allocation},
                                                                  {"step-seconds", print_step_seconds},
                                                                  {"suspects", print_suspects},
                                                                  {"health", print_health}};
  const auto task = tasks.find(options.task);
  if (task == tasks.end()) throw InputError(fmt::format("site has no task '{}' (see --help)", options.task));
  task->second(options);
  return 0;
}

}  // namespace linksurvey::cli
