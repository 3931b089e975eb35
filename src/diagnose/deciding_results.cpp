#include "linksurvey/diagnose/deciding_results.hpp"

#include <algorithm>

namespace linksurvey::diagnose {
namespace {

using check::Check;
using check::Doubt;
using check::Part;

/// Whether the check has a rate that shows what the hardware can do. A disturbed or encrypted rate does not.
/// With `unknown_model` only the peers are in doubt, so that rate counts.
bool has_rate_that_counts(const Check& check) {
  if (check.quantity != check::Quantity::rate || check.run == nullptr) return false;
  return check.has_usable_value() || check.doubt == Doubt::unknown_model;
}

/// Stores the own rate of each GPU of the check. The check of a socket or an uplink holds only their total,
/// so the rates are read from the run that gave it.
void store_gpu_rates(const Check& check, std::vector<MetricValues>& gpu_rates) {
  const MetricKey& key = all_metrics()[check.metric];
  if (key.test == TestKind::soak) return;
  for (const GpuPosition gpu : check.part.gpus) {
    if (gpu >= std::ssize(check.run->gpus)) continue;
    const results::Reading& reading = check.run->gpus[gpu].readings[check.metric];
    // A one-way test stores the rate of its direction. Any other test stores the value that is judged, such
    // as the sum of both directions in duplex.
    const bool has_direction = key.direction != Direction::none;
    gpu_rates[gpu][check.metric] =
        has_direction ? static_cast<float>(reading.own_rate(key.direction)) : reading.value;
  }
}

/// Stores the rate of a NUMA node's memory with each GPU that is near it.
void store_memory_rate(const Check& check, DecidingResults& deciding) {
  for (const GpuRecord& gpu : deciding.hardware->facts.gpus) {
    if (gpu.near_numa == NumaId{check.part.number})
      deciding.gpu_rates[gpu.gpu][check.metric] = static_cast<float>(check.value);
  }
}

/// Lowers `copy_limit` and `copy_normal` to the check's limit and healthy rate, where those are lower. Only a
/// check on a GPU's copy alone from near memory counts.
void keep_lowest_copy_limit(const Check& check, DecidingResults& deciding) {
  if (check.quantity != check::Quantity::rate || check.part.kind != Part::gpu) return;
  for (const Direction direction : copy_directions) {
    if (all_metrics()[check.metric] != MetricKey{.direction = direction}) continue;
    deciding.copy_limit[direction] = std::fmin(deciding.copy_limit[direction], check.fail.value);
    deciding.copy_normal[direction] = std::fmin(deciding.copy_normal[direction], check.normal);
  }
}

}  // namespace

DecidingResults deciding_results_of(const check::NodeTable& table) {
  if (table.hardware == nullptr) return {};
  DecidingResults deciding{table.hardware, std::vector<MetricValues>(table.hardware->gpus.size())};
  std::vector<const results::RunMetrics*> runs = *table.job;
  for (const Check& check : table.checks) {
    if (check.run != nullptr && std::ranges::count(runs, check.run) == 0) runs.push_back(check.run);
    keep_lowest_copy_limit(check, deciding);
    if (!has_rate_that_counts(check)) continue;
    if (check.part.kind == Part::memory) store_memory_rate(check, deciding);
    // Pairs are left out, and the total of all GPUs would only repeat the rates of the sockets.
    if (check.part.kind == Part::gpu || check.part.kind == Part::socket || check.part.kind == Part::uplink)
      store_gpu_rates(check, deciding.gpu_rates);
  }
  for (const results::RunMetrics* run : runs) deciding.runs.push_back(run->facts.node.run);
  return deciding;
}

}  // namespace linksurvey::diagnose
