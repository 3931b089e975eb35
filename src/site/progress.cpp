#include "linksurvey/site/progress.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace linksurvey::site {
namespace {

struct PendingReason {
  std::string_view part;  ///< Of Slurm's word
  bool permanent;
  std::string_view meaning;
};

/// The first that matches applies. Any other reason is taken to pass with time.
constexpr auto pending_reasons = std::to_array<PendingReason>({
    {"PartitionNodeLimit", true, "the partition does not allow that many nodes in a job; see --job-nodes"},
    {"PartitionTimeLimit", true, "the partition does not allow that long a job; see --time"},
    {"PartitionConfig", true, "the job asks for more time, nodes or memory than the partition allows"},
    {"MaxMemPerLimit", true, "the partition does not allow that much memory; see --mem"},
    {"BadConstraints", true, "its nodes cannot give what the job asks for"},
    {"WallDurationPerJob", true, "the QOS or the account does not allow that long a job; see --time"},
    {"PerJob", true, "the QOS or the account does not allow that large a job; see --job-nodes"},
    {"PerNode", true, "the QOS or the account does not allow a whole node"},
    {"QOSMin", true, "the job is smaller than the QOS demands; for the merge job, see --merge-partition"},
    {"NotAllowed", true, "the partition does not take that account or QOS"},
    {"InvalidAccount", true, "Slurm does not take that account"},
    {"InvalidQOS", true, "Slurm does not take that QOS"},
    {"ReservationDeleted", true, "its reservation is gone"},
    {"Resources", false, "its nodes are busy"},
    {"Priority", false, "other jobs come first"},
    {"Reservation", false, "its reservation has not begun, or is in use"},
    {"ReqNodeNotAvail", false, "one of its nodes is down, drained, reserved or kept for another job"},
    {"Partition", false, "its partition is not up"},
    {"Held", false, "it is held until 'scontrol release'"},
    {"QOS", false, "other jobs have used up a limit of the QOS"},
    {"Assoc", false, "other jobs have used up a limit of the account"},
});

void add_pending(const Cluster& cluster, const QueuedJob& job, const NodeGroup& group, Progress& progress) {
  if (job.reason == "None") progress.unscheduled = true;
  if (job.reason == "None" || job.reason == "Dependency" || job.reason == "JobArrayTaskLimit") return;
  for (const std::string& name : group.nodes) {
    const auto node = cluster.nodes.find(name);
    if (node == cluster.nodes.end() || node->second.obstacle().empty()) continue;
    progress.blocked.push_back({job.id, fmt::format("{} is {}", name, node->second.obstacle()), group});
    return;
  }
  for (const PendingReason& known : pending_reasons) {
    if (job.reason.find(known.part) == std::string::npos) continue;
    (known.permanent ? progress.over_limit : progress.waiting)
        .push_back({job.id, fmt::format("{}: {}", job.reason, known.meaning), group});
    return;
  }
  progress.waiting.push_back({job.id, job.reason, group});
}

}  // namespace

Progress progress_of(const Cluster& cluster, const std::vector<ListedJob>& jobs, const std::string& folder) {
  Progress progress;
  std::size_t pending = 0;
  std::size_t running = 0;
  std::size_t ended = 0;
  for (const ListedJob& job : jobs) {
    const QueuedJob* queued = cluster.find_job(job.id);
    if (job.id.empty()) {
      pending += job.group.purpose == Purpose::untested ? 0 : job.current.size();
    } else if (queued == nullptr || queued->has_ended()) {
      ended += job.current.size();
    } else if (queued->state == "PENDING") {
      pending += job.current.size();
      add_pending(cluster, *queued, job.group, progress);
    } else {
      running += job.current.size();
    }
  }
  progress.summary = fmt::format("nodes: {} pending, {} running, {} done", pending, running, ended);
  progress.finished = true;
  bool merging = false;
  for (const QueuedJob& job : cluster.queue) {
    const bool merges = job.comment == folder;
    if (job.has_ended() || (!merges && std::ranges::count(jobs, job.id, &ListedJob::id) == 0)) continue;
    progress.finished = false;
    if (merges && job.state == "RUNNING") merging = true;
    if (merges && job.state == "PENDING" && job.reason != "None") add_pending(cluster, job, {}, progress);
  }
  if (merging) progress.summary += "; merging";
  return progress;
}

}  // namespace linksurvey::site
