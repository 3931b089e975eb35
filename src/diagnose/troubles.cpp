#include "troubles.hpp"

#include <algorithm>
#include <set>

#include "advice.hpp"
#include "wording.hpp"

namespace linksurvey::diagnose {

using check::Check;
using check::Quantity;

namespace {

/// Whether two checks have the same status and test, on the same kind of part. Examples are the upload and
/// the download of one GPU, or the same test on two GPUs.
bool are_of_one_kind(const Check& first, const Check& second) {
  return first.unwaived_status == second.unwaived_status && first.quantity == second.quantity &&
         first.part.kind == second.part.kind &&
         all_metrics()[first.metric].test == all_metrics()[second.metric].test;
}

double share_of_limit(const Check& check) { return check.value / check.ordinary_limit().value; }

}  // namespace

Troubles::Troubles(const check::NodeTable& table, const check::Waiver* waiver)
    : table_(table), mounting_(table.hardware == nullptr ? Mounting::card : mounting_of(*table.hardware)) {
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
  // A binary search works, because the rows point into one table and keep its order.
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
  Finding finding{.code = code,
                  .severity = lead.unwaived_status,
                  .gpus = std::move(gpus),
                  .seen = describe(lead, table_),
                  .suspected = advice_text(entry.suspected),
                  .next_step = advice_text(entry.next_step),
                  .reference = limit.source};
  if (check::is_measured(lead.quantity)) finding.metric = all_metrics()[lead.metric];
  const bool has_bandwidth =
      lead.quantity == Quantity::rate && !check::is_latency(lead) && !std::isnan(lead.value);
  if (has_bandwidth) {
    finding.measured = lead.value;
    // The expected rate is the limit's reference, such as the level of the class. For a built-in floor it is
    // the floor itself, because that reference is a peak that no copy reaches.
    const bool is_built_in_floor = limit.value == lead.floor;
    finding.expected = is_built_in_floor ? limit.value : limit.reference;
  }
  reported_.push_back({.finding = std::move(finding), .lead = &lead, .worst = &lead});
  add_to_last(rows);  // This finds the worst row, which need not be the first.
  return reported_.back().finding;
}

void Troubles::add_to_last(const Rows& rows) {
  Reported& last = reported_.back();
  for (const Check* check : rows) {
    if (check->unwaived_status > last.worst->unwaived_status) last.worst = check;
  }
  last.finding.severity = last.worst->unwaived_status;
}

RowTest has_result_for(Quantity quantity) {
  return [quantity](const Check& check) {
    return check.quantity == quantity && check.doubt != check::Doubt::no_result;
  };
}

const GpuRecord& record_of(const Check& check) { return check.run->facts.gpus[check.part.gpus.front()]; }

GpuList gpus_of(const Rows& rows) {
  std::set<GpuPosition> gpus;
  for (const Check* check : rows) {
    for (const GpuPosition gpu : check::gpus_of(*check)) gpus.insert(gpu);
  }
  return {gpus.begin(), gpus.end()};
}

void put_worst_first(Rows& rows) {
  // Sort by status with the worst first, and then by quantity and metric. Simpler metrics have lower numbers.
  std::ranges::stable_sort(rows, {}, [](const Check* check) {
    return std::tuple(-static_cast<int>(check->unwaived_status), check->quantity, check->metric);
  });
  // A later row of the same kind takes the front only if it is clearly further under its limit. For example,
  // an upload at 80% of its limit gives way to a download at 70% of its own, but not to one at 75%.
  constexpr double clearly_further = 0.9;
  for (const Check*& other : rows) {
    const Check& first = *rows.front();
    if (are_of_one_kind(*other, first) && share_of_limit(*other) < clearly_further * share_of_limit(first))
      std::swap(rows.front(), other);
  }
}

}  // namespace linksurvey::diagnose
