#include "linksurvey/check/criteria.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>

#include "demands.hpp"
#include "linksurvey/support/setting.hpp"
#include "linksurvey/support/sha256.hpp"
#include "linksurvey/support/text.hpp"
#include "waivers.hpp"

namespace linksurvey::check {
namespace {

constexpr std::size_t max_criteria_classes = 1000;
constexpr std::size_t max_waived_names = 1'000'000;
constexpr std::array class_parts{&results::HardwareClass::system, &results::HardwareClass::cpu_model,
                                 &results::HardwareClass::gpu_model};

/// A name that was pasted from a web page or a quotation may hold no-break spaces.
std::string comparable_class_part(std::string_view name) {
  return std::string(trimmed(boost::replace_all_copy(lower_case(name), "\u00a0", " ")));
}

/// Its words may come in any order and letter case, and "solo" and "near" may be left out.
MetricId read_figure_key(const Setting& setting) {
  MetricKey figure;
  std::vector<std::string_view> said;
  const auto take = [&]<class Enum>(const std::string& word, Enum& field, std::string_view what) {
    const auto names = enum_names(Enum{});
    const auto found = std::ranges::find(names, word);
    if (found == names.end()) return false;
    if (std::ranges::count(said, what) > 0)
      setting.refuse(fmt::format("'{}' names more than one {}", setting.key(), what));
    said.push_back(what);
    field = static_cast<Enum>(found - names.begin());
    return true;
  };
  bool valid = true;
  for (const std::string& word : split(lower_case(setting.key()), " ,")) {
    valid = valid && (take(word, figure.test, "test") || take(word, figure.scope, "scope") ||
                      take(word, figure.placement, "placement") ||
                      take(word, figure.direction, "direction") || take(word, figure.variant, "variant"));
  }
  if (figure.direction == Direction::d2d && figure.test == TestKind::device_copy)
    figure.direction = Direction::none;
  const std::optional<MetricId> id = find_metric(figure);
  if (valid && id && std::ranges::count(said, "test") > 0) return *id;
  setting.refuse(fmt::format("'{}' is not a figure: write it like \"{}\"", setting.key(),
                             metric_name(*std::ranges::find(all_metrics(), figure.test, &MetricKey::test))));
}

/// `positions` is 0 where their number is not known.
template <class Read>
auto read_by_position(const Setting& setting, int positions, Read read) {
  ByPosition<decltype(read(setting))> result;
  for (const Setting* item : setting.one_or_more()) result.values.push_back(read(*item));
  const auto count = std::ssize(result.values);
  if (count == 0 || (count > 1 && positions > 0 && count != positions)) {
    setting.refuse(fmt::format("'{}' has {} values: give one, or one for each GPU", setting.key(), count));
  }
  return result;
}

void read_criteria_rates(const Setting* table, int gpus,
                         std::array<ByPosition<double>, metric_count>& rates) {
  if (table == nullptr) return;
  for (const Setting& entry : table->members()) {
    const MetricId id = read_figure_key(entry);
    const MetricKey& figure = all_metrics()[id];
    if (spec_of(figure.test).yields == Yields::time)
      entry.refuse(fmt::format("{} is a time, and criteria hold only rates", name_of(figure.test)));
    if (!rates[id].values.empty()) entry.refuse(fmt::format("'{}' is given twice", metric_name(figure)));
    rates[id] = read_by_position(entry, figure.test == TestKind::host_memory ? 0 : gpus,
                                 [](const Setting& rate) { return rate.number(0.001, 1e6) * gigabyte; });
  }
}

Tolerance read_tolerance(const Setting& table) {
  Tolerance tolerance;
  // From 1, because 0.05 could mean 5% as well.
  const Setting* warn = table.find("warn_percent");
  if (warn != nullptr) tolerance.warn = warn->number(1, 99) / 100;
  if (const Setting* fail = table.find("fail_percent")) tolerance.fail = fail->number(1, 99) / 100;
  if (warn != nullptr && tolerance.warn > tolerance.fail)
    warn->refuse(fmt::format("'warn_percent' is over 'fail_percent', which is {:g}", 100 * tolerance.fail));
  tolerance.warn = std::min(tolerance.warn, tolerance.fail);
  return tolerance;
}

ClassCriteria read_class_criteria(const Setting& table) {
  table.allow_keys({"system", "cpu", "model", "gpus", "link", "tests", "buffer", "warn_percent",
                    "fail_percent", "expected", "floors", "driver", "bios", "vbios", "gpu_model",
                    "numa_nodes", "near_numa", "shared"});
  const auto part = [&](std::string_view key) {
    const Setting* name = table.find(key);
    return name == nullptr ? "" : name->text();
  };
  ClassCriteria criteria{.written = {part("system"), part("cpu"), part("model")}, .line = table.line()};
  for (const auto name : class_parts) criteria.match.*name = comparable_class_part(criteria.written.*name);
  if (const Setting* gpus = table.find("gpus"))
    criteria.gpus = static_cast<int>(gpus->integer(1, max_criteria_gpus));
  if (const Setting* link = table.find("link")) {
    criteria.link =
        read_by_position(*link, criteria.gpus, [](const Setting& one) { return one.parsed(parse_link); });
  }
  if (const Setting* tests = table.find("tests")) {
    for (const Setting* test : tests->one_or_more())
      criteria.tests.push_back(
          test->parsed([](const std::string& name) { return parse_enum<TestKind>(name, "test"); }));
  }
  if (const Setting* buffer = table.find("buffer")) criteria.buffer_bytes = buffer->parsed(parse_size);
  criteria.tolerance = read_tolerance(table);
  read_criteria_rates(table.find("expected"), criteria.gpus, criteria.expected);
  read_criteria_rates(table.find("floors"), criteria.gpus, criteria.floors);
  criteria.demands = read_demands(table);
  return criteria;
}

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

void read_waivers(const Setting& tables, std::vector<Waiver>& waivers) {
  std::size_t names = 0;
  for (const Setting* table : tables.one_or_more()) {
    names += waivers.emplace_back(read_waiver(*table)).nodes.size();
    if (names > max_waived_names)
      table->refuse(fmt::format("the waivers are over the limit of {} names", max_waived_names));
  }
}

}  // namespace

const ClassCriteria* Criteria::for_class(const results::HardwareClass& hardware) const {
  const ClassCriteria* best = nullptr;
  std::ptrdiff_t most_parts = -1;
  for (const ClassCriteria& candidate : classes) {
    const auto is_named = [&](auto part) { return !(candidate.match.*part).empty(); };
    const auto agrees = [&](auto part) {
      return !is_named(part) || candidate.match.*part == comparable_class_part(hardware.*part);
    };
    const std::ptrdiff_t parts = std::ranges::count_if(class_parts, is_named);
    if (parts <= most_parts || !std::ranges::all_of(class_parts, agrees)) continue;
    best = &candidate;
    most_parts = parts;
  }
  return best;
}

std::string Criteria::nearest_class(const results::HardwareClass& hardware) const {
  // By the share of its words that the node has, since a name is usually shortened.
  const auto likeness = [&](const ClassCriteria& candidate) {
    double common = 0;
    double words = 0;
    for (const auto part : class_parts) {
      for (const std::string& word : split(candidate.match.*part, " -_")) {
        common += lower_case(hardware.*part).find(word) == std::string::npos ? 0 : 1;
        ++words;
      }
    }
    return common / words;
  };
  const ClassCriteria& nearest = *std::ranges::max_element(classes, {}, likeness);
  std::string differences;
  for (std::size_t index = 0; const std::string_view key : {"system", "cpu", "model"}) {
    const auto part = class_parts.at(index++);
    if ((nearest.match.*part).empty() || nearest.match.*part == comparable_class_part(hardware.*part))
      continue;
    differences +=
        fmt::format("{} {} = \"{}\" where the node has \"{}\"", differences.empty() ? "has" : ", and", key,
                    nearest.written.*part, hardware.*part);
  }
  return fmt::format("the nearest, in line {}, {}", nearest.line, differences);
}

void Criteria::require_fit(bool simulated_nodes) const {
  if (simulated && !simulated_nodes)
    throw InputError(fmt::format("{} was made from simulated nodes, and cannot judge real ones", path));
}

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
  // A byte-order mark is no part of the text, but sha256sum counts it. A pipe cannot be read again.
  if (std::filesystem::is_regular_file(path)) criteria.sha256 = sha256_of_file(path);
  return criteria;
}

}  // namespace linksurvey::check
