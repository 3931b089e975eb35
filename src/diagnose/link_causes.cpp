// Causes that the links report themselves.

#include <fmt/format.h>

#include <algorithm>

#include "catalog.hpp"
#include "causes.hpp"
#include "linksurvey/results/link_path.hpp"
#include "rates.hpp"
#include "wording.hpp"

namespace linksurvey::diagnose {
namespace {

using check::Check;
using check::Quantity;
using check::Source;

/// Takes the first open row for which `wanted` is true, which must exist, and all other such rows on the same
/// hop. Returns them with the worst first.
Rows take_rows_of_one_hop(Troubles& troubles, const RowTest& wanted) {
  const Rows open = troubles.find(wanted);
  const Hop* first = hop_behind(*open.front());
  Rows rows = troubles.take([&](const Check& check) {
    if (!wanted(check)) return false;
    const Hop* hop = hop_behind(check);
    // Without a PCIe hop, as on a C2C link, the rows of one part belong together.
    if (hop == nullptr || first == nullptr) return check.part == open.front()->part;
    return hop->lower_pci == first->lower_pci;
  });
  put_worst_first(rows);
  return rows;
}

constexpr Advice badly_seated{.for_card = "a badly seated card, riser or cable, or the slot's lane setting",
                              .for_module = "a faulty lane on the GPU module, its board or a cable"};

/// Returns the line that the criteria would need in order to accept this slow hop. That is usually one such
/// as `link = "gen4x16"`, which excuses only one slow hop. It is `hops = [...]` with every hop of the path if
/// the criteria already use `hops`, or if `lead` is a check on one hop and another is at least as slow.
std::string declaration_of(const Troubles& troubles, const Check& lead, const Hop& hop) {
  const check::ClassCriteria* criteria = troubles.table().criteria;
  bool needs_hops = criteria != nullptr && !criteria->hops.values.empty();
  std::vector<PcieLink> links;
  for (const Hop* other : results::link_path(*lead.run, hop.gpu).hops) {
    // `links` is indexed by depth. Pad it with unknown links for the hops that the path lacks, which are
    // those that were not read or were reported wrongly.
    links.resize(std::max(0, other->depth));
    links.push_back(other->loaded);
    const bool is_another_slow_hop = other != &hop && !results::carries_less(hop.loaded, other->loaded);
    if (is_another_slow_hop && lead.quantity == Quantity::hop_link) needs_hops = true;
  }
  if (needs_hops) return "hops = " + check::hops_toml(links);
  return fmt::format("link = \"{}\"", lead.value_text);
}

/// Replaces the catalog's advice on a slow hop, where more is known about why it is slow. `lead` is the worst
/// check on that hop, and `finding.hop` must be set.
void advise_on_link(const Troubles& troubles, const Check& lead, const Hop& hop, Finding& finding) {
  const std::string declare =
      fmt::format("if that is the design, declare {} in the criteria", declaration_of(troubles, lead, hop));
  const bool port_is_known =
      hop.upper_supported.known() && !check::is_in_guest(lead.run->facts, record_of(lead));
  const bool runs_as_both_ends_support =
      port_is_known && hop.loaded == weaker_link(hop.lower_supported, hop.upper_supported);
  const bool has_lost_lanes = hop.loaded.width < finding.hop->expected.width;
  if (lead.unwaived_status == Status::incomplete) {
    // A hop is incomplete only if the run could not see whether the board caps its speed.
    finding.suspected =
        "a link that trained slowly, or a board that caps it by design. On this kernel only root can tell "
        "which";
    finding.next_step = "survey the node as root; or, " + declare;
  } else if (runs_as_both_ends_support) {
    finding.suspected = "a slot or switch that supports no more, by design or by a firmware setting";
    finding.next_step = lead.unwaived_status == Status::fail ? "check the BIOS; " + declare : declare;
  } else if (lead.unwaived_status == Status::warn) {
    // Of the checks on a GPU's links, only `slot` can warn. That it is the worst one here usually means that
    // a guest cannot see the real port.
    finding.suspected = "a link that trained slowly, or a slower slot that the hypervisor hides";
    finding.next_step = "ask whoever runs the host which link it should have; " + declare;
  } else if (has_lost_lanes) {
    finding.suspected = troubles.advice_text(badly_seated);
  }
}

/// Returns the slowest link that the GPU's path would have after a repair, with this hop at `expected` and
/// every other hop at what its ends support.
PcieLink link_after_repair(const results::RunMetrics& run, const Hop& hop, PcieLink expected) {
  PcieLink slowest = expected;
  // In a guest, cap the generation at the highest that any processor has, because its real port is hidden.
  const auto host_generation = static_cast<int>(check::thresholds.highest_host_generation);
  if (check::is_in_guest(run.facts, run.facts.gpus[hop.gpu]))
    slowest.generation = std::min(slowest.generation, host_generation);
  for (const Hop* other : results::link_path(run, hop.gpu).hops) {
    if (other == &hop) continue;
    // A port that a hypervisor invents may claim less than its link runs at. The running link then counts.
    const PcieLink ends = weaker_link(other->lower_supported, other->upper_supported);
    const PcieLink at_best = results::carries_less(ends, other->loaded) ? other->loaded : ends;
    if (results::carries_less(at_best, slowest)) slowest = at_best;
  }
  return slowest;
}

/// Says in the finding what its slow hop costs: the upload rate of its first GPU, and the rate that it should
/// have. If a repair would not make the path faster, it says that instead. Otherwise it adds nothing if the
/// upload has no rate.
void add_copy_rate(const Troubles& troubles, const Check& lead, const Hop& hop, Finding& finding) {
  const PcieLink repaired = link_after_repair(*lead.run, hop, finding.hop->expected);
  if (!results::carries_less(hop.loaded, repaired)) {
    finding.seen += "; copies to the host do not show it, because the rest of the path is no faster";
    return;
  }
  const Check* copy = troubles.row({check::Part::gpu, {finding.gpus.front()}}, near_copy(Direction::h2d));
  if (copy == nullptr) return;
  finding.metric = all_metrics()[copy->metric];
  finding.measured = copy->value;
  // Compare with the healthy rate if the copy fails against that. Otherwise use what the repaired path
  // usually gives.
  const bool misses_normal_rate = copy->is_low() && copy->normal > copy->fail.value;
  finding.expected = misses_normal_rate ? copy->normal : usual_bytes_per_second(repaired);
  std::string reference = link_name(repaired) + " usually gives";
  if (misses_normal_rate)
    reference = copy->fail.source == Source::peers ? "similar nodes reach" : "a healthy GPU reaches";
  finding.seen += fmt::format("; copy h2d is {}, where {} {}", rate_words(copy->value), reference,
                              rate_words(finding.expected));
}

/// Lets the finding that was reported last explain the low rates that cross its slow hop. `link` is the check
/// on that hop. A link at half speed explains rates at half of their usual value. A rate well under that has
/// a second cause, and stays open.
void take_rates_behind(Troubles& troubles, const Check& link, const Hop& hop, const GpuList& gpus) {
  const PcieLink repaired = link_after_repair(*link.run, hop, link.wanted_link);
  const double link_share = std::min(1.0, link.value / link_bytes_per_second(repaired));
  troubles.add_to_last(troubles.take([&](const Check& check) {
    if (check.quantity != Quantity::rate || !crosses_link(check) || !is_about_any_of(check, gpus))
      return false;
    // Built-in limits and those from siblings are worked out for the link as it runs. So the slow link cannot
    // explain a rate that is under them.
    const Source source = check.ordinary_limit().source;
    const bool limit_allows_for_slow_link = source == Source::floor || source == Source::siblings;
    return !limit_allows_for_slow_link && accounts_for(link_share, check);
  }));
}

/// Makes one finding for each NIC or drive whose own link runs slower than both of its ends support.
void find_slow_neighbours(Troubles& troubles) {
  const auto is_neighbour = [](const Check& check) { return check.quantity == Quantity::neighbour_link; };
  for (const Check* link : troubles.take(is_neighbour)) {
    const Neighbour& device = check::neighbour_of(*link);
    Finding& finding = troubles.report(FindingCode::neighbour_link, {link}, link->part.gpus);
    finding.hop = HopAtFault{.lower_pci = device.pci, .trained = device.link, .expected = link->wanted_link};
  }
}

/// Makes one finding for each hop that runs slower than it should, from all checks that point at that hop. It
/// is `link-degraded` if the worst of them fails, and otherwise `link-limited`. The finding also takes the
/// low rates that the hop explains.
void find_slow_hops(Troubles& troubles) {
  const auto is_link = [](const Check& check) { return check::is_link_state(check.quantity); };
  while (!troubles.find(is_link).empty()) {
    const Rows rows = take_rows_of_one_hop(troubles, is_link);
    const Check& lead = *rows.front();
    const Hop& hop = *hop_behind(lead);
    const GpuList gpus = gpus_of(rows);
    const bool fails = lead.unwaived_status == Status::fail;
    Finding& finding =
        troubles.report(fails ? FindingCode::link_degraded : FindingCode::link_limited, rows, gpus);
    finding.hop = HopAtFault{.lower_pci = hop.lower_pci,
                             .upper_pci = hop.upper_pci,
                             .trained = hop.loaded,
                             .expected = lead.wanted_link};
    advise_on_link(troubles, lead, hop, finding);
    if (fails) add_copy_rate(troubles, lead, hop, finding);
    // Only the check on a GPU's whole path knows the median link of the class.
    const Check* path = troubles.row(gpus.front(), Quantity::link);
    const bool is_class_slow_too = path != nullptr && path->class_median < lead.fail.value;
    finding.class_wide = fails && is_class_slow_too;
    // If `slot` leads, the link is only slower than the GPU supports. That is no reason for a rate to be
    // under its limits, so such rates stay open.
    if (lead.quantity != Quantity::slot) take_rates_behind(troubles, lead, hop, gpus);
  }
}

/// Makes one finding for each hop that counted too many errors, and lists all of its counters that did.
void find_link_errors(Troubles& troubles) {
  const auto is_count = [](const Check& check) { return check::is_link_counter(check.quantity); };
  while (!troubles.find(is_count).empty()) {
    const Rows rows = take_rows_of_one_hop(troubles, is_count);
    Finding& finding = troubles.report(FindingCode::link_errors, rows, gpus_of(rows));
    for (const Check* other : std::span(rows).subspan(1))
      finding.seen += "; " + describe(*other, troubles.table());
    if (const Hop* hop = hop_behind(*rows.front()))
      finding.hop =
          HopAtFault{.lower_pci = hop->lower_pci, .upper_pci = hop->upper_pci, .trained = hop->loaded};
  }
}

}  // namespace

void find_link_faults(Troubles& troubles) {
  // Neighbours come first, because `find_slow_hops` would take their checks for those of a GPU's path.
  find_slow_neighbours(troubles);
  find_slow_hops(troubles);
  find_link_errors(troubles);
}

}  // namespace linksurvey::diagnose
