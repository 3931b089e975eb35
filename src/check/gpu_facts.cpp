// Facts on whether the GPUs were there, worked, and reported good health.

#include <algorithm>

#include "facts.hpp"
#include "linksurvey/model/imported.hpp"
#include "linksurvey/support/text.hpp"

namespace linksurvey::check {
namespace {

using results::RunMetrics;

/// The driver routinely lowers clocks to cap power and heat. The hardware steps in only if that is not
/// enough.
constexpr auto hardware_slowdowns =
    std::to_array<std::string_view>({"hw-slowdown", "hw-thermal", "power-brake"});

/// The values of nvmlDeviceGpuRecoveryAction_t that ask for a reset or a reboot. The others only ask to stop
/// the traffic between GPUs, or to recover the NVLink domain.
constexpr std::array failing_recovery_actions{1, 2, 4, 6, 7};

Limit at_least(std::size_t cards, Source source) {
  const auto count = static_cast<double>(cards);
  return {.value = count, .reference = count, .source = source};
}

/// Returns how many cards the node should have. The criteria decide if they give a number. Otherwise it is
/// the higher of two counts: the usual number among its peers in the same partition, and the most that this
/// node has had. A node's first run has no limit if it has no peers.
Limit wanted_cards(const Context& context, const RunMetrics& run) {
  if (context.criteria != nullptr && context.criteria->gpus > 0)
    return at_least(context.criteria->gpus, Source::criteria);
  const std::size_t present = results::card_addresses(run).size();
  const std::size_t most_it_had = context.history.most_cards();
  const auto in_partition = context.peers.cards_by_partition.find(run.facts.node.partition);
  const UsualCount usual =
      in_partition == context.peers.cards_by_partition.end() ? UsualCount{} : in_partition->second;

  // This run went into both counts, and a run must not set its own limit. So a count is used only if another
  // run went into it too. A count that is higher than this run's proves that.
  const bool has_peers = usual.nodes > 1 || usual.cards > present;
  const bool has_past = context.history.earlier_hardware() != nullptr || most_it_had > present;
  if (has_peers && usual.cards >= most_it_had) return at_least(usual.cards, Source::peers);
  return has_past ? at_least(most_it_had, Source::past) : Limit{};
}

/// Adds the check `gpus`, which fails if the run found fewer cards than the node should have. A run that did
/// not get to count them has no such check.
void add_gpu_count(const Context& context, const RunMetrics& run, std::vector<Check>& facts) {
  // A run that refused to start has counted the GPUs. Any other run that lists none was cut off before that.
  const bool has_counted_gpus = !run.gpus.empty() || run.facts.node.ending == Ending::refused;
  if (!has_counted_gpus) return;
  Check& count = facts.emplace_back(Check{.quantity = Quantity::gpu_count,
                                          .value = static_cast<double>(results::card_addresses(run).size()),
                                          .fail = wanted_cards(context, run),
                                          .run = &run});
  if (count.is_low()) count.status = Status::fail;
}

/// Adds the check on whether the run finished. An unfinished run is incomplete. But an imported log that
/// stops at wrong data or a CUDA error fails here, because it names no GPU that could fail in its place.
void add_ending(const RunMetrics& run, std::vector<Check>& facts) {
  const NodeRecord& node = run.facts.node;
  const bool stopped_at_fault =
      node.reason.starts_with(wrong_data_reason) || node.reason.starts_with(gpu_error_reason);
  facts.push_back(text_check(&run, {Part::node}, Quantity::finished, std::string(name_of(node.ending)),
                             /*wanted=*/std::string(name_of(Ending::finished)),
                             stopped_at_fault ? Status::fail : Status::incomplete));
}

/// The quantity and the status of the check on a GPU that ended its run in this state.
std::pair<Quantity, Status> meaning_of(GpuState state) {
  switch (state) {
    case GpuState::ready:
      return {Quantity::state, Status::pass};
    case GpuState::missing:
      return {Quantity::missing, Status::fail};
    case GpuState::timeout:
      return {Quantity::hang, Status::fail};
    case GpuState::error:
    case GpuState::died:
      return {Quantity::error, Status::fail};
    case GpuState::mig:
      return {Quantity::mig, Status::incomplete};
    case GpuState::hidden:
    case GpuState::unassigned:
      break;
  }
  return {Quantity::hidden, Status::incomplete};
}

/// Whether the GPU's soak has no result because of a fault, such as a hang. A stalled survey is no fault.
bool broke_down_in_soak(const RunMetrics& run, const GpuRecord& gpu) {
  return std::ranges::any_of(run.missing, [&](const Measurement& row) {
    // For a soak, this selects `timeout`, `gpu_error`, `data_corrupt` and `rank_died`.
    const bool is_fault = row.cause >= Cause::timeout && row.cause != Cause::stalled;
    return row.gpu == gpu.gpu && row.test == TestKind::soak && is_fault;
  });
}

/// Adds the check on whether the GPU was there and worked to the end of the run.
void add_state(const RunMetrics& run, const GpuRecord& gpu, std::vector<Check>& facts) {
  // An unfinished run gives no passing check, because the GPU might still have hung later in the plan.
  if (gpu.state == GpuState::ready && run.facts.node.ending != Ending::finished) return;
  const auto [quantity, status] = meaning_of(gpu.state);
  Check check = text_check(&run, {Part::gpu, {gpu.gpu}}, quantity, std::string(name_of(gpu.state)),
                           /*wanted=*/std::string(name_of(GpuState::ready)), /*otherwise=*/status);
  // If the GPU broke down in the soak, record that only a run with as hard a soak can clear this check.
  if (broke_down_in_soak(run, gpu)) check.soak = soak_of(run);
  facts.push_back(std::move(check));
}

/// Adds the check `wrong-data`, which fails if one of the GPU's tests delivered wrong data. A GPU that moved
/// nothing cannot pass it, and gets no check unless it fails.
void add_wrong_data(const RunMetrics& run, const GpuRecord& gpu, std::vector<Check>& facts) {
  const bool was_wrong = std::ranges::any_of(run.missing, [&](const Measurement& row) {
    return row.gpu == gpu.gpu && row.cause == Cause::data_corrupt;
  });
  if (!was_wrong && run.gpus[gpu.gpu].bytes_moved == 0) return;
  facts.push_back(text_check(&run, {Part::gpu, {gpu.gpu}}, Quantity::wrong_data, was_wrong ? "seen" : "none",
                             /*wanted=*/"none", /*otherwise=*/Status::fail));
}

bool has_xid_that_needs_reset(const GpuHealth& health) {
  const std::vector<std::string> xids = split(health.xids, ",");
  return std::ranges::any_of(failing_xids,
                             [&](int xid) { return std::ranges::count(xids, std::to_string(xid)) > 0; });
}

/// Returns 1 if the hardware slowed the GPU, and 0 if not. It returns -1 if the clocks could not be read.
std::int64_t count_slowdowns(const GpuRecord& gpu) {
  const std::vector<std::string> reasons = split(gpu.throttle_reasons, ",");
  if (std::ranges::find_first_of(reasons, hardware_slowdowns) != reasons.end()) return 1;
  return gpu.sm_clock_mhz >= 0 ? 0 : unknown_count;
}

/// Adds a check for each kind of health event that the driver reports. One event is enough to warn or fail.
void add_health(const RunMetrics& run, const GpuRecord& gpu, std::vector<Check>& facts) {
  // This adds a check that has the status `if_any` if the count is above 0. A count that the driver did not
  // give is negative, and gets no check.
  const auto add = [&](Quantity quantity, std::int64_t count, Status if_any, Soak soak_to_clear = {}) {
    if (count < 0) return;
    const double fail_above = if_any == Status::fail ? 0 : unknown_quantity;
    const double warn_above = if_any == Status::warn ? 0 : unknown_quantity;
    facts.push_back(count_check(run, {Part::gpu, {gpu.gpu}}, quantity, static_cast<double>(count), fail_above,
                                warn_above));
    facts.back().soak = soak_to_clear;
  };
  const GpuHealth& health = gpu.health;
  add(Quantity::ecc, health.ecc_uncorrected, Status::fail);
  add(Quantity::remap_pending, health.remap_pending, Status::fail);
  add(Quantity::remap_failed, health.remap_failed, Status::fail);
  add(Quantity::unrepairable_memory, health.unrepairable_memory, Status::fail);
  // The action is a code and not a count. Every code above 0 counts as one event, and -1 stays unknown.
  const bool needs_reset = std::ranges::count(failing_recovery_actions, health.recovery_action) > 0;
  add(Quantity::recovery_action, std::min<std::int64_t>(health.recovery_action, 1),
      needs_reset ? Status::fail : Status::warn);
  if (health.c2c_links_up >= 0)
    add(Quantity::c2c_links_down, health.c2c_links - health.c2c_links_up, Status::warn);

  // Xids and slowdowns may come only under a long load, so a run clears them only if its soak is at least as
  // long and as hot as this one's.
  add(Quantity::xid, health.xid_count, has_xid_that_needs_reset(health) ? Status::fail : Status::warn,
      soak_of(run));
  add(Quantity::slowdown, count_slowdowns(gpu), Status::warn, soak_of(run));
}

/// Adds the check `near-memory`, which leaves a GPU incomplete if the run could only guess which memory is
/// near it. There is no such check on a node with one socket, or for a GPU that moved nothing.
void add_near_memory(const RunMetrics& run, const GpuRecord& gpu, std::vector<Check>& facts) {
  if (run.facts.node.sockets <= 1 || run.gpus[gpu.gpu].bytes_moved == 0) return;
  facts.push_back(text_check(&run, {Part::gpu, {gpu.gpu}}, Quantity::near_memory,
                             is_near_memory_a_guess(run.facts, gpu) ? "a guess" : "known", /*wanted=*/"known",
                             /*otherwise=*/Status::incomplete));
}

}  // namespace

void add_gpu_facts(const Context& context, const RunMetrics& run, std::vector<Check>& facts) {
  add_ending(run, facts);
  add_gpu_count(context, run, facts);
  for (const GpuRecord& gpu : run.facts.gpus) {
    add_state(run, gpu, facts);
    add_wrong_data(run, gpu, facts);
    add_health(run, gpu, facts);
    add_near_memory(run, gpu, facts);
  }
}

}  // namespace linksurvey::check
