#include <algorithm>
#include <future>
#include <limits>
#include <map>

#include "linksurvey/store/part_file.hpp"
#include "linksurvey/store/survey_file.hpp"
#include "linksurvey/support/error.hpp"
#include "linksurvey/support/hostlist.hpp"
#include "roles.hpp"

namespace linksurvey::runner {
namespace {

/// After a stop signal, rank 0 waits only this long for reports, because SIGKILL follows soon.
constexpr double grace_seconds = 5;

/// The nodes that have yet to report, by their leaders' ranks.
using Awaited = std::map<Rank, PartWatch>;

/// Shows that rank 0 is alive while it gathers. It sends heartbeats to this node's ranks, and touches this
/// node's part file, which the other nodes watch.
class KeepAlive {
 public:
  explicit KeepAlive(const RankContext& context)
      : context_(context),
        interval_seconds_(context.node_timeouts().unchanged_seconds / heartbeats_per_timeout) {}

  void tick() {
    context_.heartbeat.tick();
    if (monotonic_seconds() - last_touched_ < interval_seconds_) return;
    last_touched_ = monotonic_seconds();
    touch_part(context_.part_of(context_.identity.name));
  }

 private:
  const RankContext& context_;
  double interval_seconds_;
  double last_touched_ = monotonic_seconds();
};

/// Hands each node's report to `take` as it comes, and returns the nodes that never reported. It stops
/// waiting when the part files of all remaining nodes have stopped changing, or `grace_seconds` after a stop
/// signal.
template <class Take>
Awaited collect_reports(const RankContext& context, Take take) {
  Awaited awaited;
  for (const auto& [leader, name] : context.peers.leaders)
    awaited.try_emplace(leader, context.part_of(name), context.node_timeouts());
  KeepAlive keep_alive(context);
  WaitClock waited;
  double give_up_at = std::numeric_limits<double>::infinity();
  double last_report_at = 0;
  while (!awaited.empty()) {
    keep_alive.tick();
    const double now = waited.seconds();
    if (auto report = receive<Report>(context.transport)) {
      awaited.erase(report->from);
      take(report->message);
      last_report_at = now;
      continue;
    }
    if (stop_requested()) give_up_at = std::min(give_up_at, now + grace_seconds);
    // Every node is asked, even after one was found alive, because `is_silent` also looks at its part file.
    const auto silent_nodes =
        std::ranges::count_if(awaited, [&](auto& node) { return node.second.is_silent(now); });
    if (now > give_up_at || silent_nodes == std::ssize(awaited)) break;
    sleep_seconds(poll_interval(now - last_report_at));
  }
  return awaited;
}

/// Judges the written survey, and returns the exit status. For a large survey that can take longer than the
/// other ranks' timeouts, so this keeps showing them that rank 0 is alive.
int conclude_keeping_alive(const RankContext& context) {
  std::future<int> status = std::async(std::launch::async, context.task.conclude, context.task.output);
  KeepAlive keep_alive(context);
  while (status.wait_for(std::chrono::milliseconds(50)) != std::future_status::ready) keep_alive.tick();
  return status.get();
}

/// Adds the part file of a node that did not report to the survey. Returns false if that file cannot be read.
bool salvage_part(const RankContext& context, const std::string& name, store::SurveyWriter& writer) {
  context.task.log_error(name + " did not report; taking what its part file holds");
  std::optional<NodeResult> saved;
  try {
    saved = store::read_part(context.part_of(name));
  } catch (const InputError& error) {
    context.task.log_error(error.what());
  }
  if (saved) writer.append(*saved);
  return saved.has_value();
}

/// Lists every node of the job in the survey as expected. For each node that did not report, it also adds the
/// results in that node's part file. A node that has no readable part file either is listed as silent.
void salvage_and_list_nodes(const RankContext& context, const Awaited& unreported,
                            store::SurveyWriter& writer) {
  for (const auto& [leader, name] : context.peers.leaders) {
    ExpectedNode expected{name};
    if (unreported.contains(leader)) {
      expected.partition = context.identity.partition;
      const bool has_part = salvage_part(context, name, writer);
      if (!has_part) expected.silent_since_unix_seconds = unix_seconds();
    }
    writer.expect(expected);
  }
}

/// Prints each reason for which nodes refused the launch, once, after the list of those nodes.
void log_refusals(const RankTask& task, const std::vector<NodeRecord>& refused) {
  std::map<std::string, std::vector<std::string>> names_by_reason;
  for (const NodeRecord& node : refused) names_by_reason[node.reason].push_back(node.name);
  for (const auto& [reason, names] : names_by_reason) task.log_error(fold_hostlist(names) + ": " + reason);
}

}  // namespace

Gathered gather_reports(const RankContext& context) {
  const RankTask& task = context.task;
  // The status and `parts_needed` start as those of a failure, and change only as the steps below succeed.
  Gathered gathered{.status = exit_unusable, .parts_needed = true, .ranks_alive = context.peers.all_answered};
  std::optional<store::SurveyWriter> writer;
  std::string write_error;
  std::vector<NodeRecord> refused;
  // After a write has failed, later ones are skipped. Rank 0 still waits for the reports, so that the other
  // nodes can finish their part files.
  const auto try_write = [&](const auto& action) {
    try {
      if (write_error.empty()) action();
    } catch (const InputError& error) {
      write_error = error.what();
    }
  };

  try_write([&] { writer.emplace(task.output, task.replace_output); });
  const Awaited unreported = collect_reports(context, [&](const Report& report) {
    const NodeRecord& node = report.result.node;
    gathered.ranks_alive &= report.ranks_alive;
    if (node.ending == Ending::refused) refused.push_back(node);
    try_write([&] { writer->append(report.result); });
  });
  gathered.ranks_alive &= unreported.empty();
  const bool all_refused = refused.size() == context.peers.leaders.size();  // Each node has one leader.
  if (all_refused) {
    // Nothing was measured, so the survey file is not committed and the part files are of no use.
    log_refusals(task, refused);
    gathered.parts_needed = false;
    return gathered;
  }

  try_write([&] {
    salvage_and_list_nodes(context, unreported, *writer);
    writer->commit();
  });
  if (!write_error.empty()) {
    task.log_error(write_error + "; " + merge_advice(context.part_of(context.identity.name)));
    return gathered;
  }
  // If a rank is lost, its node's part file may hold more than the survey got, so all part files are kept.
  gathered.parts_needed = !gathered.ranks_alive;
  try {
    gathered.status = conclude_keeping_alive(context);
  } catch (const std::exception& error) {
    task.log_error(error.what());
  }
  return gathered;
}

}  // namespace linksurvey::runner
