#include "rates.hpp"

#include <algorithm>

#include "linksurvey/results/link_path.hpp"

namespace linksurvey::diagnose {
namespace {

using check::Check;
using check::Part;
using check::Quantity;

/// Adds up the `read` rates of the host-memory test over the socket's NUMA nodes. The sum is NaN if a NUMA
/// node that has memory was not measured.
double socket_read_rate(const results::RunMetrics& run, int socket) {
  const MetricId read = metric_id({.test = TestKind::host_memory, .variant = Variant::read});
  double rate = 0;
  for (std::size_t index = 0; index < run.memories.size(); ++index) {
    const NumaNode& numa = run.facts.numa_nodes[index];
    if (numa.socket == socket && numa.memory_bytes > 0) rate += run.memories[index][read].value;
  }
  return rate;
}

/// Whether the socket reads its memory at under 60% of another socket's rate. Only such a large difference
/// counts, because this needs no peers.
bool is_much_slower_than_another_socket(const results::RunMetrics& run, int socket) {
  constexpr double gross_share = 0.6;
  const double own = socket_read_rate(run, socket);
  const auto is_much_faster = [&](const NumaNode& other) {
    return own < gross_share * socket_read_rate(run, other.socket);
  };
  const bool was_measured = own > 0;
  return was_measured && std::ranges::any_of(run.facts.numa_nodes, is_much_faster);
}

/// Returns the highest total rate of these GPUs, either while the whole node copied or as any pair of them.
/// It is 0 if neither was measured.
double best_rate_together(const results::RunMetrics& run, const GpuList& gpus, Direction direction) {
  const MetricId node_copy = metric_id({.scope = Scope::node, .direction = direction});
  double with_whole_node = 0;
  for (const GpuPosition gpu : gpus) {
    // A GPU without a rate has NaN, which `fmax` turns into 0.
    if (gpu < std::ssize(run.gpus)) with_whole_node += std::fmax(0, run.gpus[gpu].readings[node_copy].value);
  }
  const MetricId pair_copy = metric_id({.scope = Scope::pair, .direction = direction});
  double best = with_whole_node;
  for (const results::PairReading& pair : run.pairs) {
    if (pair.metric == pair_copy && std::ranges::includes(gpus, pair.gpus))
      best = std::fmax(best, pair.reading.value);
  }
  return best;
}

}  // namespace

MetricId near_copy(Direction direction) { return metric_id({.direction = direction}); }

const MetricKey& key_of(const Check& check) { return all_metrics()[check.metric]; }

bool crosses_link(const Check& check) { return spec_of(key_of(check).test).crosses == Crosses::host_link; }

bool is_own_link_rate(const Check& check, GpuPosition gpu) {
  return check.quantity == Quantity::rate && check.part.kind == Part::gpu && check.part.has(gpu) &&
         crosses_link(check);
}

bool is_total(const Check& check) {
  return check.quantity == Quantity::rate && check.part.kind != Part::gpu && check.part.kind != Part::memory;
}

bool is_far(const Check& check) { return key_of(check).placement == Placement::far; }

bool depends_on_host(const Check& check) {
  return spec_of(key_of(check).test).repeatability == Repeatability::host_dependent;
}

bool is_near_copy(const Check& check) {
  return check.quantity == Quantity::rate &&
         (check.metric == near_copy(Direction::h2d) || check.metric == near_copy(Direction::d2h));
}

bool is_about_any_of(const Check& check, const GpuList& gpus) {
  return std::ranges::any_of(gpus, [&](GpuPosition gpu) { return check.part.has(gpu); });
}

double share_of_normal(const Check* check) {
  return check == nullptr ? unknown_quantity : check->value / check->normal;
}

bool is_under_normal_rate(const Check* check) { return share_of_normal(check) < lowest_normal_share; }

bool accounts_for(double share, const Check& check) {
  // A rate may be a little under `share` by noise: 10% in a steady test, and 30% in one that varies.
  const bool is_steady = spec_of(key_of(check).test).repeatability == Repeatability::steady;
  const double lowest_explained = (is_steady ? 0.9 : 0.7) * share;
  // This is false for NaN, so a rate whose healthy value is not known counts as explained.
  const bool is_much_lower = share_of_normal(&check) < lowest_explained;
  return !is_much_lower;
}

bool has_slow_memory(const check::NodeTable& table, int socket) {
  const results::RunMetrics& run = *table.hardware;
  const auto is_low_test_of_socket = [&](const Check& check) {
    if (check.part.kind != Part::memory || key_of(check).placement != Placement::near) return false;
    if (check::socket_of(run.facts, NumaId{check.part.number}) != socket) return false;
    return check.unwaived_status != Status::pass && check.has_usable_value();
  };
  // One low test may be a dip, so it takes two.
  if (std::ranges::count_if(table.checks, is_low_test_of_socket) >= 2) return true;
  return is_much_slower_than_another_socket(run, socket);
}

double copy_rate(const results::RunMetrics& run, GpuPosition gpu, Direction direction) {
  return gpu < std::ssize(run.gpus) ? run.gpus[gpu].readings[near_copy(direction)].value : unknown_quantity;
}

bool move_more_together(const results::RunMetrics& run, const GpuList& gpus, Direction direction) {
  constexpr double least_gain = 1.04;
  double best_alone = 0;
  for (const GpuPosition gpu : gpus) best_alone = std::fmax(best_alone, copy_rate(run, gpu, direction));
  return best_rate_together(run, gpus, direction) > least_gain * best_alone;
}

std::optional<HopAtFault> common_hop(const results::RunMetrics& run, const GpuList& gpus) {
  for (const Hop* hop : results::link_path(run, gpus.front()).hops) {
    const auto passes_it = [&](GpuPosition gpu) {
      return std::ranges::count(results::link_path(run, gpu).hops, hop->lower_pci, &Hop::lower_pci) > 0;
    };
    if (std::ranges::all_of(gpus, passes_it))
      return HopAtFault{.lower_pci = hop->lower_pci, .upper_pci = hop->upper_pci, .trained = hop->loaded};
  }
  return std::nullopt;
}

GpuList uplink_group_of(const results::RunMetrics& run, GpuPosition gpu) {
  GpuList group;
  for (const GpuRecord& other : run.facts.gpus) {
    if (run.gpus[other.gpu].group == run.gpus[gpu].group) group.push_back(other.gpu);
  }
  return group;
}

}  // namespace linksurvey::diagnose
