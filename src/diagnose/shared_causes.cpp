// Parts that several GPUs share: uplinks, the link between the sockets, and whatever lowers a total.

#include <fmt/format.h>

#include <algorithm>

#include "experiments.hpp"
#include "linksurvey/results/link_path.hpp"
#include "rate_causes.hpp"

namespace linksurvey::diagnose {
namespace {

using check::Check;
using check::Part;
using check::Quantity;
using check::Source;

/// Returns the GPUs behind each uplink that has several cards. The uplinks come from the topology, at every
/// level of switches, and from the measurements in pairs. The largest sets come first, and a set may be
/// listed more than once.
std::vector<GpuList> gpus_by_shared_uplink(const Troubles& troubles) {
  const results::RunMetrics& run = troubles.hardware();
  std::map<std::string_view, GpuList> below_hop;
  for (const Hop& hop : run.facts.hops) {
    if (hop.depth > 0) below_hop[hop.lower_pci].push_back(hop.gpu);
  }
  std::vector<GpuList> sets = results::uplink_groups(run);
  for (const auto& [hop, gpus] : below_hop) sets.push_back(gpus);
  for (const SharingGroup& group : run.sharing) sets.push_back(group.gpus);
  // Drop the sets that are only one card, which several ranks may share.
  std::erase_if(sets, [&](const GpuList& gpus) {
    return run.facts.gpus[gpus.front()].pci == run.facts.gpus[gpus.back()].pci;
  });
  std::ranges::stable_sort(sets, std::greater(), &GpuList::size);
  return sets;
}

/// Reports `uplink-slow` on `rows`, for the GPUs behind one uplink. It also takes the low totals that they
/// are part of.
void report_slow_uplink(Troubles& troubles, Rows rows, const GpuList& gpus) {
  const results::RunMetrics& run = troubles.hardware();
  put_worst_first(rows);
  const Check& lead = *rows.front();
  Finding& finding = troubles.report(FindingCode::uplink_slow, rows, gpus);
  finding.hop = common_hop(run, gpus);
  // A low total may be that of only some of these GPUs, such as one pair of four.
  const bool is_about_all = !is_total(lead) || lead.part.gpus == gpus;
  if (lead.part.kind == Part::gpu)
    finding.seen = fmt::format("on {}, {}", check::gpu_list_text(lead.part.gpus), finding.seen);
  finding.seen = fmt::format(
      "{} behind {} are slow{}: {}", is_about_all ? "all GPUs" : check::gpu_list_text(lead.part.gpus),
      finding.hop ? "the uplink of switch " + finding.hop->lower_pci : "one hidden uplink",
      is_total(lead) ? " together" : "", finding.seen);
  if (is_near_copy(lead)) add_experiments(troubles, lead.part.gpus.front(), finding);
  take_totals_of(troubles, gpus);
}

/// Returns the highest share of a healthy rate that these GPUs reach, in a copy alone from near memory. It is
/// NaN if fewer than two have a rate, or if any that has one is not slow.
double best_share_if_all_are_slow(const Troubles& troubles, const GpuList& gpus, Direction direction) {
  Rows copies;
  for (const GpuPosition gpu : gpus) {
    if (const Check* copy = gpu_rate_check(troubles, gpu, {.direction = direction})) copies.push_back(copy);
  }
  if (copies.size() < 2 || !std::ranges::all_of(copies, is_under_normal_rate)) return unknown_quantity;
  return share_of_normal(std::ranges::max(copies, {}, share_of_normal));
}

/// Reports the uplink of these GPUs if it limits even one GPU alone. That takes three things in one
/// direction: a copy does not pass, every measured GPU is slow, and together they move no more than one does
/// alone.
void find_uplink_slow_alone(Troubles& troubles, const GpuList& gpus) {
  for (const Direction direction : copy_directions) {
    const Rows open = troubles.find([&](const Check& check) {
      return check.quantity == Quantity::rate && check.metric == near_copy(direction) &&
             is_about_any_of(check, gpus) && may_be_fault_of_this_node(check);
    });
    if (open.empty()) continue;
    const double best_share = best_share_if_all_are_slow(troubles, gpus, direction);
    const bool are_all_slow = !std::isnan(best_share);
    if (!are_all_slow || move_more_together(*open.front()->run, gpus, direction)) continue;
    // Take the GPUs' own rates over the link. Those well under `best_share` stay open, because such a GPU has
    // a fault of its own too.
    Rows rows = troubles.take([&](const Check& check) {
      return check.quantity == Quantity::rate && check.part.kind == Part::gpu && crosses_link(check) &&
             is_about_any_of(check, gpus) && accounts_for(best_share, check);
    });
    if (!rows.empty()) report_slow_uplink(troubles, std::move(rows), gpus);
  }
}

/// What one GPU's copies say about the link between the sockets.
enum class SocketLink : std::uint8_t { unknown, slow, sound };

/// Judges the link between the sockets by one GPU's copies, each as a share of its healthy rate:
/// - It is `slow` if, in either direction, the far share is under 96% of the near share. An example is 70%
///   from far memory and 100% from near memory.
/// - Otherwise it is `sound` if a far share is between 96% and 110%.
/// - Otherwise it is `unknown`.
SocketLink socket_link_seen_by(const Troubles& troubles, GpuPosition gpu) {
  // Where near and far are swapped, its far tests never crossed the link between the sockets.
  const Check* near_over_far = troubles.row(gpu, Quantity::near_over_far);
  if (near_over_far != nullptr && near_over_far->is_low()) return SocketLink::unknown;
  constexpr double highest_normal_share = 1.1;
  bool has_normal_far_rate = false;
  for (const Direction direction : copy_directions) {
    const double far_share =
        share_of_normal(gpu_rate_check(troubles, gpu, {.placement = Placement::far, .direction = direction}));
    // A near copy that is faster than normal, or has no rate, counts as normal.
    const double near_share =
        std::fmin(1, share_of_normal(gpu_rate_check(troubles, gpu, {.direction = direction})));
    if (std::isnan(far_share)) continue;
    if (far_share < lowest_normal_share * near_share) return SocketLink::slow;
    if (far_share > lowest_normal_share && far_share < highest_normal_share) has_normal_far_rate = true;
  }
  // A GPU that is equally slow from all memory proves nothing about that link.
  return has_normal_far_rate ? SocketLink::sound : SocketLink::unknown;
}

/// Reports `far-slow`. It adds the first GPU's latencies from near and far memory, if both were measured.
void report_slow_socket_link(Troubles& troubles, Rows rows, GpuList gpus) {
  Finding& finding = report_worst(troubles, FindingCode::far_slow, std::move(rows), std::move(gpus));
  finding.limited_by = Bottleneck::socket_link;
  const GpuPosition gpu = finding.gpus.front();
  const Check* near = gpu_rate_check(troubles, gpu, {TestKind::latency});
  const Check* far = gpu_rate_check(troubles, gpu, {.test = TestKind::latency, .placement = Placement::far});
  if (near == nullptr || far == nullptr) return;
  finding.seen +=
      fmt::format(". The latency of GPU {} is {:.0f} ns to near memory, and {:.0f} ns to far memory", gpu,
                  1e9 * latency_seconds_of(near->value), 1e9 * latency_seconds_of(far->value));
  const bool has_peers = far->class_median > 0;
  if (!has_peers) return;
  const bool is_normal = share_of_normal(far) > lowest_normal_share;
  finding.seen +=
      fmt::format(". Similar nodes take {:.0f} ns to far memory, so the fault {} the latency",
                  1e9 * latency_seconds_of(far->normal), is_normal ? "does not affect" : "also affects");
}

/// Makes one finding of `rows`, which are low totals or low host-memory rates. `lead` is one of them, and
/// decides the code:
/// - Host memory, a limit from the criteria, or a test that depends on the host gives `outlier` or
///   `below-criteria`.
/// - A total from far memory gives `far-slow`, which also takes all other open far totals.
/// - Several GPUs on one uplink give `uplink-slow`, a whole socket `socket-slow`, and any others `outlier`.
///   These three also take every open total that includes one of the blamed GPUs.
void report_slow_total(Troubles& troubles, const Check& lead, const Rows& rows) {
  const results::RunMetrics& run = troubles.hardware();
  const GpuList gpus = check::gpus_of(lead);
  // A total points at one shared part only if its limit is not from the criteria, which may ask more than the
  // design gives, and if the host's processors do not limit its test.
  const bool points_at_shared_part =
      is_total(lead) && lead.ordinary_limit().source != Source::criteria && !depends_on_host(lead);
  if (!points_at_shared_part) {
    Finding& finding = report_worst(troubles, outlier_or_below_criteria(lead), rows, gpus);
    finding.suspected = lead.part.kind == Part::memory ? troubles.advice_text(slow_or_busy_memory)
                                                       : "the uplink or the memory that these GPUs share";
    return;
  }
  const GpuList uplink = uplink_group_of(run, gpus.front());
  const bool are_several_on_one_uplink = gpus.size() > 1 && std::ranges::includes(uplink, gpus);
  if (is_far(lead)) {
    Rows far = troubles.take([](const Check& check) { return is_total(check) && is_far(check); });
    far.insert(far.end(), rows.begin(), rows.end());
    report_slow_socket_link(troubles, far, gpus_of(far));
  } else if (are_several_on_one_uplink) {
    report_slow_uplink(troubles, rows, uplink);
  } else if (gpus.size() > 1 && lead.part.kind == Part::socket) {
    report_worst(troubles, FindingCode::socket_slow, rows, gpus);
    take_totals_of(troubles, gpus);
  } else {
    // No single part fits, as for a pair of GPUs on two uplinks.
    report_worst(troubles, FindingCode::outlier, rows, gpus).suspected =
        "the uplink or the memory that these GPUs share";
    take_totals_of(troubles, gpus);
  }
}

}  // namespace

void find_slow_uplinks(Troubles& troubles) {
  for (const GpuList& gpus : gpus_by_shared_uplink(troubles)) find_uplink_slow_alone(troubles, gpus);
}

void find_slow_socket_link(Troubles& troubles) {
  const results::RunMetrics& run = troubles.hardware();
  const auto is_far_rate = [](const Check& check) {
    return check.quantity == Quantity::rate && is_far(check);
  };
  GpuList showing_slow_link;  // Each also has a far rate that is still open
  GpuList maybe_affected;     // All GPUs that do not show the link to be sound
  for (const GpuRecord& gpu : run.facts.gpus) {
    const SocketLink seen = socket_link_seen_by(troubles, gpu.gpu);
    const auto is_its_own = [&](const Check& check) {
      return is_far_rate(check) && is_own_link_rate(check, gpu.gpu) && may_be_fault_of_this_node(check);
    };
    if (seen == SocketLink::slow && !troubles.find(is_its_own).empty()) showing_slow_link.push_back(gpu.gpu);
    if (seen != SocketLink::sound) maybe_affected.push_back(gpu.gpu);
  }
  if (showing_slow_link.empty()) return;
  const GpuList on_socket =
      check::gpus_of_socket(run.facts, run.facts.gpus[showing_slow_link.front()].socket);
  // A slow link would slow many GPUs. So `maybe_affected` must be more than half as long as one socket's list
  // of GPUs: three GPUs, if a socket has four. They may be on any socket, because all use this link.
  const bool are_enough_gpus = 2 * maybe_affected.size() > on_socket.size();
  if (!are_enough_gpus) return;
  report_slow_socket_link(troubles, troubles.take(is_far_rate), std::move(maybe_affected));
}

void find_remaining_low_rates(Troubles& troubles) {
  const auto is_left = [](const Check& check) {
    return check::is_measured(check.quantity) && may_be_fault_of_this_node(check);
  };
  // Each pass makes one finding, on the near rates or the far rates of one part.
  for (Rows open = troubles.find(is_left); !open.empty(); open = troubles.find(is_left)) {
    put_worst_first(open);
    // Two GPUs are too few to exhaust a socket, so a slow pair points at its uplink and is tried first.
    const auto pair =
        std::ranges::find(open, Part::pair, [](const Check* check) { return check->part.kind; });
    const Check& lead = pair == open.end() ? *open.front() : **pair;
    const Rows rows = troubles.take([&](const Check& check) {
      return is_left(check) && check.part == lead.part && is_far(check) == is_far(lead);
    });
    report_slow_total(troubles, lead, rows);
  }
}

}  // namespace linksurvey::diagnose
