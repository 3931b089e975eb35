#include "troubles.hpp"

#include <algorithm>
#include <set>

#include "catalog.hpp"
#include "wording.hpp"

namespace linksurvey::diagnose {

using check::Check;
using check::Quantity;

Troubles::Troubles(const check::NodeTable& table, const check::Waiver* waiver) : table_(table) {
  for (const Check& check : table.checks) {
    const bool is_open =
        waiver == nullptr ? check.status != Status::pass : check.is_waived() && check.waiver == waiver;
    if (is_open) open_.push_back(&check);
  }
}

Rows Troubles::find(const RowTest& wanted) const {
  Rows found;
  std::ranges::copy_if(open_, std::back_inserter(found), [&](const Check* check) { return wanted(*check); });
  return found;
}

Rows Troubles::take(const RowTest& wanted) {
  Rows taken = find(wanted);
  std::erase_if(open_, [&](const Check* check) { return std::ranges::binary_search(taken, check); });
  return taken;
}

const Check* Troubles::row(const check::Part& part, MetricId metric) const {
  const auto found = std::ranges::find_if(table_.checks, [&](const Check& check) {
    return check.quantity == Quantity::rate && check.metric == metric && check.part == part &&
           !std::isnan(check.value);
  });
  return found == table_.checks.end() ? nullptr : &*found;
}

const Check* Troubles::row(GpuPosition gpu, Quantity quantity) const {
  const auto found = std::ranges::find_if(
      table_.checks, [&](const Check& check) { return check.quantity == quantity && check.part.has(gpu); });
  return found == table_.checks.end() ? nullptr : &*found;
}

Finding& Troubles::report(FindingCode code, const Rows& rows, GpuList gpus) {
  const Check& lead = *rows.front();
  const check::Limit& limit = lead.ordinary_limit();
  const CatalogEntry& entry = catalog_entry(code);
  Finding finding{code,
                  lead.unwaived_status,
                  std::move(gpus),
                  describe(lead, table_),
                  std::string(entry.suspected),
                  std::string(entry.next_step)};
  finding.reference = limit.source;
  if (check::is_measured(lead.quantity)) finding.figure = all_metrics()[lead.metric];
  if (lead.quantity == Quantity::rate && !check::is_latency(lead) && !std::isnan(lead.value)) {
    finding.measured = lead.value;
    finding.expected = limit.value == lead.floor ? limit.value : limit.reference;
  }
  reported_.push_back({std::move(finding), &lead, &lead});
  add_to_last(rows);
  return reported_.back().finding;
}

void Troubles::add_to_last(const Rows& rows) {
  Reported& last = reported_.back();
  for (const Check* check : rows) {
    if (check->unwaived_status > last.worst->unwaived_status) last.worst = check;
  }
  last.finding.severity = last.worst->unwaived_status;
}

GpuList gpus_of(const Rows& rows) {
  std::set<GpuPosition> gpus;
  for (const Check* check : rows) {
    for (const GpuPosition gpu : check::gpus_of(*check)) gpus.insert(gpu);
  }
  return {gpus.begin(), gpus.end()};
}

void put_worst_first(Rows& rows) {
  // Metrics are numbered with the simplest first. A later one wins only if it is clearly further down.
  constexpr double clearly_further = 0.9;
  const auto share = [](const Check* check) { return check->value / check->ordinary_limit().value; };
  std::ranges::stable_sort(rows, {}, [](const Check* check) {
    return std::tuple(-static_cast<int>(check->unwaived_status), check->quantity, check->metric);
  });
  const auto test_of = [](const Check* check) { return all_metrics()[check->metric].test; };
  for (auto other = rows.begin(); other != rows.end(); ++other) {
    const Check* first = rows.front();
    if ((*other)->unwaived_status == first->unwaived_status && (*other)->quantity == first->quantity &&
        (*other)->part.kind == first->part.kind && test_of(*other) == test_of(first) &&
        share(*other) < clearly_further * share(first))
      std::iter_swap(rows.begin(), other);
  }
}

}  // namespace linksurvey::diagnose
