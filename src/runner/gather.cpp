#include <algorithm>
#include <future>
#include <limits>

#include "linksurvey/store/part_file.hpp"
#include "linksurvey/store/survey_file.hpp"
#include "linksurvey/support/error.hpp"
#include "linksurvey/support/units.hpp"
#include "roles.hpp"

namespace linksurvey::runner {
namespace {

/// After a stop signal, SIGKILL is not far behind.
constexpr double grace_seconds = 5;

/// The nodes that have yet to report, by their leaders' ranks.
using Awaited = std::map<int, PartWatch>;

/// Keeps this rank's node, and the nodes that wait to be released, from giving it up.
class SignsOfLife {
 public:
  explicit SignsOfLife(const Rank& rank)
      : rank_(rank), interval_seconds_(rank.node_timeouts().unchanged_seconds / 5) {}

  void give() {
    rank_.heartbeat.tick();
    if (monotonic_seconds() - last_given_ < interval_seconds_) return;
    last_given_ = monotonic_seconds();
    show_life(rank_.part_of(rank_.identity.name));
  }

 private:
  const Rank& rank_;
  double interval_seconds_;
  double last_given_ = monotonic_seconds();
};

/// Hands each report to `take` as it comes, and returns the nodes that fell silent instead.
template <class Take>
Awaited collect_reports(const Rank& rank, Take take) {
  Awaited awaited;
  for (const auto& [leader, name] : rank.peers.leaders)
    awaited.try_emplace(leader, rank.part_of(name), rank.node_timeouts());
  SignsOfLife signs(rank);
  WaitClock waited;
  double give_up_at = std::numeric_limits<double>::infinity();
  for (double last_report = 0; !awaited.empty();) {
    signs.give();
    const double now = waited.seconds();
    if (auto report = receive<Report>(rank.transport)) {
      awaited.erase(report->from);
      take(report->message);
      last_report = now;
      continue;
    }
    if (stop_requested()) give_up_at = std::min(give_up_at, now + grace_seconds);
    const auto silent =
        std::ranges::count_if(awaited, [&](auto& node) { return node.second.is_silent(now); });
    if (now > give_up_at || silent == std::ssize(awaited)) break;
    sleep_seconds(poll_interval(now - last_report));
  }
  return awaited;
}

/// Reading and judging a large survey can outlast the other ranks' patience.
int conclude_showing_life(const Rank& rank) {
  std::future<int> status = std::async(std::launch::async, rank.task.conclude, rank.task.output);
  SignsOfLife signs(rank);
  while (status.wait_for(std::chrono::milliseconds(50)) != std::future_status::ready) signs.give();
  return status.get();
}

void salvage_part(const Rank& rank, const std::string& name, store::SurveyWriter& writer) {
  rank.task.log_error(name + " did not report; taking what its part file holds");
  std::optional<NodeResult> saved;
  try {
    saved = store::read_part(rank.part_of(name));
  } catch (const InputError& error) {
    rank.task.log_error(error.what());
  }
  if (saved) writer.append(*saved);
}

}  // namespace

Gathered gather_reports(const Rank& rank) {
  const RankTask& task = rank.task;
  Gathered gathered{task.unusable_status, true, rank.peers.all_answered};
  std::optional<store::SurveyWriter> writer;
  std::string write_error;
  std::vector<std::string> refusals;
  // A file that cannot be written does not end the wait: the other nodes must finish their parts.
  const auto write = [&](const auto& action) {
    try {
      if (write_error.empty()) action();
    } catch (const InputError& error) {
      write_error = error.what();
    }
  };

  write([&] { writer.emplace(task.output, task.replace_output); });
  const Awaited silent = collect_reports(rank, [&](const Report& report) {
    const NodeRecord& node = report.result.node;
    gathered.ranks_alive &= report.ranks_alive;
    if (node.ending == Ending::refused) refusals.push_back(node.name + ": " + node.reason);
    write([&] { writer->append(report.result); });
  });
  gathered.ranks_alive &= silent.empty();
  if (refusals.size() == rank.peers.leaders.size()) {
    task.log_error(refusals.front());
    gathered.parts_needed = false;
    return gathered;
  }

  write([&] {
    for (const auto& [leader, watch] : silent) salvage_part(rank, rank.peers.leaders.at(leader), *writer);
    for (const auto& [leader, name] : rank.peers.leaders)
      writer->expect({name, silent.contains(leader) ? rank.identity.partition : ""});
    writer->commit();
  });
  if (!write_error.empty()) {
    task.log_error(write_error + "; " + merge_advice(rank.part_of(rank.identity.name)));
    return gathered;
  }
  gathered.parts_needed = !gathered.ranks_alive;
  try {
    gathered.status = conclude_showing_life(rank);
  } catch (const std::exception& error) {
    task.log_error(error.what());
  }
  return gathered;
}

}  // namespace linksurvey::runner
