// Causes that the links report themselves.

#include <fmt/format.h>

#include <algorithm>

#include "causes.hpp"
#include "rates.hpp"
#include "wording.hpp"

namespace linksurvey::diagnose {
namespace {

using check::Check;
using check::Quantity;
using check::Source;

/// Takes the open rows that pass `wanted` and are about the same hop as the first of them.
Rows take_rows_of_one_hop(Troubles& troubles, const RowTest& wanted) {
  const Rows open = troubles.find(wanted);
  if (open.empty()) return {};
  const Hop* first = hop_behind(*open.front());
  Rows rows = troubles.take([&](const Check& check) {
    if (!wanted(check)) return false;
    const Hop* hop = hop_behind(check);
    if (hop == nullptr || first == nullptr) return check.part == open.front()->part;
    return hop->lower_pci == first->lower_pci;
  });
  put_worst_first(rows);
  return rows;
}

void advise_on_link(const Check& lead, const Hop& hop, Finding& finding) {
  const std::string declare =
      fmt::format("if that is the design, declare link = \"{}\" in the criteria", lead.value_text);
  const bool upper_end_is_known = hop.upper_supported.known();
  const bool runs_as_its_ends_allow =
      upper_end_is_known && hop.loaded == weaker_link(hop.lower_supported, hop.upper_supported);
  if (lead.unwaived_status == Status::incomplete) {
    finding.suspected =
        "a link that trained slowly, or a board that caps it by design, which only root can see here";
    finding.next_step = "survey the node as root; or, " + declare;
  } else if (runs_as_its_ends_allow) {
    finding.suspected = "a slot or switch that supports no more, by design or by a firmware setting";
    finding.next_step = lead.unwaived_status == Status::fail ? "check the BIOS; " + declare : declare;
  } else if (lead.unwaived_status == Status::warn) {
    finding.suspected = "something unseen holds it there, such as a slot that a hypervisor hides";
    finding.next_step = declare;
  } else if (hop.loaded.width < finding.hop->expected.width) {
    finding.suspected = "a badly seated card, riser or cable, or the slot's lane setting";
  }
}

void add_copy_rate(const Troubles& troubles, Finding& finding) {
  const Check* copy = troubles.row({check::Part::gpu, {finding.gpus.front()}}, near_copy(Direction::h2d));
  if (copy == nullptr) return;
  finding.figure = all_metrics()[copy->metric];
  finding.measured = copy->value;
  const double usual = usual_bytes_per_second(finding.hop->expected);
  const bool by_peers = copy->ordinary_limit().source == Source::peers && copy->is_low();
  finding.expected = by_peers ? copy->ordinary_limit().reference : usual;
  finding.seen +=
      fmt::format("; copy h2d is {}, where {} {}", rate_words(copy->value),
                  by_peers ? "its peers reach" : "that link would give", rate_words(finding.expected));
}

/// A link at half of its rate accounts for half of a rate. What is further down has a second cause.
void take_rates_behind(Troubles& troubles, const Check& link, const GpuList& gpus) {
  const double link_share = link.value / link.ordinary_limit().reference;
  troubles.add_to_last(troubles.take([&](const Check& check) {
    if (check.quantity != Quantity::rate || !crosses_link(check) || !overlaps(check, gpus)) return false;
    // The floor and the siblings are those of the link as it runs, so it cannot explain a rate under them.
    const Source source = check.ordinary_limit().source;
    return source != Source::floor && source != Source::siblings && accounts_for(link_share, check);
  }));
}

void find_slow_links(Troubles& troubles) {
  const auto is_link = [](const Check& check) { return check::is_link_state(check.quantity); };
  for (Rows rows; !(rows = take_rows_of_one_hop(troubles, is_link)).empty();) {
    const Check& lead = *rows.front();
    const Hop& hop = *hop_behind(lead);
    const GpuList gpus = gpus_of(rows);
    const bool fails = lead.unwaived_status == Status::fail;
    Finding& finding =
        troubles.report(fails ? FindingCode::link_degraded : FindingCode::link_limited, rows, gpus);
    finding.hop = {hop.lower_pci, hop.upper_pci, hop.loaded, parse_link(lead.limit_text)};
    advise_on_link(lead, hop, finding);
    if (fails) add_copy_rate(troubles, finding);
    const Check* path = troubles.row(gpus.front(), Quantity::link);
    finding.class_wide = fails && path != nullptr && path->class_median < lead.fail.value;
    if (lead.quantity != Quantity::slot) take_rates_behind(troubles, lead, gpus);
  }
}

void find_link_errors(Troubles& troubles) {
  const auto is_count = [](const Check& check) { return check::is_link_counter(check.quantity); };
  for (Rows rows; !(rows = take_rows_of_one_hop(troubles, is_count)).empty();) {
    Finding& finding = troubles.report(FindingCode::link_errors, rows, gpus_of(rows));
    for (const Check* other : std::span(rows).subspan(1))
      finding.seen += "; " + describe(*other, troubles.table());
    if (const Hop* hop = hop_behind(*rows.front()))
      finding.hop = {hop->lower_pci, hop->upper_pci, hop->loaded};
  }
}

}  // namespace

void find_link_faults(Troubles& troubles) {
  find_slow_links(troubles);
  find_link_errors(troubles);
}

}  // namespace linksurvey::diagnose
