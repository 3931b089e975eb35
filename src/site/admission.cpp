#include "admission.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "linksurvey/support/hostlist.hpp"
#include "progress.hpp"
#include "selection.hpp"

namespace linksurvey::site {
namespace {

/// If a partition has taken no job and this many have been abandoned, the cause is not in any one node.
constexpr int most_abandoned_jobs = 8;
/// A job does not ask for less than a node's memory divided by this.
constexpr std::int64_t smallest_memory_share = 64;
/// The list of jobs is written whole, which would be too slow after each of thousands of jobs.
constexpr double seconds_between_saves = 1;

/// Puts the pieces at the front, so that the search goes on with them.
void push_pieces(std::deque<NodeGroup>& waiting, const NodeGroup& job, std::size_t count) {
  std::vector<NodeGroup> pieces;
  for (std::vector<std::string>& nodes : split_evenly(job.nodes, count))
    pieces.push_back(job.with(std::move(nodes)));
  waiting.insert(waiting.begin(), pieces.begin(), pieces.end());
}

bool mentions(const Objection& objection, std::string_view word) {
  return objection.text.find(word) != std::string::npos;
}

}  // namespace

Admission::Admission(const Context& context, Planner planner, ResultsFolder& folder, MergeJobs& merge_jobs)
    : context_(context),
      planner_(std::move(planner)),
      folder_(folder),
      merge_jobs_(merge_jobs),
      listed_(folder.jobs()) {}

void Admission::run(const std::vector<NodeGroup>& groups) {
  add(groups);
  save();
  if (has_work()) merge_jobs_.start_watch(groups);
  Queue queue;
  do {
    for (auto& [partition, lane] : lanes_) submit_in(lane);
    save();
    queue = await_scheduler(context_, unconfirmed_ids_);
    if (!context_.stop_requested()) replace_held_jobs(queue);
    announce_new_jobs();
  } while (has_work());
  save();

  std::set<std::string> said;
  explain_pending(context_, queue, listed_, said);
  if (queue_is_full_) {
    context_.say(fmt::format("{} will be submitted when these jobs have ended: no more may be queued",
                             fold_hostlist(deferred())));
  }
}

std::vector<ListedJob> Admission::jobs() const {
  std::vector<ListedJob> jobs = listed_;
  for (const auto& [partition, lane] : lanes_) {
    for (const NodeGroup& job : lane.waiting) jobs.push_back({.group = job});
  }
  return jobs;
}

std::vector<std::string> Admission::deferred() const {
  std::vector<std::string> nodes;
  for (const auto& [partition, lane] : lanes_) {
    for (const NodeGroup& job : lane.waiting) nodes.insert(nodes.end(), job.nodes.begin(), job.nodes.end());
  }
  return nodes;
}

void Admission::add(const std::vector<NodeGroup>& groups) {
  for (NodeGroup& group : planner_.plan(groups)) {
    if (group.purpose != Purpose::untested) {
      lanes_[group.partition].waiting.push_back(std::move(group));
      continue;
    }
    context_.say(fmt::format("{} will not be tested: {}", fold_hostlist(group.nodes), group.reason));
    listed_.push_back({.group = group});
    unrecorded_.push_back(std::move(group));
  }
}

bool Admission::has_work() const {
  if (queue_is_full_ || context_.stop_requested()) return false;
  return std::ranges::any_of(lanes_, [](const auto& entry) { return !entry.second.waiting.empty(); });
}

void Admission::submit_in(Lane& lane) {
  while (!lane.waiting.empty() && !queue_is_full_ && !context_.stop_requested()) {
    const NodeGroup job = std::move(lane.waiting.front());
    lane.waiting.pop_front();
    if (job.nodes.size() > lane.most_nodes) {
      push_pieces(lane.waiting, job, (job.nodes.size() + lane.most_nodes - 1) / lane.most_nodes);
      continue;
    }
    Resources asked = planner_.wanted(job);
    asked.minutes = std::min(asked.minutes, lane.most_minutes);
    asked.memory_mib = std::min(planner_.memory_mib(job), lane.most_memory_mib);
    const Submitted submitted = context_.slurm.submit(planner_.batch_job(job, asked));
    if (submitted.id.empty()) {
      handle_refusal(job, asked, submitted.refusal);
      continue;
    }
    // Slurm may have given this id to an earlier job of the folder.
    std::erase_if(listed_, [&](const ListedJob& earlier) { return earlier.id == submitted.id; });
    listed_.push_back({.id = submitted.id, .group = job});
    asked_[submitted.id] = asked;
    unconfirmed_ids_.push_back(submitted.id);
    if (context_.clock.seconds() - saved_at_ >= seconds_between_saves) save();
    if (!lane.has_accepted) return;
  }
}

void Admission::handle_refusal(const NodeGroup& job, const Resources& asked, const std::string& complaint) {
  const Objection objection = objection_of_refusal(complaint);
  if (objection.problem == Problem::queue_full) {
    // The job can wait for a later round only if there is a job whose end starts that round.
    queue_is_full_ = has_submitted() || !queued_nodes(context_.slurm.queue(), listed_).empty();
    if (queue_is_full_ || merge_jobs_.drop_watch()) return lanes_[job.partition].waiting.push_front(job);
  }
  if (ask_for_less(job, asked, objection)) return;

  std::string reason = "sbatch refused the job: " + complaint;
  if (objection.problem == Problem::unclear && context_.slurm.could_place(planner_.small_job(job))) {
    reason = fmt::format(
        "sbatch takes a small job on this node, but not one on the whole node; see MaxCPUsPerNode of the "
        "partition {}, and any options that you gave sbatch ({})",
        job.partition, complaint);
  }
  abandon(job, reason);
}

void Admission::replace_held_jobs(const Queue& queue) {
  const std::vector<HeldJob> held = find_held_jobs(context_.slurm, queue, listed_);
  if (held.empty()) return;
  const auto waits_for_node = [](const HeldJob& job) { return job.objection.problem == Problem::node; };
  if (std::ranges::any_of(held, waits_for_node)) planner_.cluster = context_.slurm.cluster();

  std::vector<std::string> ids;
  for (const HeldJob& job : held) {
    ids.push_back(job.id);
    std::erase_if(listed_, [&](const ListedJob& listed) { return listed.id == job.id; });
    const bool is_new = std::erase(unconfirmed_ids_, job.id) > 0;
    if (!is_new) {
      context_.say(fmt::format("job {} would never start, and is replaced: {}", job.id, job.objection.text));
      accepted_ -= asked_.count(job.id);
    }
    const Resources asked = asked_.contains(job.id) ? asked_[job.id] : planner_.wanted(job.group);
    if (waits_for_node(job)) {
      add({job.group});
    } else if (!ask_for_less(job.group, asked, job.objection)) {
      abandon(job.group, "its job could never start: " + job.objection.text);
    }
  }
  // The list must show these nodes as waiting before their jobs are gone. Otherwise a follow-up would take
  // the jobs as cancelled by the user.
  save();
  context_.slurm.cancel_pending(ids);
  queue_is_full_ = false;
}

void Admission::announce_new_jobs() {
  for (const std::string& id : unconfirmed_ids_) {
    const NodeGroup& job = std::ranges::find(listed_, id, &ListedJob::id)->group;
    Lane& lane = lanes_[job.partition];
    const std::int64_t wanted_minutes = planner_.wanted(job).minutes;
    if (!lane.has_accepted && lane.most_minutes < wanted_minutes) {
      context_.say(
          fmt::format("jobs in {} get {} minutes, because Slurm does not allow the {} that repeats may need",
                      job.partition, lane.most_minutes, wanted_minutes));
    }
    lane.has_accepted = true;
    ++accepted_;
    context_.print(fmt::format("job {} surveys {} in {}{}\n", id, fold_hostlist(job.nodes), job.partition,
                               job.reason.empty() ? "" : ": " + job.reason));
  }
  unconfirmed_ids_.clear();
}

/// Puts the job back among the waiting ones, changed so as to meet the objection. Returns false if it cannot
/// be.
bool Admission::ask_for_less(const NodeGroup& job, const Resources& asked, const Objection& objection) {
  Lane& lane = lanes_[job.partition];
  const Problem problem = objection.problem;
  const bool is_too_large = problem == Problem::size || problem == Problem::shared_limit;
  const bool is_any_limit = problem == Problem::partition_limit;
  const bool splits = job.nodes.size() > 1 && (is_too_large || is_any_limit || problem == Problem::unclear);
  // Only an objection that is certain to be about size says anything of the partition's other jobs.
  if (splits && (problem == Problem::size || is_any_limit))
    lane.most_nodes = std::min(lane.most_nodes, (job.nodes.size() + 1) / 2);

  // A single node may still exceed a limit on a job's memory, or on its GPU minutes.
  const bool one_node_is_too_large = is_too_large && !splits;
  bool changed = splits;
  if (problem == Problem::time || is_any_limit || (one_node_is_too_large && mentions(objection, "Minutes")))
    changed |= shorten(lane, asked);
  if (problem == Problem::memory || is_any_limit || (one_node_is_too_large && mentions(objection, "Mem")))
    changed |= lower_memory(lane, job, asked);
  if (changed) push_pieces(lane.waiting, job, splits ? 2 : 1);
  return changed;
}

/// Halves the time that is kept for repeats. If the survey needs 2 minutes, 28 become 15, and then 8.
bool Admission::shorten(Lane& lane, const Resources& asked) const {
  const std::int64_t least = planner_.timing.least_job_minutes();
  if (asked.minutes <= least || planner_.settings.gives_sbatch({"--time"})) return false;
  lane.most_minutes = std::min(lane.most_minutes, least + (asked.minutes - least) / 2);
  return true;
}

bool Admission::lower_memory(Lane& lane, const NodeGroup& job, const Resources& asked) const {
  if (planner_.settings.gives_sbatch({"--mem", "--mem-per-cpu", "--mem-per-gpu"})) return false;
  // Under any limit on memory Slurm rejects --mem=0, even if the node's whole memory is within the limit.
  const std::int64_t whole = planner_.memory_mib(job);
  const std::int64_t less = asked.memory_mib == 0 ? whole : asked.memory_mib / 2;
  if (less == 0 || less < whole / smallest_memory_share) return false;
  lane.most_memory_mib = lane.most_memory_mib == 0 ? less : std::min(lane.most_memory_mib, less);
  return true;
}

void Admission::abandon(const NodeGroup& job, const std::string& reason) {
  Lane& lane = lanes_[job.partition];
  std::vector<NodeGroup> jobs{job};
  if (!lane.has_accepted) {
    // The neighbours of a node are likely to share its fault, so the search goes on from the other end.
    std::ranges::reverse(lane.waiting);
    if (++lane.abandoned_jobs >= most_abandoned_jobs) {
      jobs.insert(jobs.end(), lane.waiting.begin(), lane.waiting.end());
      lane.waiting.clear();
    }
  }
  for (const NodeGroup& abandoned : jobs) {
    const std::vector<NodeGroup> moved =
        in_next_partition(planner_.cluster, planner_.settings, abandoned, reason);
    if (moved.back().purpose == Purpose::untested) was_refused_ = true;
    add(moved);
  }
}

void Admission::save() {
  folder_.record_expected(unrecorded_, context_.clock.time_of_day());
  unrecorded_.clear();
  folder_.write_jobs(jobs());
  saved_at_ = context_.clock.seconds();
}

}  // namespace linksurvey::site
