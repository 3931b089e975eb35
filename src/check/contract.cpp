#include "linksurvey/check/contract.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "linksurvey/support/statistics.hpp"
#include "linksurvey/support/units.hpp"
#include "values.hpp"

namespace linksurvey::check {
namespace {

/// These set `Standing::order`. Lines on facts come first, in the order of their quantities. The soak
/// follows, and then the rates.
constexpr std::size_t soak_order = enum_names(Quantity{}).size();
constexpr std::size_t first_rate_order = soak_order + 1;

/// Records that the node misses the line because of this check. The node counts as waived only while every
/// check that misses the line is waived.
void note_unmet(const Check& check, Requirement& requirement) {
  const bool all_waived_so_far = requirement.unmet == 0 || requirement.waived == 1;
  requirement.waived = all_waived_so_far && check.is_waived() ? 1 : 0;
  requirement.unmet = 1;
}

/// Whether the check has no value to compare with a line. A value that is in doubt, such as a disturbed one,
/// counts only if a waiver accepts it.
bool lacks_result(const Check& check) {
  const bool has_waived_value = check.is_waived() && !std::isnan(check.value);
  return !check.has_usable_value() && !has_waived_value;
}

/// Records that the node misses the line because this check has no result.
void note_no_result(const Check& check, Requirement& requirement) {
  note_unmet(check, requirement);
  requirement.not_measured = 1;
}

/// Records that the node misses the line because its table has no check at all for it.
void note_no_check(Requirement& requirement) {
  requirement.unmet = 1;
  requirement.not_measured = 1;
}

/// Returns the first GPU of the check's part. It is `no_gpu` for the node, for host memory and for the node
/// total.
GpuPosition gpu_to_name(const Check& check) {
  return check.part.gpus.empty() || check.part.kind == Part::all_gpus ? no_gpu : check.part.gpus.front();
}

/// Converts a part's rate to what the criteria would write: nanoseconds for a ceiling, and otherwise GB/s for
/// each GPU. For example, 100 GB/s of a pair is 50. A node's total is not divided.
double in_criteria_units(const RateLine& line, const Part& part, double rate) {
  if (line.kind == RateLine::ceiling) return 1e9 * latency_seconds_of(rate);
  const std::size_t gpus = line.is_total ? 1 : std::max<std::size_t>(1, part.gpus.size());
  return rate / static_cast<double>(gpus) / gigabyte;
}

/// Returns the standing of a line on a rate before any check is read. It has the line's order, names and
/// kind, and requires the line's first rate.
Standing empty_rate_standing(const RateLine& line) {
  constexpr auto kinds = std::to_array<std::string_view>({"expected", "floor", "ceiling"});
  // Each metric has six places in the order: one for each kind of line, and then three more for its total.
  const std::size_t places_for_each_metric = 2 * kinds.size();
  const std::size_t place_in_metric = (line.is_total ? kinds.size() : 0) + line.kind;
  Standing standing{.order = first_rate_order + line.metric * places_for_each_metric + place_in_metric,
                    .line = line.line};

  const MetricKey& key = all_metrics()[line.metric];
  const std::string total_name = fmt::format("{} total {}", test_name(key), name_of(key.placement));
  standing.words = line.is_total ? total_name : metric_words(key);
  Requirement& requirement = standing.requirement;
  requirement.name = line.is_total ? total_name : metric_name(key);
  requirement.kind = kinds.at(line.kind);
  requirement.required = in_criteria_units(line, {Part::node}, line.rates.values.front());
  requirement.worst = unknown_quantity;
  return standing;
}

/// Adds a part's value to the standing. `wanted` is the rate that the line asks of that part. If the part has
/// the smallest margin so far, it also becomes the standing's worst.
void note_rate(const Check& check, const RateLine& line, double wanted, Standing& standing) {
  const double value = in_criteria_units(line, check.part, check.value);
  standing.values.emplace_back(value);
  // A latency is held as the rate of its reads. Its margin is given in time, so the ratio is inverted.
  const double margin = line.kind == RateLine::ceiling ? 1 - wanted / check.value : check.value / wanted - 1;
  Requirement& requirement = standing.requirement;
  const bool is_no_worse = margin >= requirement.margin;  // It is false while the margin so far is NaN.
  if (is_no_worse) return;
  requirement.margin = margin;
  requirement.required = in_criteria_units(line, check.part, wanted);
  requirement.worst = value;
  requirement.worst_gpu = gpu_to_name(check);
}

/// The standing of a line on a rate. The node misses the line if a part that it applies to has no result, or
/// has a rate under it. An expected rate allows the tolerance of the criteria.
Standing rate_standing(const NodeTable& table, const RateLine& line) {
  Standing standing = empty_rate_standing(line);
  if (line.kind == RateLine::expected) standing.requirement.allowed_loss = table.criteria->tolerance.fail;
  // A line that fits none of the node's parts has a check on the node itself. Such a check may also be that
  // of another line on the same metric.
  const Check* check_on_node = nullptr;
  bool fits_a_part = false;
  for (const Check& check : table.checks) {
    if (check.quantity != Quantity::rate || check.metric != line.metric) continue;
    if (check.part.kind == Part::node) {
      check_on_node = &check;
      continue;
    }
    const double wanted = line.rate_for(check.part, table.hardware->facts);
    if (std::isnan(wanted)) continue;  // The line does not apply to this part
    fits_a_part = true;
    if (lacks_result(check)) {
      note_no_result(check, standing.requirement);
      continue;
    }
    if (check.value < wanted * (1 - standing.requirement.allowed_loss))
      note_unmet(check, standing.requirement);
    note_rate(check, line, wanted, standing);
  }
  if (!fits_a_part && check_on_node != nullptr) note_no_result(*check_on_node, standing.requirement);
  return standing;
}

/// Returns the standing of a line that demands a text, such as a link or a version. As its worst value it
/// shows that of the first check that misses the line, or else that of the first check. A node without any
/// such check misses the line.
Standing text_standing(const NodeTable& table, Quantity quantity) {
  Standing standing{static_cast<std::size_t>(quantity),
                    {.name = std::string(name_of(quantity)), .kind = "exact"}};
  Requirement& requirement = standing.requirement;
  requirement.required = requirement.worst = std::string();
  for (const Check& check : table.checks) {
    if (check.quantity != quantity) continue;
    // Skip a GPU for which the criteria give no link. Their list may have fewer entries than the node has
    // GPUs.
    if (quantity == Quantity::link && check.fail.source != Source::criteria) continue;
    const bool is_met = check.unwaived_status == Status::pass;
    const bool is_first_miss = !is_met && requirement.unmet == 0;
    if (standing.values.empty() || is_first_miss) {
      requirement.required = check.limit_text;
      requirement.worst = check.value_text;
      requirement.worst_gpu = gpu_to_name(check);
    }
    standing.values.emplace_back(check.value_text);
    if (check.doubt == Doubt::no_result) note_no_result(check, requirement);
    if (!is_met) note_unmet(check, requirement);
  }
  if (standing.values.empty()) note_no_check(requirement);
  return standing;
}

/// Lists the links of a GPU's path under load, from its own link upwards. A link that could not be read keeps
/// its place as "unknown", unless no link above it was read either.
std::string hops_under_load(const NodeResult& node, GpuPosition gpu) {
  std::vector<PcieLink> links;
  for (const Hop& hop : node.hops) {
    if (hop.gpu == gpu) links.push_back(hop.loaded);
  }
  while (!links.empty() && !links.back().known()) links.pop_back();
  return fmt::format("{}", fmt::join(std::views::transform(links, link_name), ", "));
}

/// The standing of the line `hops`. It shows the path of the first GPU that misses the line, or else of the
/// first GPU.
Standing hops_standing(const NodeTable& table) {
  Standing standing{static_cast<std::size_t>(Quantity::hop_link), {.name = "hops", .kind = "exact"}};
  Requirement& requirement = standing.requirement;
  requirement.required = hops_text(table.criteria->hops.values.front());
  requirement.worst = std::string();
  for (const Check& check : table.checks) {
    if (check.quantity != Quantity::hop_count && check.quantity != Quantity::hop_link) continue;
    const GpuPosition gpu = check.part.gpus.front();
    const std::optional<std::vector<PcieLink>> declared = table.criteria->hops.at(gpu);
    // Skip the checks that this line did not decide, such as a hop that was compared with what its ends
    // support.
    if (!declared || check.fail.source != Source::criteria) continue;
    const std::string seen = hops_under_load(check.run->facts, gpu);
    const bool is_met = check.unwaived_status == Status::pass;
    const bool is_first_miss = !is_met && requirement.unmet == 0;
    if (requirement.worst_gpu == no_gpu || is_first_miss) {
      requirement.required = hops_text(*declared);
      requirement.worst = seen;
      requirement.worst_gpu = gpu;
    }
    // List each GPU's path once. It has a check for each hop, but only one `hop_count` check.
    if (check.quantity == Quantity::hop_count) standing.values.emplace_back(seen);
    if (check.doubt == Doubt::no_result) note_no_result(check, requirement);
    if (!is_met) note_unmet(check, requirement);
  }
  if (standing.values.empty()) note_no_check(requirement);
  return standing;
}

/// Counts the cards that a run found on the bus, less those that the driver did not have.
std::ptrdiff_t cards_that_driver_had(const results::RunMetrics& run) {
  const std::ptrdiff_t missing = std::ranges::count(run.facts.gpus, GpuState::missing, &GpuRecord::state);
  return std::max<std::ptrdiff_t>(0, std::ssize(results::card_addresses(run)) - missing);
}

/// Returns the standing of the line `gpus`, which the node misses if the driver had too few cards. The table
/// may hold the checks of several runs, as when the order of two jobs is in doubt. The run with the fewest
/// cards then counts.
Standing gpu_count_standing(const NodeTable& table) {
  Standing standing{static_cast<std::size_t>(Quantity::gpu_count), {.name = "gpus", .kind = "exact"}};
  std::vector<std::ptrdiff_t> counts;
  std::vector<const Check*> troubles;
  for (const Check& check : table.checks) {
    if (check.quantity != Quantity::gpu_count && check.quantity != Quantity::missing) continue;
    counts.push_back(cards_that_driver_had(*check.run));
    if (check.unwaived_status != Status::pass) troubles.push_back(&check);
  }
  const std::ptrdiff_t cards = counts.empty() ? 0 : std::ranges::min(counts);
  Requirement& requirement = standing.requirement;
  requirement.required = std::to_string(table.criteria->gpus);
  requirement.worst = std::to_string(cards);
  standing.values = {requirement.worst};
  if (cards >= table.criteria->gpus) return standing;
  for (const Check* trouble : troubles) note_unmet(*trouble, requirement);
  // If cards are lacking and no check says so, no run has counted them.
  if (troubles.empty()) note_no_check(requirement);
  return standing;
}

std::string soak_text(const Soak& soak) {
  return fmt::format("{:g} s{}", soak.seconds, soak.heat ? ", heated" : "");
}

/// The standing of the line `soak_seconds`. Only soaks that are at least as long and as hot count for it. The
/// line asks only that such a soak has a result, so a low rate does not miss it.
Standing soak_standing(const NodeTable& table) {
  const Soak& least = table.criteria->soak;
  Standing standing{soak_order,
                    {.name = "soak", .kind = "exact", .required = soak_text(least), .worst = std::string()}};
  for (const Check& check : table.checks) {
    const bool is_soak = check.quantity == Quantity::rate && check.metric == soak_metric();
    if (!is_soak || !check.soak.is_as_hard_as(least)) continue;
    if (lacks_result(check)) {
      note_no_result(check, standing.requirement);
    } else {
      standing.requirement.worst = soak_text(check.soak);
    }
  }
  standing.values = {standing.requirement.worst};
  return standing;
}

/// Whether a node stands worse against a line than the worst node so far. For an exact line, the first node
/// that misses it is the worst. For a rate it is the node with the smallest margin. A node without a result
/// has no margin, and gives way to any node that has one, so that a value can be shown.
bool is_worse(const Requirement& node, const Requirement& so_far) {
  if (node.kind == "exact") return node.unmet > 0 && so_far.unmet == 0;
  return node.margin < so_far.margin || (std::isnan(so_far.margin) && !std::isnan(node.margin));
}

/// The median of the nodes' values. If they are texts, it is the most common one.
Requirement::Value middle_of(const std::vector<const Standing*>& nodes) {
  std::vector<double> numbers;
  std::map<std::string, int> texts;
  for (const Standing* node : nodes) {
    for (const Requirement::Value& value : node->values) {
      if (const double* number = std::get_if<double>(&value)) {
        numbers.push_back(*number);
      } else {
        ++texts[std::get<std::string>(value)];
      }
    }
  }
  if (texts.empty()) return median(std::move(numbers));
  return std::ranges::max_element(texts, {}, [](const auto& count) { return count.second; })->first;
}

}  // namespace

std::vector<Standing> standings_of(const std::string& node, const NodeTable& table) {
  std::vector<Standing> standings;
  if (table.criteria == nullptr) return standings;
  const ClassCriteria& criteria = *table.criteria;
  if (criteria.gpus > 0) standings.push_back(gpu_count_standing(table));
  if (!criteria.link.values.empty()) standings.push_back(text_standing(table, Quantity::link));
  if (!criteria.hops.values.empty()) standings.push_back(hops_standing(table));
  if (criteria.needs_c2c) {
    standings.push_back(text_standing(table, Quantity::host_link));
    standings.back().requirement.name = name_of(Quantity::link);  // The file says `link = "c2c"`.
  }
  for (const Demand& demand : criteria.demands) standings.push_back(text_standing(table, demand.setting));
  if (criteria.soak.seconds > 0) standings.push_back(soak_standing(table));
  for (const RateLine& line : criteria.rates) standings.push_back(rate_standing(table, line));
  for (Standing& standing : standings) {
    standing.requirement.hardware_class = table.hardware->hardware.name();
    standing.requirement.worst_node = node;
    standing.requirement.nodes = 1;
    // Only the standings of rates have a line number and words of their own.
    if (standing.line == 0) standing.line = criteria.line;
    if (standing.words.empty()) standing.words = standing.requirement.name;
  }
  return standings;
}

std::vector<Requirement> requirements_of(const std::vector<std::vector<Standing>>& nodes) {
  std::map<std::pair<std::string_view, std::size_t>, std::vector<const Standing*>> by_line;
  for (const std::vector<Standing>& standings : nodes) {
    for (const Standing& one : standings)
      by_line[{one.requirement.hardware_class, one.order}].push_back(&one);
  }
  std::vector<Requirement> requirements;
  for (const auto& [line, standings] : by_line) {
    const Requirement* worst = &standings.front()->requirement;
    for (const Standing* standing : standings) {
      if (is_worse(standing->requirement, *worst)) worst = &standing->requirement;
    }
    // The row starts as that of the worst node, and the counts of all other nodes are added to it.
    Requirement& total = requirements.emplace_back(*worst);
    for (const Standing* standing : standings) {
      const Requirement& own = standing->requirement;
      if (&own == worst) continue;
      total.nodes += own.nodes;
      total.unmet += own.unmet;
      total.not_measured += own.not_measured;
      total.waived += own.waived;
    }
    total.median = middle_of(standings);
  }
  return requirements;
}

}  // namespace linksurvey::check
