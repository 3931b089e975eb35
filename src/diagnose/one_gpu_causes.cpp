// Faults of one GPU that show only in its rates.

#include <fmt/format.h>

#include <algorithm>

#include "catalog.hpp"
#include "experiments.hpp"
#include "linksurvey/results/link_path.hpp"
#include "rate_causes.hpp"
#include "wording.hpp"

namespace linksurvey::diagnose {
namespace {

using check::Check;
using check::Quantity;
using check::Source;

constexpr Advice gpu_or_its_mounting{.for_card = "the card, its slot, or a firmware setting",
                                     .for_module = "the GPU module, its board, or a firmware setting"};

bool is_under_floor(const Check* check) { return check->value < check->floor; }

/// Names the GPU's own link as the hop at fault, if the run could read that link.
void name_own_hop(const Troubles& troubles, GpuPosition gpu, Finding& finding) {
  const results::RunMetrics& run = troubles.hardware();
  const std::vector<const Hop*> hops = results::link_path(run, gpu).hops;
  // The path has only the hops that were read. The GPU's own link is the one at depth 0.
  if (hops.empty() || hops.front()->depth != 0) return;
  const Hop& own = *hops.front();
  finding.hop = HopAtFault{.lower_pci = own.lower_pci, .upper_pci = own.upper_pci, .trained = own.loaded};
}

/// Returns what a GPU and its NIC moved together over their root port, in the direction of the GPU's low rate
/// `lead` and in the same job. It is NaN if that was not measured, or if `lead` has no single direction.
double rate_with_nic(const Troubles& troubles, const Check& lead) {
  const MetricKey beside_nic{
      .test = TestKind::beside, .direction = key_of(lead).direction, .variant = Variant::nic};
  for (const Check& check : troubles.table().checks) {
    const bool is_total_with_nic = check.quantity == Quantity::rate &&
                                   check.part.kind == check::Part::uplink && key_of(check) == beside_nic &&
                                   check.part.gpus == lead.part.gpus;
    if (is_total_with_nic && check.has_usable_value() && check.run->job == lead.run->job) return check.value;
  }
  return unknown_quantity;
}

/// Adds to the suspects each uplink that serves only the GPU of `lead`, because the GPU's rates cannot tell
/// such an uplink from the GPU's own link. `finding.hop` is then cleared, because no single hop is to blame.
///
/// A NIC can tell them apart. The uplink to the root port is sound if the GPU and its NIC moved clearly more
/// over it than the GPU does alone, and reached the limit that the GPU misses.
void name_private_uplinks(const Troubles& troubles, const Check& lead, Finding& finding) {
  const results::RunMetrics& run = troubles.hardware();
  const GpuPosition gpu = lead.part.gpus.front();
  // A finding without a hop does not suspect the GPU's link, or the run could not read that link.
  if (!finding.hop) return;
  const double with_nic = rate_with_nic(troubles, lead);
  const bool uplink_carried_more =
      with_nic >= lead.ordinary_limit().value && lead.value < lowest_normal_share * with_nic;
  // The test beside the NIC is a plain copy from near memory, and says nothing about other tests.
  const bool nic_clears_root_port = is_near_copy(lead) && uplink_carried_more;
  for (const Hop* hop : results::link_path(run, gpu).hops) {
    // The run lists a hop once for each GPU below it.
    const bool is_shared = std::ranges::count(run.facts.hops, hop->lower_pci, &Hop::lower_pci) > 1;
    if (hop->depth == 0 || is_shared) continue;
    if (nic_clears_root_port && hop->upper_pci == run.facts.gpus[gpu].root_port) {
      finding.seen += fmt::format(
          ". The uplink is ruled out: it carried {} in total for this GPU and the NIC on the same switch",
          rate_words(with_nic));
      continue;
    }
    finding.suspected += fmt::format(". A fault in {} would look the same", hop_words(*hop, run));
    finding.hop.reset();
  }
}

/// Takes the open rates and ratios that a GPU's unsteadiness explains, which include the totals that it is
/// part of. Returns them with the worst first. `lowest_share` is the share of a healthy rate that its copies
/// fell to.
Rows take_rates_of_unsteady_gpu(Troubles& troubles, GpuPosition gpu, double lowest_share) {
  Rows rates = troubles.take([&](const Check& check) {
    if (!check::is_measured(check.quantity) || !check.part.has(gpu)) return false;
    // Every rate over the link is taken. One inside the GPU stays open if it is well under `lowest_share`,
    // because it then has a cause of its own.
    return crosses_link(check) || accounts_for(lowest_share, check);
  });
  put_worst_first(rates);
  return rates;
}

bool keeps_retraining(const GpuRecord& gpu) {
  return static_cast<double>(gpu.health.recoveries) > check::thresholds.recoveries_of_steady_link;
}

/// Narrows the suspects for an unsteady GPU to its link, its clocks or other traffic, where the evidence
/// allows.
void explain_unsteadiness(const Troubles& troubles, const Rows& unsteady, const GpuRecord& gpu,
                          Finding& finding) {
  const bool is_only_inside_gpu =
      std::ranges::none_of(unsteady, [](const Check* check) { return crosses_link(*check); });
  // A counter is negative if it could not be read.
  const bool were_counters_read = gpu.health.recoveries >= 0 && gpu.replays_before >= 0;
  const bool is_link_known_clean = were_counters_read && gpu.replays_after == gpu.replays_before;
  if (keeps_retraining(gpu)) {
    finding.seen += fmt::format(". Its link retrained {} times", gpu.health.recoveries);
    finding.suspected = "a link that keeps retraining";
    name_own_hop(troubles, gpu.gpu, finding);
  } else if (is_only_inside_gpu) {
    finding.suspected = "the GPU's clocks, held down by power or heat";
  } else if (is_link_known_clean) {
    finding.seen += ". Its link had no replays, and did not keep retraining";
    finding.suspected = "other traffic on the host";
  }
}

/// Returns the share of a healthy rate that an unsteady GPU fell to. That is the lowest of its steadiness
/// values and of its copies' shares. For example, a steadiness of 0.7 and a copy at 60% give 0.6.
double lowest_share_of(const Rows& unsteady, const Rows& slow_copies) {
  double lowest = 1;
  for (const Check* steadiness : unsteady) lowest = std::fmin(lowest, steadiness->value);
  for (const Check* copy : slow_copies) lowest = std::fmin(lowest, share_of_normal(copy));
  return lowest;
}

/// Whether the check is on a rate that a GPU of another socket may have measured at the same time as `gpu`.
/// To save time, some tests run "alone" on one GPU of each socket at once. Only those that depend on the host
/// count here: pipelines, pageable copies and `beside`.
bool may_have_run_at_same_time(const Check& check, const GpuRecord& gpu) {
  if (check.quantity != Quantity::rate || check.part.kind != check::Part::gpu) return false;
  const bool runs_on_each_socket = spec_of(key_of(check).test).at_once == AtOnce::other_sockets;
  return runs_on_each_socket && depends_on_host(check) && record_of(check).socket != gpu.socket;
}

/// Chooses the code for a GPU whose worst rate over its link is `lead`:
/// - A copy alone from near memory is `slow-link` if it is under the link's floor, or if the limit that it
///   missed is built in, such as the warning under the usual rate.
/// - A duplex rate under the link's floor is `duplex-collapse`.
/// - Any other rate is `outlier` or `below-criteria`.
FindingCode code_for_slow_link(const Check& lead) {
  // `Source::floor` stands for every built-in limit, and not only for the link's floor.
  const bool missed_built_in_limit = lead.ordinary_limit().source == Source::floor;
  if (is_near_copy(lead) && (is_under_floor(&lead) || missed_built_in_limit)) return FindingCode::slow_link;
  if (key_of(lead).test == TestKind::duplex && is_under_floor(&lead)) return FindingCode::duplex_collapse;
  return outlier_or_below_criteria(lead);
}

/// Says so if the GPU's path was read and has trained as it should. The code `slow-link` could otherwise be
/// taken to mean that it has not.
void note_link_state(const Troubles& troubles, GpuPosition gpu, Finding& finding) {
  std::string link;
  for (const Check& check : troubles.table().checks) {
    if (!check::is_link_state(check.quantity) || !check.part.has(gpu)) continue;
    if (check.unwaived_status != Status::pass) return;
    if (check.quantity == Quantity::link) link = check.value_text;
  }
  if (!link.empty())
    finding.seen += fmt::format(
        ". Its link has the right speed and width, {}, but the rate is too low for such a link", link);
}

}  // namespace

void find_unsteady_gpu(Troubles& troubles, const GpuRecord& gpu) {
  Rows unsteady = troubles.take(
      [&](const Check& check) { return check.quantity == Quantity::steadiness && check.part.has(gpu.gpu); });
  std::ranges::stable_sort(unsteady, {}, &Check::value);  // The least steady comes first.
  const Rows slow_copies = unexplained_near_copies(troubles, gpu.gpu);
  if (unsteady.empty() && slow_copies.empty()) return;
  // The link's counters are taken from the run that showed the trouble.
  const Check& first = unsteady.empty() ? *slow_copies.front() : *unsteady.front();
  const GpuRecord& record = first.run->facts.gpus[gpu.gpu];
  // A link that is down most of the time gives samples that are all slow, and so look steady. Slow copies
  // therefore count as unsteady if the link keeps retraining.
  if (unsteady.empty() && !keeps_retraining(record)) return;

  Rows rows = unsteady;
  // The finding also takes the GPU's low rates, unless its only evidence is a steadiness that just warns.
  const bool steadiness_fails = !unsteady.empty() && unsteady.front()->is_low();
  if (keeps_retraining(record) || steadiness_fails) {
    const Rows rates = take_rates_of_unsteady_gpu(troubles, gpu.gpu, lowest_share_of(unsteady, slow_copies));
    rows.insert(rows.end(), rates.begin(), rates.end());
  }
  Finding& finding = troubles.report(FindingCode::unstable, rows, {gpu.gpu});
  explain_unsteadiness(troubles, unsteady, record, finding);
}

void find_swapped_locality(Troubles& troubles, const GpuRecord& gpu) {
  const Rows rows = troubles.take([&](const Check& check) {
    return check.quantity == Quantity::near_over_far && check.part.has(gpu.gpu);
  });
  if (rows.empty()) return;
  Finding& finding = troubles.report(FindingCode::locality_wrong, rows, {gpu.gpu});
  // The memory that is called far is really near, so its rate should meet the limit for near memory. If it
  // does not, the GPU has a second fault.
  bool is_slow_from_far_too = false;
  for (const Direction direction : {Direction::d2h, Direction::h2d}) {
    const Check* near = gpu_rate_check(troubles, gpu.gpu, {.direction = direction});
    const Check* far =
        gpu_rate_check(troubles, gpu.gpu, {.placement = Placement::far, .direction = direction});
    if (near == nullptr || far == nullptr) continue;
    if (far->value < near->fail.value) is_slow_from_far_too = true;
    // The upload comes last, so the finding quotes it if both directions have rates.
    finding.metric = key_of(*near);
    finding.measured = near->value;
    finding.expected = far->value;
  }
  // The finding also explains every total of the node, and the rates that other GPUs measured at the same
  // time. This GPU's traffic crossed both sockets, and competed with theirs.
  troubles.add_to_last(troubles.take([&](const Check& check) {
    if (is_total(check) || may_have_run_at_same_time(check, gpu)) return true;
    return !is_slow_from_far_too && is_own_link_rate(check, gpu.gpu);
  }));
}

void find_no_overlap(Troubles& troubles, const GpuRecord& gpu) {
  const Rows rows = troubles.take([&](const Check& check) {
    return check.quantity == Quantity::overlap_gain && check.part.has(gpu.gpu);
  });
  if (rows.empty()) return;
  Finding& finding = troubles.report(FindingCode::no_overlap, rows, {gpu.gpu});
  // The finding gives the staged pipeline's rate, and the rate that a perfect overlap would give. The check
  // on the gain has that pipeline as its metric, and the overlapped rate over the serial one as its value.
  const Check& gain = *rows.front();
  if (const Check* staged = gpu_rate_check(troubles, gpu.gpu, key_of(gain))) {
    finding.measured = staged->value;
    const double serial_rate = staged->value / gain.value;
    finding.expected = serial_rate * gain.run->gpus[gpu.gpu].possible_overlap_gain;
  }
  if (gpu.displays > 0) {
    finding.suspected = "the attached display, a known cause";
    finding.next_step = "move the display to another GPU, and run again";
  }
  troubles.add_to_last(troubles.take([&](const Check& check) {
    return check.quantity == Quantity::rate && check.part.has(gpu.gpu) &&
           key_of(check).test == TestKind::pipeline;
  }));
}

void find_gpu_slow_over_link(Troubles& troubles, const GpuRecord& gpu) {
  const auto is_its_own = [&](const Check& check) { return is_own_link_rate(check, gpu.gpu); };
  Rows rows = troubles.find(is_its_own);
  // Rates that only warn because the class used to be faster are left for `class-slow`, unless the GPU has
  // another low rate.
  if (std::ranges::none_of(rows, [](const Check* check) { return may_be_fault_of_this_node(*check); }))
    return;
  troubles.take(is_its_own);
  put_worst_first(rows);
  const Check& lead = *rows.front();

  Finding& finding = troubles.report(code_for_slow_link(lead), rows, {gpu.gpu});
  if (depends_on_host(lead)) {
    finding.suspected = "the host's processors, memory or power settings, or other work on the node";
  } else {
    if (key_of(lead).test == TestKind::soak) finding.suspected = "heat, or a link that retrains under load";
    // The catalog names no suspect for `outlier` and `below-criteria`.
    if (finding.suspected.empty()) finding.suspected = troubles.advice_text(gpu_or_its_mounting);
    name_own_hop(troubles, gpu.gpu, finding);
  }
  if (finding.code == FindingCode::slow_link) note_link_state(troubles, gpu.gpu, finding);
  if (is_near_copy(lead)) add_experiments(troubles, gpu.gpu, finding);
  name_private_uplinks(troubles, lead, finding);
  take_totals_of(troubles, {gpu.gpu});
}

void find_slow_gpu_memory(Troubles& troubles, const GpuRecord& gpu) {
  const auto is_its_own = [&](const Check& check) {
    return check.quantity == Quantity::rate && check.part.has(gpu.gpu) && !crosses_link(check) &&
           may_be_fault_of_this_node(check);
  };
  Rows rows = troubles.take(is_its_own);
  if (rows.empty()) return;
  put_worst_first(rows);
  const bool under_floor = std::ranges::any_of(rows, is_under_floor);
  Finding& finding =
      troubles.report(under_floor ? FindingCode::device_copy_slow : outlier_or_below_criteria(*rows.front()),
                      rows, {gpu.gpu});
  // The suspects are the same under any of the codes.
  finding.suspected = troubles.advice_text(catalog_entry(FindingCode::device_copy_slow).suspected);
  const std::string& throttled = rows.front()->run->facts.gpus[gpu.gpu].throttle_reasons;
  if (!throttled.empty()) finding.seen += ". Its clocks were held down by " + throttled;
}

}  // namespace linksurvey::diagnose
