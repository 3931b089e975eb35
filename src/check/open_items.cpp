#include "open_items.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "finding_specs.hpp"
#include "linksurvey/support/statistics.hpp"
#include "shortfall.hpp"

namespace linksurvey::check {
namespace {

/// What even a steady rate may differ by between two runs.
constexpr double least_noise = 0.015;
/// The deepest recorded dip of several rounds left 78%. No two dips put one rate under this.
constexpr double deepest_long_dip = 0.65;

bool is_gap(const Finding& finding) { return finding.severity == Severity::incomplete; }

bool concern_same_gpu(const Finding& first, const Finding& second) {
  if (first.gpus.empty() || second.gpus.empty()) return first.gpus.empty() && second.gpus.empty();
  return std::ranges::find_first_of(first.pci, second.pci) != first.pci.end();
}

bool is_same_trouble(const Finding& first, const Finding& second) {
  return first.code == second.code && concern_same_gpu(first, second) &&
         (!first.hop || !second.hop || first.hop->lower_pci == second.hop->lower_pci);
}

/// Unsteady samples pull down other medians in each run.
bool is_unsteadiness(const Finding& finding) { return spec_of(finding.code).evidence == Evidence::samples; }

bool is_as_low(double rate, const Shortfall& shortfall) {
  return rate < shortfall.clears_at - shortfall.margin;
}

/// From the failing rates of `run` that are clean in `other`.
double dip_share(const RuleContext& run, const RuleContext& other) {
  std::vector<double> shares;
  for (const Finding& finding : run.findings()) {
    if (finding.severity != Severity::fail) continue;
    const Item item{finding, &run.run};
    for (const Shortfall& shortfall : finding.shortfalls) {
      if (rate_in(other, item, shortfall) >= shortfall.clears_at)
        shares.push_back(shortfall.measured / shortfall.expected);
    }
  }
  return median(std::move(shares));
}

/// What another run says of an item's shortfalls.
struct SecondLook {
  std::size_t clean = 0;
  std::size_t low = 0;
  std::size_t excused = 0;  ///< Of the low ones
  bool too_deep_for_dips = false;

  SecondLook(const RuleContext& run, const Item& item, Dips dips) {
    for (const Shortfall& shortfall : item.finding.shortfalls) {
      const double rate = rate_in(run, item, shortfall);
      const double noise =
          std::max(least_noise, deviations_of_health * spec_of(all_metrics()[shortfall.metric].test).scatter);
      if (rate >= shortfall.clears_at) ++clean;
      if (std::max(rate, shortfall.measured) < deepest_long_dip * shortfall.expected)
        too_deep_for_dips = true;
      if (!is_as_low(rate, shortfall)) continue;
      ++low;
      // A fault takes as much each time, and under a dip it lies deeper than the dip does.
      const double as_deep = (1 - noise) * shortfall.expected;
      if (std::abs(rate / shortfall.measured - 1) >= noise &&
          (shortfall.measured > dips.own * as_deep || rate > dips.other * as_deep))
        ++excused;
    }
  }

  /// A fault hits the same rates each time. Two long dips may overlap in a few.
  bool confirms() const { return too_deep_for_dips || (low >= clean && 2 * excused < low); }
  bool refutes() const { return !confirms() && (clean > low || excused > 0); }
};

/// Returns whether there is anything to keep on record.
bool turn_into_dip(Item& item) {
  Finding& finding = item.finding;
  if (finding.severity != Severity::fail) return false;
  finding.seen += ", and normal in another run of the job";
  finding.code = FindingCode::dip;
  finding.severity = Severity::info;
  finding.suspected.clear();
  finding.next_step = spec_of(FindingCode::dip).next_step;
  finding.shortfalls.clear();
  item.by_rates = false;
  return true;
}

/// A run before it in the same job counts as a repeat too. Returns whether the item stands.
bool weigh_against_earlier_runs(Item& item, std::span<const RuleContext> earlier, Dips dips) {
  Finding& finding = item.finding;
  bool was_clean = false;
  bool is_refuted = false;
  for (const RuleContext& run : earlier) {
    if (is_other_machine(run.run, *item.run)) continue;
    if (is_gap(finding) && std::ranges::none_of(run.findings(), is_gap) &&
        run.run.facts.node.ending == Ending::finished &&
        asks_for_all_of(run.run.facts.node, item.run->facts.node))
      return false;
    if (!spec_of(finding.code).may_be_noise || finding.severity == Severity::info) continue;
    // Where a dip hides a fault that the earlier run has named, that name stays.
    if (item.by_rates &&
        rate_in(run, item, finding.shortfalls.front()) >= finding.shortfalls.front().clears_at)
      std::erase_if(finding.shortfalls,
                    [&](const Shortfall& one) { return is_as_low(rate_in(run, item, one), one); });
    const SecondLook look(run, item, dips);
    const bool had_it = std::ranges::any_of(
        run.findings(), [&](const Finding& other) { return is_same_trouble(finding, other); });
    if (look.confirms() || (had_it && (!item.by_rates || is_unsteadiness(finding)))) {
      finding.confirmed = true;
      return true;
    }
    if (look.refutes()) is_refuted = true;
    was_clean =
        was_clean || (item.by_rates ? look.clean == finding.shortfalls.size() : could_show(run, item));
  }
  if (!was_clean) {
    finding.confirmed = finding.confirmed && !is_refuted;
    return true;
  }
  // Rates that agree may be a fault that has just begun, so they take a third run.
  return (finding.severity == Severity::fail && std::exchange(finding.confirmed, false)) ||
         turn_into_dip(item);
}

/// Whether a newer finding now carries this shortfall. It keeps the stricter bound.
bool hand_over(const Finding& old, const Shortfall& shortfall, bool confirms, std::vector<Item>& fresh) {
  for (Item& item : fresh) {
    Finding& finding = item.finding;
    if (!finding.waiver.empty() && concern_same_gpu(old, finding)) return true;
    for (Shortfall& same : finding.shortfalls) {
      if (finding.severity < old.severity || same.metric != shortfall.metric || same.gpus != shortfall.gpus ||
          same.numa != shortfall.numa)
        continue;
      if (finding.severity == old.severity) same.clears_at = std::max(same.clears_at, shortfall.clears_at);
      finding.confirmed = finding.confirmed || (confirms && old.severity == Severity::fail);
      return true;
    }
  }
  const auto twin = std::ranges::find_if(fresh, [&](const Item& item) {
    return item.by_rates && item.finding.confirmed && item.finding.severity == old.severity &&
           item.finding.gpus == old.gpus && is_same_trouble(old, item.finding);
  });
  if (twin != fresh.end()) twin->finding.shortfalls.push_back(shortfall);
  return twin != fresh.end();
}

bool retest_rates(Item& item, const RuleContext& run, std::vector<Item>& fresh, bool may_close, Dips dips) {
  Finding& finding = item.finding;
  const SecondLook look(run, item, dips);
  const bool same_job = run.run.job == item.run->job;
  const bool all_clean = look.clean == finding.shortfalls.size();
  const Shortfall first = finding.shortfalls.front();
  std::erase_if(finding.shortfalls, [&](const Shortfall& shortfall) {
    const double rate = rate_in(run, item, shortfall);
    return rate >= shortfall.clears_at
               ? may_close
               : rate < shortfall.clears_at && hand_over(finding, shortfall, look.confirms(), fresh);
  });
  if (finding.shortfalls.empty()) return same_job && all_clean && turn_into_dip(item);
  finding.confirmed = look.confirms() || (finding.confirmed && !(same_job && may_close && look.refutes()));
  if (const Shortfall& left = finding.shortfalls.front();
      left.metric != first.metric || left.gpus != first.gpus) {
    finding.seen = left.words();
    finding.figure = all_metrics()[left.metric];
    finding.measured = left.measured;
    finding.expected = left.expected;
    finding.reference = left.reference;
  }
  return true;
}

bool retest_fact(Item& item, const RuleContext& run, std::vector<Item>& fresh, bool may_close) {
  const Finding& old = item.finding;
  const bool same_job = run.run.job == item.run->job;
  const auto twin =
      std::ranges::find_if(fresh, [&](const Item& other) { return is_same_trouble(old, other.finding); });
  if (twin == fresh.end()) return !may_close || !could_show(run, item) || (same_job && turn_into_dip(item));
  if (same_job && twin->finding.severity < old.severity) {
    fresh.erase(twin);
    item.finding.confirmed = true;
    return true;
  }
  twin->finding.confirmed = twin->finding.confirmed || old.severity == Severity::fail;
  const bool seen_alike = twin->finding.figure == old.figure && twin->finding.severity >= old.severity &&
                          soaks_as_hard(run.run.facts.node, item.run->facts.node);
  return !seen_alike && !(could_show(run, item) && (same_job || may_close));
}

Finding as_unconfirmed(Finding finding) {
  finding.code = FindingCode::unconfirmed;
  finding.severity = Severity::incomplete;
  finding.suspected = "a passing disturbance, or else " + finding.suspected;
  finding.next_step = spec_of(FindingCode::unconfirmed).next_step;
  return finding;
}

}  // namespace

bool OpenItems::retest(Item& item, const RuleContext& run, std::vector<Item>& fresh, Dips dips) const {
  if (item.finding.code == FindingCode::dip || is_other_machine(*item.run, run.run)) return true;
  const bool same_job = run.run.job == item.run->job;
  const bool is_later = same_job || !results::is_order_in_doubt(jobs_[item.run->job], jobs_[run.run.job]);
  // Whatever gaps that run has stand in its place.
  if (is_gap(item.finding)) return !is_later || !asks_for_all_of(run.run.facts.node, item.run->facts.node);
  const bool may_close =
      same_job ? spec_of(item.finding.code).may_be_noise && item.finding.waiver.empty() : is_later;
  const auto is_twin = [&](const Item& other) { return is_same_trouble(item.finding, other.finding); };
  const bool is_unsteady_again =
      same_job && is_unsteadiness(item.finding) && std::ranges::any_of(fresh, is_twin);
  return item.by_rates && !is_unsteady_again
             ? retest_rates(item, run, fresh, may_close, same_job ? dips : Dips())
             : retest_fact(item, run, fresh, may_close);
}

void OpenItems::take_job(std::span<const RuleContext> runs) {
  std::erase_if(items_, [](const Item& item) { return item.finding.severity < Severity::incomplete; });
  for (std::size_t index = 0; index < runs.size(); ++index) {
    const RuleContext& run = runs[index];
    const double now = index > 0 ? dip_share(run, runs[index - 1]) : unknown_quantity;
    const double before = index > 0 ? dip_share(runs[index - 1], run) : unknown_quantity;
    std::vector<Item> fresh;
    for (const Finding& finding : run.findings()) {
      Item item{finding, &run.run, !finding.shortfalls.empty()};
      if (weigh_against_earlier_runs(item, runs.first(index), {now, before}))
        fresh.push_back(std::move(item));
    }
    std::vector<Item> open;
    for (Item& item : items_) {
      if (retest(item, run, fresh, {before, now})) open.push_back(std::move(item));
    }
    items_ = std::move(fresh);
    std::ranges::move(open, std::back_inserter(items_));
    last_run_ = &run.run;
  }
}

std::vector<Finding> OpenItems::findings(bool own) const {
  const std::string options = retest_options(items_);
  std::vector<Finding> findings;
  for (const Item& item : items_) {
    const bool is_earlier = item.run->job != last_run_->job;
    if (own && is_earlier) continue;
    Finding& finding = findings.emplace_back(
        item.finding.severity == Severity::fail && !item.finding.confirmed ? as_unconfirmed(item.finding)
                                                                           : item.finding);
    if (finding.severity < Severity::incomplete) continue;
    finding.retest = options;
    const std::string& job = jobs_[item.run->job].id;
    if (is_other_machine(*item.run, *last_run_)) {
      finding.seen += fmt::format(" (in job {}, on another machine of this name)", job);
      finding.next_step =
          "give each machine a name of its own; if this one was replaced, check without its old results";
    } else if (is_earlier) {
      const bool in_doubt = results::is_order_in_doubt(jobs_[item.run->job], jobs_[last_run_->job]);
      finding.seen += fmt::format(" (in job {}; {})", job,
                                  in_doubt ? "job ids and this node's clock disagree on which job is later"
                                           : "no later run has shown it gone");
      finding.next_step += "; what closes it is linksurvey run " + finding.retest;
    }
  }
  return findings;
}

}  // namespace linksurvey::check
