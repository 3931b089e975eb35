#include "linksurvey/measure/foreign_load.hpp"

#include <algorithm>
#include <map>

#include "linksurvey/measure/locality.hpp"

namespace linksurvey::measure {

void add_foreign_load(const CpuTimes& before, const CpuTimes& after, const std::vector<NumaNode>& nodes,
                      const Round& round, std::span<Outcome> outcomes) {
  const double seconds = after.at_seconds - before.at_seconds;
  const bool has_both_times =
      !after.busy_seconds.empty() && before.busy_seconds.size() == after.busy_seconds.size();
  if (seconds <= 0 || !has_both_times) return;
  const auto socket_of = [&](NumaId numa) {
    const NumaNode* node = find_numa(nodes, numa);
    return node == nullptr ? 0 : node->socket;
  };
  // Count the busy processors of each socket, and then subtract those that the survey's own ranks used.
  std::map<int, double> cores;
  for (int socket = 0; socket < std::ssize(after.busy_seconds); ++socket)
    cores[socket] = (after.busy_seconds[socket] - before.busy_seconds[socket]) / seconds;
  for (std::size_t index = 0; index < outcomes.size(); ++index)
    cores[socket_of(round.loads[index].cpu_numa)] -= outcomes[index].own_cpu_seconds / seconds;
  double total = 0;
  for (const auto& [socket, busy] : cores) total += busy;

  // In loaded-copy a rank has threads on every socket, and only the sum of their processor time is known. So
  // with several sockets, only the count for the whole node is right.
  const bool is_known_by_socket = round.test != TestKind::loaded_copy || cores.size() == 1;
  // The kernel counts in ticks, so a quiet machine can come out a little under zero.
  for (std::size_t index = 0; index < outcomes.size(); ++index) {
    outcomes[index].foreign_cores_node = std::max(total, 0.0);
    if (is_known_by_socket)
      outcomes[index].foreign_cores = std::max(cores[socket_of(round.loads[index].memory_numa)], 0.0);
  }
}

}  // namespace linksurvey::measure
