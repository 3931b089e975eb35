#include "waivers.hpp"

#include <algorithm>

#include "linksurvey/support/text.hpp"

namespace linksurvey::check {
namespace {

template <class Range, class Value>
bool contains(const Range& range, const Value& value) {
  return std::ranges::find(range, value) != range.end();
}

/// Returns the GPUs that another process used, or whose rates a setting distorted.
GpuList gpus_in_use(const results::RunMetrics& run) {
  GpuList gpus;
  for (const GpuRecord& gpu : run.facts.gpus) {
    if (gpu.was_disturbed()) gpus.push_back(gpu.gpu);
  }
  return gpus;
}

/// Whether the waiver's list of GPUs covers this check. A waiver without a list covers every check.
bool covers_gpus_of(const Waiver& waiver, const Check& check) {
  if (waiver.gpus.empty()) return true;
  // Any list covers the count of cards. A card that is off the bus has no position, so the list only says how
  // many may be missing.
  if (check.quantity == Quantity::gpu_count) return true;
  const auto is_listed = [&](GpuPosition gpu) { return contains(waiver.gpus, gpu); };
  // A disturbed rate is covered if every GPU that another process used is listed, whichever part was slowed.
  if (check.doubt == Doubt::gpu_in_use) return std::ranges::all_of(gpus_in_use(*check.run), is_listed);

  // One slow GPU lowers every total that it is part of, so one listed GPU is enough for a total. It is also
  // enough for a NIC or drive beside that GPU. For anything else, all of its GPUs must be listed.
  const bool is_rate_of_gpus = check.quantity == Quantity::rate && check.part.kind != Part::memory;
  if (is_rate_of_gpus || check.part.kind == Part::neighbour)
    return std::ranges::any_of(check.part.gpus, is_listed);
  const GpuList gpus = gpus_of(check);
  return !gpus.empty() && std::ranges::all_of(gpus, is_listed);
}

/// Whether the waiver names every Xid that the GPU of this check reported.
bool names_all_xids(const WaiverScope& scope, const Check& check) {
  const std::vector<std::string> seen =
      split(check.run->facts.gpus[check.part.gpus.front()].health.xids, ",");
  // A waiver that lists no numbers names every Xid.
  return scope.xids.empty() ||
         std::ranges::all_of(seen, [&](const std::string& xid) { return contains(scope.xids, xid); });
}

/// Whether the table shows `symptom`, which a waiver needs before it covers this low rate. For example, a
/// waiver of `unstable` covers a GPU's rate only if its `steadiness` does not pass, or its link keeps
/// retraining.
bool shows_symptom(Quantity symptom, const Check& rate, std::span<const Check> table) {
  return std::ranges::any_of(table, [&](const Check& other) {
    // For one GPU's rate, the symptom must be on that GPU. For a total, it may be on any GPU of the node.
    if (rate.part.kind == Part::gpu && !other.part.has(rate.part.gpus.front())) return false;
    if (other.quantity == symptom) return other.unwaived_status != Status::pass;
    // Many recoveries also count as unsteady. A link that retrains most of the time makes every sample slow,
    // so its `steadiness` may pass.
    return symptom == Quantity::steadiness && other.quantity == Quantity::recoveries &&
           other.value > thresholds.recoveries_of_steady_link;
  });
}

/// Whether the waiver is about this check. `waive` then decides whether it accepts the check's value.
bool names_check(const Waiver& waiver, const Check& check, std::span<const Check> table) {
  const WaiverScope& scope = waiver.scope;
  if (!covers_gpus_of(waiver, check)) return false;
  // A check whose value is missing or in doubt is named only by the reason for that, and not by its quantity.
  if (!check.has_usable_value()) return contains(scope.doubts, check.doubt);
  if (check.quantity == Quantity::rate)
    return scope.rates[check.metric] && (!scope.symptom || shows_symptom(*scope.symptom, check, table));
  if (!contains(scope.quantities, check.quantity)) return false;
  return check.quantity != Quantity::xid || names_all_xids(scope, check);
}

/// Records the waiver and its limit in the check. It also makes the check pass, if its value is within that
/// limit and the waiver has not expired. A limit of NaN accepts any value.
void offer_limit(const Waiver& waiver, Check& check, double limit, double reference = unknown_quantity) {
  check.waiver = &waiver;
  check.waived = {.value = limit, .reference = reference};
  const bool is_past_limit = is_ceiling(check.quantity) ? check.value > limit : check.value < limit;
  const bool has_expired = !waiver.ended.empty();
  if (is_past_limit || has_expired) return;
  check.waived.source = Source::waiver;
  check.status = Status::pass;
}

/// Makes the check pass whatever its value, unless the waiver has expired.
void accept_any_value(const Waiver& waiver, Check& check) { offer_limit(waiver, check, unknown_quantity); }

/// Lets a rate or ratio pass if it has lost no more than the waiver allows. For example, if the peers reach
/// 55 GB/s and `max_percent` is 30, it passes from 38.5 on.
void waive_measurement(const Waiver& waiver, Check& check) {
  // Another process takes turns on the GPU's cores, so a kernel's rate beside it says nothing at all.
  if (check.doubt == Doubt::gpu_in_use && spec_of(all_metrics()[check.metric].test).needs_gpu_cores) {
    accept_any_value(waiver, check);
    return;
  }
  const Limit& limit = check.ordinary_limit();
  const bool is_built_in_floor = limit.source == Source::floor;
  const bool is_floor_of_criteria =
      limit.value == limit.reference;  // Other limits lie under their reference.
  const bool is_floor = is_built_in_floor || is_floor_of_criteria;
  // The loss is counted from the healthy rate behind the limit. A floor has none, so it is counted from the
  // floor itself.
  double reference = is_floor ? limit.value : limit.reference;
  const double max_loss = is_floor ? waiver.max_loss_under_floor : waiver.max_loss;
  double least = reference * (1 - max_loss);
  // If a healthy part's rate is known and gives a stricter limit, that limit applies.
  if (check.normal * (1 - waiver.max_loss) > least) {
    reference = check.normal;
    least = reference * (1 - waiver.max_loss);
  }
  if (waiver.stops_at_floor) least = std::fmax(least, check.floor);
  offer_limit(waiver, check, least, reference);
}

/// Applies a waiver to a check that it names. The check passes if it is within the waiver's bound:
/// - A rate, a ratio or a link may have lost `max_loss`. For a link, `least_link` replaces that if it is
///   given.
/// - Missing cards, link errors and health events may number `max_count`.
/// - Any other trouble, such as a hang, may be on `max_count` parts of the node.
/// A result that is missing or was encrypted has no bound.
void waive(const Waiver& waiver, Check& check, std::span<const Check> table) {
  const auto max_count = static_cast<double>(waiver.max_count);
  const Limit& limit = check.ordinary_limit();
  if (check.doubt == Doubt::no_result || check.doubt == Doubt::confidential) {
    accept_any_value(waiver, check);
    return;
  }
  if (is_measured(check.quantity)) {
    waive_measurement(waiver, check);
  } else if (is_link_state(check.quantity)) {
    const double least = waiver.least_link.known() ? link_bytes_per_second(waiver.least_link)
                                                   : limit.reference * (1 - waiver.max_loss);
    offer_limit(waiver, check, least, limit.reference);
  } else if (check.quantity == Quantity::gpu_count) {
    offer_limit(waiver, check, limit.value - max_count, limit.value);
  } else if (is_link_counter(check.quantity) || is_health(check.quantity)) {
    offer_limit(waiver, check, waiver.max_count == no_max_count ? unknown_quantity : max_count);
  } else if (count_of_like_troubles(check, table) <= waiver.max_count) {
    accept_any_value(waiver, check);
  } else {
    check.waiver = &waiver;  // The check is not waived. This only lets its finding name the waiver.
  }
}

/// Lets the rates that cross a waived link pass, if the slow link explains them. Their limit shrinks as much
/// as the link did. For example, if the link runs at half speed, a limit of 50 GB/s becomes 25.
void scale_rates_to_link(const Check& link, std::vector<Check>& checks) {
  const double share = link.value / link.ordinary_limit().reference;
  for (Check& check : checks) {
    if (check.quantity != Quantity::rate || check.status == Status::pass || !check.has_usable_value())
      continue;
    const auto is_behind_link = [&](GpuPosition gpu) { return link.part.has(gpu); };
    const bool crosses_link = spec_of(all_metrics()[check.metric].test).crosses == Crosses::host_link &&
                              std::ranges::any_of(check.part.gpus, is_behind_link);
    if (!crosses_link) continue;
    // Limits from the floor and from the node's other GPUs already allow for the slow link.
    const Limit& limit = check.ordinary_limit();
    if (limit.source == Source::floor || limit.source == Source::siblings) continue;
    // Scale the limit for a failure. A rate that has none uses the limit for a warning. The result never goes
    // under the built-in floor.
    const double failing = check.fail.source == Source::none ? limit.value : check.fail.value;
    offer_limit(*link.waiver, check, std::fmax(share * failing, check.floor), share * limit.reference);
  }
}

/// Lets the checks pass that have no result because a GPU was lost, where that loss is waived. They are the
/// GPU's own rates and ratios, and the rates of all totals and of host memory.
void excuse_missing_results(const Check& waived_gpu, std::vector<Check>& checks) {
  for (Check& check : checks) {
    if (check.status != Status::pass && is_result_lost_with(check, waived_gpu.part.gpus.front()))
      accept_any_value(*waived_gpu.waiver, check);
  }
}

}  // namespace

void apply_waivers(const Criteria& criteria, const std::string& node, std::vector<Check>& checks) {
  const std::string name = lower_case(node);
  for (const Waiver& waiver : criteria.waivers) {
    if (!std::ranges::binary_search(waiver.nodes, name)) continue;
    for (Check& check : checks) {
      if (check.status != Status::pass && names_check(waiver, check, checks)) waive(waiver, check, checks);
    }
  }
  // A waived link or a waived GPU also excuses what follows from it.
  for (const Check& check : checks) {
    // A link that was not read has no speed by which to scale the rates.
    if (!check.is_waived() || check.doubt == Doubt::no_result) continue;
    if (check.quantity == Quantity::hop_link || check.quantity == Quantity::link)
      scale_rates_to_link(check, checks);
    if (puts_gpu_out_of_use(check.quantity)) excuse_missing_results(check, checks);
  }
}

}  // namespace linksurvey::check
