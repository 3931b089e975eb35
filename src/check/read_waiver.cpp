#include "read_waiver.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "linksurvey/support/hostlist.hpp"
#include "linksurvey/support/text.hpp"

// People write a waiver with the code of the finding that they saw. This file translates that code into the
// checks behind it, so that nothing which decides a status needs to know of findings.

namespace linksurvey::check {
namespace {

/// The loss that a waiver accepts without `max_percent`. A part that has lost much more, such as half of its
/// rate, has a new fault.
constexpr double usual_max_loss = 0.35;
/// The same for a link. One step down in speed or width halves it, and the extra 1% allows for line
/// encodings.
constexpr double usual_max_link_loss = 0.51;
/// The link errors that a waiver accepts without `max_count`. It is about twenty times the count that fails a
/// standard run.
constexpr std::int64_t usual_max_errors = 10'000;

/// The words of `what` that name every check which is undecided for one reason.
constexpr auto doubt_words = std::to_array<std::pair<std::string_view, Doubt>>(
    {{"no-result", Doubt::no_result}, {"confidential", Doubt::confidential}});

struct WaivableCode {
  std::string_view name;
  WaiverScope default_scope;      ///< The checks that the waiver names if it has no key `what`
  std::vector<Quantity> choices;  ///< The quantities that the key `what` can name instead
  /// The loss that it accepts without `max_percent`. A code for a rate under its built-in floor accepts more
  /// than usual, because such a rate has already lost much.
  double max_loss = usual_max_loss;
};

/// Returns the metrics that cross the host link, and for whose key `wanted` returns true.
template <class Predicate>
MetricSet link_rates_where(Predicate wanted) {
  return metrics_where(
      [&](const MetricKey& key) { return spec_of(key.test).crosses == Crosses::host_link && wanted(key); });
}

/// Lists the codes that a waiver may have. An entry has the form {code, {quantities, rates}, choices for
/// `what`, loss that it accepts}, and may leave out the last of these. For example, `slow-link` names no
/// quantity but all rates over the link, takes no `what`, and accepts a loss of 50%.
std::vector<WaivableCode> waivable_codes() {
  using enum Quantity;
  const MetricSet all = MetricSet().set();
  const MetricSet device =
      metrics_where([](const MetricKey& key) { return key.test == TestKind::device_copy; });
  const MetricSet over_link = link_rates_where([](const MetricKey&) { return true; });
  const MetricSet host_memory = all & ~device & ~over_link;
  const MetricSet far = metrics_where([](const MetricKey& key) { return key.placement == Placement::far; });
  const MetricSet together = link_rates_where([](const MetricKey& key) { return key.scope != Scope::solo; });
  const MetricSet pipelines =
      link_rates_where([](const MetricKey& key) { return key.test == TestKind::pipeline; });
  const MetricSet both_ways = link_rates_where(
      [](const MetricKey& key) { return spec_of(key.test).directions == Directions::both_ways; });
  return {
      {"gpu-missing", {{gpu_count, missing}}},
      {"timeout", {{hang}}},
      {"gpu-error", {{error}}},
      {"data-corrupt", {{wrong_data}}},
      {"gpu-health",
       {{slowdown}},
       {slowdown, xid, ecc, remap_pending, remap_failed, unrepairable_memory, recovery_action,
        c2c_links_down}},
      {"disturbed", {.doubts = {Doubt::gpu_in_use, Doubt::busy_host}}},
      {"not-tested",
       {{mig}},
       {mig, hidden, reported, finished, criteria_class, near_memory, counters, fastest_rate}},
      {"link-degraded", {{hop_link, link, slot}}, {}, usual_max_link_loss},
      {"link-limited", {{slot}}, {}, usual_max_link_loss},
      {"locality-wrong",
       {.quantities = {near_over_far}, .rates = (over_link & ~far) | together, .symptom = near_over_far}},
      {"host-slow", {{near_over_far}, over_link | host_memory}, {}, 0.5},
      {"unstable", {.quantities = {steadiness}, .rates = over_link | device, .symptom = steadiness}},
      {"uplink-slow", {{}, over_link}},
      {"slow-link", {{}, over_link}, {}, 0.5},
      {"duplex-collapse", {{}, both_ways | pipelines}, {}, 0.75},
      {"no-overlap", {.quantities = {overlap_gain}, .rates = pipelines, .symptom = overlap_gain}, {}, 0.75},
      {"device-copy-slow", {{}, device}, {}, 0.6},
      {"socket-slow", {{}, together | host_memory}},
      {"far-slow", {{}, far}},
      {"below-criteria", {{}, all}},
      {"outlier", {{}, all}},
      {"class-slow", {{}, all}},
      {"link-errors", {{replays, pcie_errors}}, {replays, pcie_errors, uncorrected, recoveries}},
      {"neighbour-link", {{neighbour_link}}, {}, usual_max_link_loss},
      {"config-differs",
       {{driver, bios, vbios}},
       {driver, bios, vbios, gpu_model, numa_nodes, near_numa, shared, iommu, layout, memory, host_link,
        machine}},
      {"shared-uplink"},  // No check is behind this finding, so its waiver names none.
  };
}

/// Returns the entry for the key `code`, and refuses a code that is unknown or cannot be waived.
const WaivableCode& read_code(const Setting& code) {
  static const std::vector<WaivableCode> codes = waivable_codes();
  if (const std::string name = lower_case(trimmed(code.text())); name == "unconfirmed" || name == "dip")
    code.refuse(
        fmt::format("'{}' cannot be waived: run the node again, and waive what that run finds", name));
  std::vector<std::string_view> names;
  names.reserve(codes.size());
  for (const WaivableCode& one : codes) names.push_back(one.name);
  return codes[code.parsed([&](const std::string& name) { return choose_name(name, names, "code"); })];
}

/// Reads the key `what`, such as ["ecc", "xid 79"], and returns the checks that it names. It refuses a word
/// that is not among the choices of this code.
WaiverScope read_what(const Setting& what, const WaivableCode& code) {
  if (code.choices.empty()) what.refuse(fmt::format("a waiver of {} takes no 'what'", code.name));
  // The words that `what` may hold: first the code's quantities, and then any reasons for doubt.
  std::vector<std::string> choices;
  for (const Quantity quantity : code.choices)
    std::ranges::replace(choices.emplace_back(name_of(quantity)), '_', '-');
  if (code.name == "not-tested") {
    for (const auto& [word, doubt] : doubt_words) choices.emplace_back(word);
  }
  const std::vector<std::string_view> names(choices.begin(), choices.end());

  WaiverScope scope;
  bool names_every_xid = false;
  for (const Setting* item : what.one_or_more()) {
    std::vector<std::string> words = split(item->text(), " ");
    // "xid 79" names the quantity `xid`, and narrows it to that number.
    const bool is_one_xid = words.size() == 2 && lower_case(words[0]) == name_of(Quantity::xid);
    if (is_one_xid) {
      if (words[1].find_first_not_of("0123456789") != std::string::npos)
        item->refuse("an Xid is a number: write it like \"xid 79\"");
      scope.xids.push_back(words[1]);
      words.pop_back();
    }
    // Words are joined with "-", so "remap pending" is accepted too. `parsed` adds the line to an error.
    const std::size_t choice = item->parsed([&](const std::string& /*text*/) {
      return choose_name(fmt::format("{}", fmt::join(words, "-")), names, "value of what");
    });
    const bool is_quantity = choice < code.choices.size();  // If not, it is one of `doubt_words`.
    if (is_quantity) {
      scope.quantities.push_back(code.choices[choice]);
      if (code.choices[choice] == Quantity::xid && !is_one_xid) names_every_xid = true;
    } else {
      scope.doubts.push_back(doubt_words.at(choice - code.choices.size()).second);
    }
  }
  // A plain "xid" names every Xid, even beside "xid 79". An empty list of numbers says that.
  if (names_every_xid) scope.xids.clear();
  if (scope.quantities.empty() && scope.doubts.empty()) what.refuse("'what' names nothing");
  return scope;
}

/// Reads how much the waiver accepts, from `max_percent`, `link` and `max_count`, or sets their defaults. A
/// key that is not meant for the waiver's checks is recorded in `unused_keys`, so that the user can be told.
void read_bounds(const Setting& table, const WaivableCode& code, Waiver& waiver) {
  const WaiverScope& scope = waiver.scope;
  const bool names_links = std::ranges::any_of(scope.quantities, is_link_state);
  // A waiver of `disturbed` names rates too, by the reason why they are in doubt.
  const bool names_rates = scope.rates.any() || std::ranges::count(scope.doubts, Doubt::busy_host) > 0;
  const bool names_gpu_faults = std::ranges::any_of(scope.quantities, [](Quantity quantity) {
    return quantity == Quantity::missing || quantity == Quantity::hang || quantity == Quantity::error ||
           quantity == Quantity::wrong_data;
  });
  const bool names_errors = std::ranges::any_of(scope.quantities, is_link_counter);
  // `max_count` applies to every check except rates, ratios and the speed and width of links.
  const bool names_counted_checks = std::ranges::any_of(
      scope.quantities, [](Quantity quantity) { return !is_measured(quantity) && !is_link_state(quantity); });

  waiver.max_loss = code.max_loss;
  waiver.max_loss_under_floor = usual_max_loss;
  // A rate under its built-in floor gets another code, such as `slow-link`. So by default a waiver of these
  // two codes accepts nothing under that floor.
  waiver.stops_at_floor =
      (code.name == "outlier" || code.name == "class-slow") && table.find("max_percent") == nullptr;
  if (const Setting* percent = table.find("max_percent")) {
    waiver.max_loss = waiver.max_loss_under_floor = percent->number(1, 100) / 100;
    if (!names_rates && !names_links) waiver.unused_keys.emplace_back("max_percent");
  }
  if (const Setting* link = table.find("link")) {
    waiver.least_link = link->parsed(parse_link);
    if (!names_links) waiver.unused_keys.emplace_back("link");
  }
  // By default a waiver accepts 10,000 link errors, and one faulty GPU or as many as it lists. Other counts
  // have no bound.
  waiver.max_count = names_errors ? usual_max_errors : no_max_count;
  if (names_gpu_faults) waiver.max_count = std::max<std::int64_t>(1, std::ssize(waiver.gpus));
  if (const Setting* count = table.find("max_count")) {
    waiver.max_count = count->integer(1, no_max_count);
    if (!names_counted_checks) waiver.unused_keys.emplace_back("max_count");
  }
}

/// Reads the key `until`. It returns that day as text, such as "2030-12-31", if the waiver has expired, and
/// empty text if not.
std::string read_day_if_expired(const Setting& until) {
  const std::chrono::year_month_day last = until.date();
  const auto today = std::chrono::floor<std::chrono::days>(std::chrono::system_clock::now());
  if (today <= std::chrono::sys_days(last)) return "";
  return fmt::format("{}-{:02}-{:02}", int{last.year()}, unsigned{last.month()}, unsigned{last.day()});
}

}  // namespace

Waiver read_waiver(const Setting& table) {
  table.allow_keys({"nodes", "code", "what", "gpus", "reason", "max_percent", "link", "max_count", "until"});
  Waiver waiver{.line = table.line()};
  waiver.nodes = table.require("nodes").parsed(
      [](const std::string& list) { return expand_hostlist(lower_case(list)); });
  if (waiver.nodes.empty()) table.require("nodes").refuse("'nodes' names no node");
  std::ranges::sort(waiver.nodes);

  const WaivableCode& code = read_code(table.require("code"));
  const Setting* what = table.find("what");
  waiver.scope = what == nullptr ? code.default_scope : read_what(*what, code);
  if (const Setting* gpus = table.find("gpus")) {
    for (const Setting* gpu : gpus->one_or_more())
      waiver.gpus.push_back(static_cast<GpuPosition>(gpu->integer(0, max_criteria_gpus - 1)));
    if (waiver.gpus.empty()) gpus->refuse("'gpus' names no GPU: leave it out to waive all");
    std::ranges::sort(waiver.gpus);
  }
  const Setting& reason = table.require("reason");
  waiver.reason = trimmed(reason.text(1024));
  if (waiver.reason.empty()) reason.refuse("a waiver needs a reason");
  read_bounds(table, code, waiver);
  if (const Setting* until = table.find("until")) waiver.ended = read_day_if_expired(*until);
  return waiver;
}

}  // namespace linksurvey::check
