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

/// Every set of several cards behind one link, by the topology or by measurement. The largest come first.
std::vector<GpuList> uplinks(const Troubles& troubles) {
  const results::RunMetrics& run = troubles.hardware();
  std::map<std::string_view, GpuList> below_hop;
  for (const Hop& hop : run.facts.hops) {
    if (hop.depth > 0) below_hop[hop.lower_pci].push_back(hop.gpu);
  }
  std::vector<GpuList> sets = results::uplink_groups(run);
  for (const auto& [hop, gpus] : below_hop) sets.push_back(gpus);
  for (const SharingGroup& group : run.sharing) sets.push_back(group.gpus);
  std::erase_if(sets, [&](const GpuList& gpus) {
    return run.facts.gpus[gpus.front()].pci == run.facts.gpus[gpus.back()].pci;
  });
  std::ranges::stable_sort(sets, std::greater(), &GpuList::size);
  return sets;
}

void report_slow_uplink(Troubles& troubles, Rows rows, const GpuList& gpus) {
  const results::RunMetrics& run = troubles.hardware();
  put_worst_first(rows);
  const Check& lead = *rows.front();
  Finding& finding = troubles.report(FindingCode::uplink_slow, rows, gpus);
  finding.hop = common_hop(run, gpus);
  finding.seen = fmt::format("all GPUs behind {} are slow{}: {}",
                             finding.hop ? "the uplink of " + finding.hop->lower_pci : "one hidden uplink",
                             is_total(lead) ? " together" : "", finding.seen);
  if (is_near_copy(lead)) add_experiments(troubles, lead.part.gpus.front(), finding);
  take_totals_of(troubles, gpus);
}

void find_uplink_slow_alone(Troubles& troubles, const GpuList& gpus) {
  for (const Direction direction : copy_directions) {
    const Rows open = troubles.find([&](const Check& check) {
      return check.quantity == Quantity::rate && check.metric == near_copy(direction) &&
             overlaps(check, gpus) && points_at_a_part(check);
    });
    if (open.empty()) continue;
    double best_share = 0;
    int measured = 0;
    bool all_are_slow = true;
    for (const GpuPosition gpu : gpus) {
      const Check* copy = own_row(troubles, gpu, {.direction = direction});
      if (copy == nullptr) continue;
      ++measured;
      all_are_slow = all_are_slow && is_slow(copy);
      best_share = std::fmax(best_share, share_of(copy));
    }
    if (measured < 2 || !all_are_slow || gain_together(*open.front()->run, gpus, direction)) continue;
    // One that is far slower than the uplink allows has a fault of its own too.
    Rows rows = troubles.take([&](const Check& check) {
      return check.quantity == Quantity::rate && check.part.kind == Part::gpu && crosses_link(check) &&
             overlaps(check, gpus) && accounts_for(best_share, check);
    });
    if (!rows.empty()) report_slow_uplink(troubles, std::move(rows), gpus);
  }
}

/// Whether a GPU loses more from far memory than from near memory. Nothing where it cannot tell.
std::optional<bool> is_slower_from_far(const Troubles& troubles, GpuPosition gpu) {
  // Where near and far are swapped, its far tests never crossed that link.
  const Check* near_over_far = troubles.row(gpu, Quantity::near_over_far);
  if (near_over_far != nullptr && near_over_far->is_low()) return std::nullopt;
  std::optional<bool> slower;
  for (const Direction direction : copy_directions) {
    const double far =
        share_of(own_row(troubles, gpu, {.placement = Placement::far, .direction = direction}));
    const double near = std::fmin(1, share_of(own_row(troubles, gpu, {.direction = direction})));
    if (std::isnan(far)) continue;
    // A GPU that something else holds back says nothing for the link between the sockets.
    if (far < 0.96 * near) return true;
    if (far > 0.96 && far < 1.1) slower = false;
  }
  return slower;
}

void report_slow_socket_link(Troubles& troubles, Rows rows, GpuList gpus) {
  Finding& finding = report_worst(troubles, FindingCode::far_slow, std::move(rows), std::move(gpus));
  finding.limited_by = Bottleneck::socket_link;
  const GpuPosition gpu = finding.gpus.front();
  const Check* near = own_row(troubles, gpu, {TestKind::latency});
  const Check* far = own_row(troubles, gpu, {.test = TestKind::latency, .placement = Placement::far});
  if (near == nullptr || far == nullptr) return;
  finding.seen += fmt::format(". A read takes GPU {} {:.0f} ns from near memory, and {:.0f} ns from far", gpu,
                              1e9 * latency_seconds_of(near->value), 1e9 * latency_seconds_of(far->value));
}

void report_slow_total(Troubles& troubles, const Check& lead, const Rows& rows) {
  const results::RunMetrics& run = troubles.hardware();
  const GpuList gpus = check::gpus_of(lead);
  const bool by_the_hardware = is_total(lead) && lead.ordinary_limit().source != Source::criteria &&
                               spec_of(key_of(lead).test).repeatability != Repeatability::host_dependent;
  if (!by_the_hardware) {
    report_worst(troubles, general_code(lead), rows, gpus).suspected =
        lead.part.kind == Part::memory ? "missing or slow DIMMs, or other work on the node"
                                       : "the uplink or the memory that these GPUs share";
    return;
  }
  const GpuList uplink = uplink_group_of(run, gpus.front());
  if (is_far(lead)) {
    Rows far = troubles.take([](const Check& check) { return is_total(check) && is_far(check); });
    far.insert(far.end(), rows.begin(), rows.end());
    report_slow_socket_link(troubles, far, gpus_of(far));
  } else if (gpus.size() > 1 && std::ranges::includes(uplink, gpus)) {
    report_slow_uplink(troubles, rows, uplink);
  } else if (gpus.size() > 1 && lead.part.kind == Part::socket) {
    report_worst(troubles, FindingCode::socket_slow, rows, gpus);
    take_totals_of(troubles, gpus);
  } else {
    report_worst(troubles, FindingCode::outlier, rows, gpus).suspected =
        "the uplink or the memory that these GPUs share";
    take_totals_of(troubles, gpus);
  }
}

}  // namespace

void find_slow_uplinks(Troubles& troubles) {
  for (const GpuList& gpus : uplinks(troubles)) find_uplink_slow_alone(troubles, gpus);
}

void find_slow_socket_link(Troubles& troubles) {
  const results::RunMetrics& run = troubles.hardware();
  const auto is_far_rate = [](const Check& check) {
    return check.quantity == Quantity::rate && is_far(check);
  };
  GpuList slower;
  GpuList not_ruled_out;
  for (const GpuRecord& gpu : run.facts.gpus) {
    const std::optional<bool> is_slower = is_slower_from_far(troubles, gpu.gpu);
    const auto is_its_own = [&](const Check& check) {
      return is_far_rate(check) && is_own_link_rate(check, gpu.gpu) && points_at_a_part(check);
    };
    if (is_slower == true && !troubles.find(is_its_own).empty()) slower.push_back(gpu.gpu);
    if (is_slower != false) not_ruled_out.push_back(gpu.gpu);
  }
  if (slower.empty()) return;
  const GpuList on_socket = check::gpus_of_socket(run.facts, run.facts.gpus[slower.front()].socket);
  if (2 * not_ruled_out.size() <= on_socket.size()) return;
  report_slow_socket_link(troubles, troubles.take(is_far_rate), std::move(not_ruled_out));
}

void find_slow_totals(Troubles& troubles) {
  const auto is_left = [](const Check& check) {
    return check::is_measured(check.quantity) && points_at_a_part(check);
  };
  for (Rows open; !(open = troubles.find(is_left)).empty();) {
    put_worst_first(open);
    // Two GPUs are too few to exhaust a socket, so a slow pair points at its uplink and is tried first.
    const auto pair =
        std::ranges::find(open, Part::pair, [](const Check* check) { return check->part.kind; });
    const Check& lead = pair == open.end() ? *open.front() : **pair;
    report_slow_total(troubles, lead, troubles.take([&](const Check& check) {
      return is_left(check) && check.part == lead.part && is_far(check) == is_far(lead);
    }));
  }
}

}  // namespace linksurvey::diagnose
