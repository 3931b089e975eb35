#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "linksurvey/model/error.hpp"
#include "linksurvey/model/units.hpp"
#include "linksurvey/store/part_file.hpp"
#include "linksurvey/store/survey_file.hpp"
#include "roles.hpp"

namespace linksurvey {
namespace {

/// After a stop signal, SIGKILL is not far behind.
constexpr double grace_seconds = 5;

/// Hands each report to `take` as it comes, and returns the nodes whose leaders fell silent instead.
template <class Take>
std::map<int, std::string> collect_reports(const Rank& rank, Take take) {
  std::map<int, std::string> awaited = rank.roll.leaders;
  double give_up_at = std::numeric_limits<double>::infinity();
  for (double last_report = monotonic_seconds(); !awaited.empty();) {
    rank.heartbeat.tick();
    const double now = monotonic_seconds();
    if (auto report = receive<Report>(rank.postbox)) {
      awaited.erase(report->from);
      take(report->message);
      last_report = now;
      continue;
    }
    if (stop_requested()) give_up_at = std::min(give_up_at, now + grace_seconds);
    if (now > give_up_at ||
        std::ranges::all_of(awaited, [&](const auto& node) { return rank.heartbeat.is_silent(node.first); }))
      break;
    sleep_seconds(poll_interval(now - last_report));
  }
  return awaited;
}

void salvage_part(const Rank& rank, const std::string& name, SurveyWriter& writer) {
  rank.task.complain(name + " did not report; taking what its part file holds");
  std::optional<NodeResult> saved;
  try {
    saved = read_part(part_path(rank.task.output, {.name = name, .run = rank.identity.run}));
  } catch (const InputError& error) {
    rank.task.complain(error.what());
  }
  if (saved) writer.append(*saved);
}

}  // namespace

Gathered gather_reports(const Rank& rank) {
  const RankTask& task = rank.task;
  Gathered gathered{task.unusable_status, true, rank.roll.all_answered};
  std::optional<SurveyWriter> writer;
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
  const std::map<int, std::string> silent = collect_reports(rank, [&](const Report& report) {
    const NodeRecord& node = report.result.node;
    gathered.ranks_alive &= report.ranks_alive;
    if (node.ending == Ending::refused) refusals.push_back(node.name + ": " + node.reason);
    write([&] { writer->append(report.result); });
  });
  gathered.ranks_alive &= silent.empty();
  if (refusals.size() == rank.roll.leaders.size()) {
    task.complain(refusals.front());
    gathered.parts_needed = false;
    return gathered;
  }

  write([&] {
    for (const auto& [leader, name] : silent) salvage_part(rank, name, *writer);
    for (const auto& [leader, name] : rank.roll.leaders)
      writer->expect({name, silent.contains(leader) ? rank.identity.partition : ""});
    writer->commit();
  });
  if (!write_error.empty()) {
    task.complain(fmt::format("{}; 'linksurvey merge' can use what is in {}", write_error,
                              part_path(task.output, rank.identity).parent_path().string()));
    return gathered;
  }
  gathered.parts_needed = !gathered.ranks_alive;
  try {
    gathered.status = task.conclude(task.output);
  } catch (const std::exception& error) {
    task.complain(error.what());
  }
  return gathered;
}

}  // namespace linksurvey
