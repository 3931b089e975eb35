#include "admission.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "linksurvey/support/hostlist.hpp"
#include "progress.hpp"
#include "selection.hpp"

namespace linksurvey::site {
namespace {

/// After this many jobs have been given up in a partition that has accepted none, the problem is with the
/// partition and not with single nodes. Its remaining jobs are then given up too.
constexpr int most_abandoned_jobs = 8;
/// A job never asks for less than 1/64 of a node's memory.
constexpr std::int64_t smallest_memory_share = 64;
/// Each save rewrites the whole list of jobs. With thousands of jobs, saving after each one would be too
/// slow.
constexpr double seconds_between_saves = 1;

/// Splits a job into `count` jobs, and puts them first in line so that they are tried next.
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
  // Each pass submits jobs and waits for the scheduler's answer. Jobs that could never start are made
  // smaller and put back in line, for the next pass.
  Queue queue;
  do {
    for (auto& [partition, backlog] : backlogs_) submit_in(backlog);
    save();
    queue = await_scheduler(context_, unannounced_ids_);
    if (!context_.stop_requested()) replace_stuck_jobs(queue);
    announce_new_jobs();
  } while (has_work());
  save();

  std::set<std::string> already_explained;
  explain_pending(context_, queue, listed_, already_explained);
  if (queue_is_full_) {
    context_.say(fmt::format(
        "Slurm takes no more jobs at the moment, so {} will be submitted when these jobs have ended",
        fold_hostlist(deferred())));
  }
}

std::vector<ListedJob> Admission::jobs() const {
  std::vector<ListedJob> jobs = listed_;
  for (const auto& [partition, backlog] : backlogs_) {
    for (const NodeGroup& job : backlog.waiting) jobs.push_back({.group = job});
  }
  return jobs;
}

std::vector<std::string> Admission::deferred() const {
  std::vector<std::string> nodes;
  for (const auto& [partition, backlog] : backlogs_) {
    for (const NodeGroup& job : backlog.waiting)
      nodes.insert(nodes.end(), job.nodes.begin(), job.nodes.end());
  }
  return nodes;
}

/// Plans jobs for these nodes, and puts each job in line in its partition. Nodes that cannot be surveyed are
/// listed as untested, and the user is told why.
void Admission::add(const std::vector<NodeGroup>& groups) {
  for (NodeGroup& group : planner_.plan(groups)) {
    if (group.purpose != Purpose::untested) {
      backlogs_[group.partition].waiting.push_back(std::move(group));
      continue;
    }
    context_.say(fmt::format("{} will not be tested: {}", fold_hostlist(group.nodes), group.reason));
    listed_.push_back({.group = group});
    unrecorded_.push_back(std::move(group));
  }
}

/// Whether a job is waiting to be submitted, and may be submitted now.
bool Admission::has_work() const {
  if (is_paused()) return false;
  return std::ranges::any_of(backlogs_, [](const auto& entry) { return !entry.second.waiting.empty(); });
}

/// Submits the waiting jobs of one partition, within the limits that have been found for it so far. Until the
/// scheduler has accepted a job in the partition, each call queues only one job.
void Admission::submit_in(Backlog& backlog) {
  while (!backlog.waiting.empty() && !is_paused()) {
    const NodeGroup job = std::move(backlog.waiting.front());
    backlog.waiting.pop_front();
    if (job.nodes.size() > backlog.most_nodes) {
      const std::size_t pieces = (job.nodes.size() + backlog.most_nodes - 1) / backlog.most_nodes;
      push_pieces(backlog.waiting, job, pieces);
      continue;
    }
    Resources asked = planner_.wanted(job);
    asked.minutes = std::min(asked.minutes, backlog.most_minutes);
    // Ask for no more memory than the job's smallest node has. Until Slurm objects in this partition,
    // `most_memory_mib` is 0, so the request is 0 too, which means all of each node's memory.
    asked.memory_mib = std::min(planner_.memory_mib(job), backlog.most_memory_mib);
    const Submitted submitted = context_.slurm.submit(planner_.batch_job(job, asked));
    if (submitted.id.empty()) {
      handle_refusal(job, asked, submitted.refusal);
      continue;
    }
    // Slurm can reuse ids, so drop any earlier job of the folder that had this one.
    std::erase_if(listed_, [&](const ListedJob& earlier) { return earlier.id == submitted.id; });
    listed_.push_back({.id = submitted.id, .group = job});
    asked_[submitted.id] = asked;
    unannounced_ids_.push_back(submitted.id);
    if (context_.clock.seconds() - saved_at_ >= seconds_between_saves) save();
    // Submit no more here until the scheduler has shown that the partition can run the first job.
    if (!backlog.has_accepted) return;
  }
}

/// Deals with a job that sbatch refused. The job waits if the queue is full, is made smaller if that may
/// help, and is otherwise given up in this partition.
void Admission::handle_refusal(const NodeGroup& job, const Resources& asked, const std::string& complaint) {
  const Objection objection = objection_of_refusal(complaint);
  if (objection.problem == Problem::queue_full) {
    // If another survey job is queued, stop submitting. The merge job will submit the rest when the queued
    // jobs have ended. If none is queued, cancel the watch job to make room, and try again.
    const bool can_wait = has_submitted() || !queued_nodes(context_.slurm.queue(), listed_).empty();
    queue_is_full_ = can_wait;
    bool made_room = false;
    if (!can_wait) made_room = merge_jobs_.drop_watch();
    if (can_wait || made_room) {
      backlogs_[job.partition].waiting.push_front(job);
      return;
    }
  }
  const bool was_made_smaller = ask_for_less(job, asked, objection);
  if (was_made_smaller) return;

  // Give the job up. If Slurm's message does not name the cause, test a minimal job. If that one fits, the
  // node is usable, and the cause must be how much the survey asks for.
  std::string reason = "sbatch refused the job: " + complaint;
  if (objection.problem == Problem::unclear && context_.slurm.could_place(planner_.small_job(job))) {
    reason = fmt::format(
        "sbatch accepts a small job on this node, but the survey needs the whole node: check MaxCPUsPerNode "
        "of the partition {} and any sbatch options that you gave ({})",
        job.partition, complaint);
  }
  abandon(job, reason);
}

/// Cancels the jobs that would stay pending for ever, and puts their nodes back in line. A job that waits
/// for an unusable node is planned again without that node, and any other job is made smaller or given up.
void Admission::replace_stuck_jobs(const Queue& queue) {
  const std::vector<StuckJob> stuck = find_stuck_jobs(context_.slurm, queue, listed_);
  if (stuck.empty()) return;
  const auto waits_for_node = [](const StuckJob& job) { return job.objection.problem == Problem::node; };
  // Read the nodes' states again, so that `add` below leaves out the nodes that have become unusable.
  if (std::ranges::any_of(stuck, waits_for_node)) planner_.cluster = context_.slurm.cluster();

  std::vector<std::string> ids;
  for (const StuckJob& job : stuck) {
    ids.push_back(job.id);
    std::erase_if(listed_, [&](const ListedJob& listed) { return listed.id == job.id; });
    const bool was_announced = std::ranges::count(unannounced_ids_, job.id) == 0;
    std::erase(unannounced_ids_, job.id);
    if (was_announced) {
      context_.say(fmt::format("replacing job {}, which would never start: {}", job.id, job.objection.text));
      // Only the jobs that this object submitted are in `asked_`, and only those were counted as accepted.
      if (asked_.contains(job.id)) --accepted_;
    }
    // What a job of an earlier process asked for is not known, so assume that it asked for the planned
    // amount.
    const Resources asked = asked_.contains(job.id) ? asked_[job.id] : planner_.wanted(job.group);
    if (waits_for_node(job)) {
      add({job.group});
      continue;
    }
    const bool was_made_smaller = ask_for_less(job.group, asked, job.objection);
    if (!was_made_smaller) abandon(job.group, "its job could never start: " + job.objection.text);
  }
  // Save first, so that the list shows these nodes as waiting. If this process were killed after the
  // cancellation, the merge job would otherwise conclude that the user had cancelled them.
  save();
  context_.slurm.cancel_pending(ids);
  queue_is_full_ = false;  // The cancelled jobs have freed places in the queue
}

/// Counts the new jobs that the scheduler did not object to as accepted, and prints a line for each.
void Admission::announce_new_jobs() {
  for (const std::string& id : unannounced_ids_) {
    const NodeGroup& job = std::ranges::find(listed_, id, &ListedJob::id)->group;
    Backlog& backlog = backlogs_[job.partition];
    const std::int64_t wanted_minutes = planner_.wanted(job).minutes;
    // A shortened time limit is explained only once, with the first job that the partition accepts.
    if (!backlog.has_accepted && backlog.most_minutes < wanted_minutes) {
      context_.say(
          fmt::format("jobs in {} get {} minutes, because Slurm does not allow the {} minutes that repeating "
                      "slow nodes may take",
                      job.partition, backlog.most_minutes, wanted_minutes));
    }
    backlog.has_accepted = true;
    ++accepted_;
    context_.print(fmt::format("job {} surveys {} in {}{}\n", id, fold_hostlist(job.nodes), job.partition,
                               job.reason.empty() ? "" : ": " + job.reason));
  }
  unannounced_ids_.clear();
}

/// Makes the job smaller in the way that the objection calls for, and puts it back in line. Returns false if
/// nothing more can be reduced.
bool Admission::ask_for_less(const NodeGroup& job, const Resources& asked, const Objection& objection) {
  Backlog& backlog = backlogs_[job.partition];
  const Problem problem = objection.problem;
  // A job with a shared limit gets here only if `find_stuck_jobs` found that it seems larger than that limit.
  const bool is_too_large = problem == Problem::size || problem == Problem::shared_limit;
  // Slurm has not said which limit of the partition is exceeded, so nodes, time and memory are all reduced.
  const bool is_unnamed_limit = problem == Problem::partition_limit;
  const bool splits =
      job.nodes.size() > 1 && (is_too_large || is_unnamed_limit || problem == Problem::unclear);
  // Limit the partition's other jobs to half of this size too, but only if the objection is clearly about
  // size.
  if (splits && (problem == Problem::size || is_unnamed_limit))
    backlog.most_nodes = std::min(backlog.most_nodes, (job.nodes.size() + 1) / 2);

  // A single node may still exceed a limit on a job's memory, or on its GPU minutes.
  const bool one_node_is_too_large = is_too_large && !splits;
  const bool is_about_time = problem == Problem::time || is_unnamed_limit ||
                             (one_node_is_too_large && mentions(objection, "Minutes"));
  const bool is_about_memory =
      problem == Problem::memory || is_unnamed_limit || (one_node_is_too_large && mentions(objection, "Mem"));
  bool changed = splits;
  if (is_about_time) changed |= shorten(backlog, asked);
  if (is_about_memory) changed |= lower_memory(backlog, job, asked);
  // A job that is not split goes back whole. `submit_in` applies the partition's new limits to it.
  const std::size_t pieces = splits ? 2 : 1;
  if (changed) push_pieces(backlog.waiting, job, pieces);
  return changed;
}

/// Lowers the partition's time limit, by halving the part of `asked` that is reserved for repeats. For
/// example, if the survey needs 2 minutes, a limit of 28 becomes 15, and then 8. Returns false if the limit
/// cannot be lowered, or if the user gave it.
bool Admission::shorten(Backlog& backlog, const Resources& asked) const {
  const std::int64_t least = planner_.timing.least_job_minutes();
  if (asked.minutes <= least || planner_.settings.gives_sbatch({"--time"})) return false;
  backlog.most_minutes = std::min(backlog.most_minutes, least + (asked.minutes - least) / 2);
  return true;
}

/// Lowers the memory that the partition's jobs ask for. It first replaces --mem=0 by the node's memory in
/// MiB, and on later calls halves that. Returns false if the request cannot be lowered, or if the user gave
/// it.
bool Admission::lower_memory(Backlog& backlog, const NodeGroup& job, const Resources& asked) const {
  if (planner_.settings.gives_sbatch({"--mem", "--mem-per-cpu", "--mem-per-gpu"})) return false;
  // Under any limit on memory Slurm rejects --mem=0, even if the node's whole memory is within the limit.
  const std::int64_t whole = planner_.memory_mib(job);
  const std::int64_t less = asked.memory_mib == 0 ? whole : asked.memory_mib / 2;
  if (less == 0 || less < whole / smallest_memory_share) return false;
  const bool has_limit = backlog.most_memory_mib != 0;
  backlog.most_memory_mib = has_limit ? std::min(backlog.most_memory_mib, less) : less;
  return true;
}

/// Gives up a job in its partition. Its nodes move to another partition that has them, or else are untested.
/// If it is the eighth such job in a partition that has accepted none, the partition's waiting jobs are given
/// up with it.
void Admission::abandon(const NodeGroup& job, const std::string& reason) {
  Backlog& backlog = backlogs_[job.partition];
  std::vector<NodeGroup> jobs{job};
  if (!backlog.has_accepted) {
    // Nodes with adjacent names often have the same problem, so try the other end of the list next.
    std::ranges::reverse(backlog.waiting);
    ++backlog.abandoned_jobs;
    if (backlog.abandoned_jobs >= most_abandoned_jobs) {
      jobs.insert(jobs.end(), backlog.waiting.begin(), backlog.waiting.end());
      backlog.waiting.clear();
    }
  }
  for (const NodeGroup& abandoned : jobs) {
    const std::vector<NodeGroup> moved =
        in_next_partition(planner_.cluster, planner_.settings, abandoned, reason);
    // Nodes that no other partition has come back as the last group, which is untested.
    if (moved.back().purpose == Purpose::untested) was_refused_ = true;
    add(moved);
  }
}

/// Writes the list of jobs to the folder, and records the nodes that have become untested since the last
/// save.
void Admission::save() {
  folder_.record_expected(unrecorded_, context_.clock.time_of_day());
  unrecorded_.clear();
  folder_.write_jobs(jobs());
  saved_at_ = context_.clock.seconds();
}

}  // namespace linksurvey::site
