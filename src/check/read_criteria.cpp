// Reads a criteria file. docs/criteria.md describes its keys.

#include <fmt/format.h>

#include <algorithm>

#include "demands.hpp"
#include "linksurvey/check/criteria.hpp"
#include "linksurvey/support/setting.hpp"
#include "linksurvey/support/sha256.hpp"
#include "linksurvey/support/text.hpp"
#include "read_waiver.hpp"

namespace linksurvey::check {
namespace {

constexpr std::size_t max_criteria_classes = 1000;
constexpr std::size_t max_waived_names = 1'000'000;

/// Reads the name of a rate, such as "copy h2d alone near", from the setting's key. It returns a line with
/// its `metric`, `is_total` and line number set, and refuses a name that is no metric. The words may come in
/// any order and letter case, and "alone" and "near" may be left out.
RateLine read_rate_key(const Setting& setting) {
  RateLine line{.line = setting.line()};
  MetricKey key;
  std::vector<std::string_view> fields_given;  // The fields of `key` that a word has set, such as "test"
  // If `word` is a value of the enum of `field`, this stores it there and returns true.
  const auto take = [&]<class Enum>(const std::string& word, Enum& field, std::string_view what) {
    const auto names = enum_names(Enum{});
    const auto found = std::ranges::find(names, word);
    if (found == names.end()) return false;
    if (std::ranges::count(fields_given, what) > 0)
      setting.refuse(fmt::format("'{}' names more than one {}", setting.key(), what));
    fields_given.push_back(what);
    field = static_cast<Enum>(found - names.begin());
    return true;
  };
  bool are_all_words_known = true;
  for (std::string& word : split(lower_case(setting.key()), " ,")) {
    if (word == "total") line.is_total = true;
    if (word == "together" || word == "total") word = name_of(Scope::node);
    if (word == "alone") word = name_of(Scope::solo);
    // The word is stored in the first field that has such a value.
    are_all_words_known = take(word, key.test, "test") || take(word, key.scope, "scope") ||
                          take(word, key.placement, "placement") || take(word, key.direction, "direction") ||
                          take(word, key.variant, "variant");
    if (!are_all_words_known) break;
  }
  // Ignore "d2d" for device-copy. Its stored rows have that direction, so people may write it, but its metric
  // has none.
  if (key.direction == Direction::d2d && key.test == TestKind::device_copy) key.direction = Direction::none;
  // A soak and the user's command always get the scope "together", whichever one the name gives.
  const bool always_runs_on_all_gpus = key.test == TestKind::soak || key.variant == Variant::command;
  if (always_runs_on_all_gpus && !line.is_total) key.scope = Scope::node;
  const std::optional<MetricId> id = find_metric(key);
  const bool names_a_test = std::ranges::count(fields_given, "test") > 0;
  if (!are_all_words_known || !id || !names_a_test) {
    const MetricKey& example = *std::ranges::find(all_metrics(), key.test, &MetricKey::test);
    setting.refuse(fmt::format("'{}' is not a rate that the survey measures: write it like \"{}\"",
                               setting.key(), metric_words(example)));
  }
  line.metric = *id;
  return line;
}

/// Reads one value for all GPUs, or a list with one for each. `positions` is the number of GPUs, or 0 if it
/// is not known.
template <class Read>
auto read_by_position(const Setting& setting, int positions, Read read) {
  ByPosition<decltype(read(setting))> result;
  for (const Setting* item : setting.one_or_more()) result.values.push_back(read(*item));
  const auto count = std::ssize(result.values);
  const bool is_list_of_wrong_length = count > 1 && positions > 0 && count != positions;
  if (count == 0 || is_list_of_wrong_length) {
    setting.refuse(fmt::format("'{}' has {} values: give one, or one for each GPU", setting.key(), count));
  }
  return result;
}

/// Adds each key of [class.expected], [class.floors] or [class.ceilings] to `criteria.rates`. `table` is null
/// if the class has no such table. `criteria.gpus` must have been read already.
void read_rate_lines(const Setting* table, RateLine::Kind kind, ClassCriteria& criteria) {
  if (table == nullptr) return;
  for (const Setting& entry : table->members()) {
    RateLine line = read_rate_key(entry);
    line.kind = kind;
    const MetricKey& key = all_metrics()[line.metric];
    const bool is_time = spec_of(key.test).yields == Yields::time;
    if (is_time && kind != RateLine::ceiling)
      entry.refuse(
          fmt::format("{} is a time: give it in [class.ceilings], in nanoseconds", name_of(key.test)));
    if (!is_time && kind == RateLine::ceiling)
      entry.refuse(fmt::format("{} is a rate: give it in [class.floors], in GB/s", name_of(key.test)));
    if (line.is_total && entry.is_list())
      entry.refuse(fmt::format("'{}' is one number for the node", entry.key()));
    const auto is_the_same = [&](const RateLine& other) {
      return other.metric == line.metric && other.is_total == line.is_total && other.kind == kind;
    };
    if (std::ranges::any_of(criteria.rates, is_the_same))
      entry.refuse(fmt::format("'{}' is given twice", entry.key()));
    // This returns bytes a second. A latency becomes the rate of its reads.
    const auto read_rate = [&](const Setting& number) {
      if (is_time) {
        const double nanoseconds = number.number(1, 1e9);
        return chase_read_bytes / (1e-9 * nanoseconds);
      }
      const double gigabytes_per_second = number.number(0.001, 1e6);
      return gigabytes_per_second * gigabyte;
    };
    // A list for host memory has one rate for each NUMA node, so its length is not checked against the GPUs.
    const int positions = key.test == TestKind::host_memory ? 0 : criteria.gpus;
    line.rates = read_by_position(entry, positions, read_rate);
    criteria.rates.push_back(std::move(line));
  }
}

/// Reads the key `link`, which is "c2c", one PCIe link for all GPUs, or a list with one for each.
void read_link(const Setting& link, ClassCriteria& criteria) {
  if (link.is_text() && lower_case(trimmed(link.text())) == name_of(HostLink::c2c)) {
    criteria.needs_c2c = true;
    return;
  }
  criteria.link =
      read_by_position(link, criteria.gpus, [](const Setting& one) { return one.parsed(parse_link); });
}

/// Reads the hops of one path, such as ["gen6x16", "any", "gen5x16"]. "any" becomes an unknown link.
std::vector<PcieLink> read_path(const Setting& list) {
  std::vector<PcieLink> hops;
  for (const Setting* hop : list.one_or_more()) {
    const bool is_any = lower_case(trimmed(hop->text())) == any_link;
    hops.push_back(is_any ? PcieLink{} : hop->parsed(parse_link));
  }
  if (std::ranges::none_of(hops, &PcieLink::known))
    list.refuse(R"('hops' names no link: write it like ["gen5x16", "gen4x16"], from the GPU up)");
  return hops;
}

/// Returns the slowest of the known links. At least one must be known.
PcieLink slowest_of(std::vector<PcieLink> hops) {
  std::erase(hops, PcieLink{});
  return std::ranges::min(hops, {}, link_bytes_per_second);
}

/// Reads the key `hops`, which is one path for all GPUs, or a list with a path for each. If the class has no
/// `link`, this also sets that, to the slowest hop of each path.
void read_hops(const Setting& hops, ClassCriteria& criteria) {
  if (criteria.needs_c2c) hops.refuse("'hops' are PCIe links, and 'link' says c2c: leave one of them out");
  const bool has_path_for_each = hops.is_list() && std::ranges::any_of(hops.list(), &Setting::is_list);
  if (has_path_for_each && !std::ranges::all_of(hops.list(), &Setting::is_list))
    hops.refuse("'hops' mixes links and lists: give one list of links, or one such list for each GPU");
  if (has_path_for_each) {
    criteria.hops = read_by_position(hops, criteria.gpus, read_path);
  } else {
    criteria.hops.values = {read_path(hops)};
  }
  if (criteria.link.values.empty())
    std::ranges::transform(criteria.hops.values, std::back_inserter(criteria.link.values), slowest_of);
}

/// Reads `soak_seconds` and `heat` of a [[class]] table. Without them, the soak has a length of 0.
Soak read_soak(const Setting& table) {
  constexpr double longest_seconds = 1e7;
  Soak soak;
  if (const Setting* seconds = table.find("soak_seconds"))
    soak.seconds = seconds->number(0.1, longest_seconds);
  if (const Setting* heat = table.find("heat")) {
    soak.heat = heat->boolean();
    if (soak.heat && soak.seconds == 0) heat->refuse("'heat' applies to the soak: add soak_seconds");
  }
  return soak;
}

/// Returns true for `peers = "warn"`, and false for `peers = "fail"`.
bool read_peers_only_warn(const Setting& peers) {
  constexpr auto choices = std::to_array<std::string_view>({"fail", "warn"});
  const std::size_t chosen =
      peers.parsed([&](const std::string& name) { return choose_name(name, choices, "value of peers"); });
  return choices.at(chosen) == "warn";
}

/// Reads `warn_percent` and `fail_percent` as shares. A key that is left out keeps its default.
Tolerance read_tolerance(const Setting& table) {
  Tolerance tolerance;
  // A value under 1 is refused, because someone who writes 0.05 probably means 5%.
  const Setting* warn = table.find("warn_percent");
  if (warn != nullptr) tolerance.warn = warn->number(1, 99) / 100;
  if (const Setting* fail = table.find("fail_percent")) tolerance.fail = fail->number(1, 99) / 100;
  if (warn != nullptr && tolerance.warn > tolerance.fail)
    warn->refuse(fmt::format("'warn_percent' is over 'fail_percent', which is {:g}", 100 * tolerance.fail));
  // With only `fail_percent = 3`, the default of 5% for a warning becomes 3% too.
  tolerance.warn = std::min(tolerance.warn, tolerance.fail);
  return tolerance;
}

/// Reads one [[class]] table. Throws InputError.
ClassCriteria read_class_criteria(const Setting& table) {
  table.allow_keys({"system",   "cpu",          "model",        "gpus",       "link",      "tests",
                    "buffer",   "warn_percent", "fail_percent", "expected",   "floors",    "driver",
                    "bios",     "vbios",        "gpu_model",    "numa_nodes", "near_numa", "shared",
                    "ceilings", "soak_seconds", "heat",         "peers",      "hops"});
  const auto text_of = [&](std::string_view key) {
    const Setting* name = table.find(key);
    return name == nullptr ? "" : name->text();
  };
  ClassCriteria criteria{
      .written = {.system = text_of("system"), .cpu_model = text_of("cpu"), .gpu_model = text_of("model")},
      .line = table.line()};
  criteria.match = comparable_class(criteria.written);
  if (const Setting* gpus = table.find("gpus"))
    criteria.gpus = static_cast<int>(gpus->integer(1, max_criteria_gpus));
  if (const Setting* link = table.find("link")) read_link(*link, criteria);
  if (const Setting* hops = table.find("hops")) read_hops(*hops, criteria);
  if (const Setting* tests = table.find("tests")) {
    for (const Setting* test : tests->one_or_more())
      criteria.tests.push_back(
          test->parsed([](const std::string& name) { return parse_enum<TestKind>(name, "test"); }));
  }
  if (const Setting* buffer = table.find("buffer")) criteria.buffer_bytes = buffer->parsed(parse_size);
  criteria.tolerance = read_tolerance(table);
  criteria.soak = read_soak(table);
  if (const Setting* peers = table.find("peers")) criteria.peers_only_warn = read_peers_only_warn(*peers);
  read_rate_lines(table.find("expected"), RateLine::expected, criteria);
  read_rate_lines(table.find("floors"), RateLine::floor, criteria);
  read_rate_lines(table.find("ceilings"), RateLine::ceiling, criteria);
  criteria.demands = read_demands(table);
  return criteria;
}

/// Appends each [[class]] table to `classes`. It refuses two tables for the same hardware.
void read_criteria_classes(const Setting& tables, std::vector<ClassCriteria>& classes) {
  for (const Setting* table : tables.one_or_more()) {
    if (classes.size() == max_criteria_classes)
      table->refuse(fmt::format("over the limit of {} classes", max_criteria_classes));
    ClassCriteria next = read_class_criteria(*table);
    if (std::ranges::count(classes, next.match, &ClassCriteria::match) > 0)
      table->refuse("an earlier [[class]] has the same system, cpu and model");
    classes.push_back(std::move(next));
  }
}

/// Appends each [[waiver]] table to `waivers`. It refuses a file whose waivers name too many nodes in all.
void read_waivers(const Setting& tables, std::vector<Waiver>& waivers) {
  std::size_t names = 0;
  for (const Setting* table : tables.one_or_more()) {
    waivers.push_back(read_waiver(*table));
    names += waivers.back().nodes.size();
    if (names > max_waived_names)
      table->refuse(fmt::format("the waivers are over the limit of {} names", max_waived_names));
  }
}

}  // namespace

Criteria parse_criteria(std::string text, const std::string& path) {
  const Setting top = parse_config(text, path);
  top.allow_keys({"simulated", "class", "waiver"});
  Criteria criteria{.path = path, .sha256 = sha256_of_text(text)};
  criteria.text = std::move(text);
  if (const Setting* simulated = top.find("simulated")) criteria.simulated = simulated->boolean();
  if (const Setting* classes = top.find("class")) read_criteria_classes(*classes, criteria.classes);
  if (const Setting* waivers = top.find("waiver")) read_waivers(*waivers, criteria.waivers);
  if (criteria.classes.empty() && criteria.waivers.empty())
    throw InputError(fmt::format("{} has no [[class]] and no [[waiver]]", path));
  return criteria;
}

Criteria read_criteria(const std::filesystem::path& path) {
  Criteria criteria = parse_criteria(read_text_file(path, max_config_bytes), path.string());
  // Hash the file itself, because sha256sum counts a byte-order mark and the text has lost it. A pipe cannot
  // be read again, so it keeps the hash of its text.
  if (std::filesystem::is_regular_file(path)) criteria.sha256 = sha256_of_file(path);
  return criteria;
}

}  // namespace linksurvey::check
