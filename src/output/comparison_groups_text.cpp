#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "linksurvey/output/comparison_output.hpp"
#include "linksurvey/output/overview_output.hpp"
#include "linksurvey/support/hostlist.hpp"
#include "linksurvey/support/statistics.hpp"
#include "linksurvey/support/text.hpp"
#include "linksurvey/support/text_table.hpp"
#include "linksurvey/support/units.hpp"
#include "words.hpp"

namespace linksurvey::output {
namespace {

/// A health check makes a new job every time, so there can be thousands. Only the latest get a table.
constexpr std::size_t most_jobs_in_tables = 12;

/// What the other columns leave of a terminal's width.
constexpr std::size_t node_name_columns = 20;
constexpr std::size_t hostlist_columns = 60;

/// Says what one group is. With --by run it is a job, which holds the runs of all its nodes.
std::string_view kind_of_group(compare::CompareBy by) {
  return by == compare::CompareBy::run ? "job" : name_of(by);
}

/// Returns the two lines that introduce a group. The first has its number, name, size and settings. The
/// second has its hardware and its nodes.
std::string group_legend(const compare::Comparison& comparison, std::size_t index) {
  const compare::ComparedGroup& group = comparison.groups[index];
  std::string line = fmt::format("[{}] {} {}", index + 1, kind_of_group(comparison.by),
                                 group.name.empty() ? "(none)" : clipped(group.name, hostlist_columns));
  for (const std::string& label : group.labels) line += fmt::format(" \"{}\"", label);
  line += fmt::format(": {}, {}", counted(group.nodes.size(), "node"), counted(group.gpus, "GPU"));
  if (group.settings.buffer_bytes > 0)
    line += fmt::format(", {} buffers", size_text(group.settings.buffer_bytes));
  if (group.settings.share_gpu) line += ", --share-gpu";
  const std::string hardware =
      comparison.by == compare::CompareBy::hardware_class ? "" : group.hardware_class + ": ";
  return printable(line) + "\n    " + printable(hardware) +
         clipped(fold_hostlist(group.nodes), hostlist_columns) + "\n";
}

std::string compared_value_text(const compare::ComparedMetric& metric, double value) {
  return metric.quantity == compare::ComparedQuantity::rate ? fmt::format("{:6.1f}", value / gigabyte)
                                                            : fmt::format("{:6.2f}", value);
}

/// Returns the change in percent, with the mark that `groups_text` explains, such as " -12.0% *".
std::string shift_cell(const compare::LevelShift& shift) {
  // In the order of ShiftVerdict, the marks are for: within noise, beyond noise, too few nodes, and different
  // settings.
  constexpr auto marks = std::to_array<std::string_view>({"", " *", " ?", " !"});
  return fmt::format("{:+6.1f}%{}", 100 * shift.change, marks.at(static_cast<std::size_t>(shift.verdict)));
}

/// Returns the cells "median", "spread", "worst" and "vs" of one metric. "vs" is the change from the
/// reference group. With only one GPU there is no spread, and the worst is shown only if another of its runs
/// was lower.
TextRow group_cells(const compare::GroupMetric& pooled) {
  std::string median_cell = compared_value_text(pooled.metric, pooled.median);
  std::string spread_cell;
  std::string worst_cell;
  if (!std::isnan(pooled.link_share)) median_cell += fmt::format(" {:3.0f}%", 100 * pooled.link_share);
  if (pooled.values > 1) spread_cell = fmt::format("{:5.1f}%", 100 * pooled.spread);
  if (pooled.values > 1 || pooled.worst < pooled.median) {
    const std::string place = pooled.worst_gpu == no_gpu ? fmt::format("numa{}", pooled.worst_numa)
                                                         : std::to_string(pooled.worst_gpu);
    worst_cell = fmt::format("{} {}:{}", compared_value_text(pooled.metric, pooled.worst),
                             clipped(pooled.worst_node, node_name_columns), place);
  }
  return {median_cell, spread_cell, worst_cell, pooled.shift ? shift_cell(*pooled.shift) : ""};
}

/// Returns the table of every metric of a group. `index` counts from 0, and the printed numbers from 1.
std::string group_table(const compare::ComparedGroup& group, std::size_t index) {
  // A group without a reference has an empty column "vs", which `table_text` leaves out.
  std::vector<TextRow> rows{{fmt::format("[{}] GB/s, % of link rate", index + 1), "median", "spread",
                             " worst node:GPU", fmt::format(" vs [{}]", group.reference.value_or(0) + 1)}};
  bool has_ratios = false;  // The ratios come after all rates.
  for (const compare::GroupMetric& pooled : group.metrics) {
    const bool is_first_ratio = pooled.metric.quantity != compare::ComparedQuantity::rate && !has_ratios;
    if (is_first_ratio) rows.push_back({"Ratios of two rates:", "", "", "", ""});
    has_ratios = has_ratios || is_first_ratio;
    TextRow row = group_cells(pooled);
    row.insert(row.begin(), compared_metric_text(pooled.metric));
    rows.push_back(std::move(row));
  }
  return table_text(rows);
}

/// Returns the rank of a difference as the example to print, where higher is better. Near copies alone or
/// together outrank all other metrics, because they matter most to a reader. Then the larger change wins.
std::pair<bool, double> prominence(const compare::GroupMetric& pooled) {
  const bool plain_copy =
      pooled.metric.quantity == compare::ComparedQuantity::rate && pooled.metric.key.test == TestKind::copy &&
      pooled.metric.key.scope != Scope::pair && pooled.metric.key.placement == Placement::near;
  return {plain_copy, std::abs(pooled.shift->change)};
}

/// Says how group `index` compares with its reference group, which it must have. A line counts the metrics of
/// each outcome that occurs: beyond noise, within noise, too few nodes, and not comparable.
std::string shift_summary(const compare::Comparison& comparison, std::size_t index) {
  const compare::ComparedGroup& group = comparison.groups[index];
  std::map<compare::ShiftVerdict, std::size_t> counts;
  std::set<std::string> differing_settings;
  std::vector<double> noise_margins;
  const compare::GroupMetric* example = nullptr;
  bool has_too_few_in_common = false;
  for (const compare::GroupMetric& pooled : group.metrics) {
    if (!pooled.shift) continue;
    ++counts[pooled.shift->verdict];
    differing_settings.insert(pooled.unlike.begin(), pooled.unlike.end());
    if (pooled.shift->verdict == compare::ShiftVerdict::within_noise)
      noise_margins.push_back(pooled.shift->margin);
    // A paired comparison counts only the nodes that are in both groups.
    if (pooled.shift->verdict == compare::ShiftVerdict::too_few_nodes && pooled.shift->paired)
      has_too_few_in_common = true;
    if (pooled.shift->verdict == compare::ShiftVerdict::beyond_noise &&
        (example == nullptr || prominence(pooled) > prominence(*example))) {
      example = &pooled;
    }
  }
  const bool same_class = comparison.groups[*group.reference].hardware_class == group.hardware_class;
  std::string text = fmt::format("[{}] compared with [{}]{}:\n", index + 1, *group.reference + 1,
                                 same_class ? "" : " (they have different hardware)");
  if (example != nullptr) {
    const double percent = 100 * example->shift->change;
    text += fmt::format("    Beyond noise: {}. For example, {} is {:.1f}% {}.\n",
                        counted(counts[compare::ShiftVerdict::beyond_noise], "metric"),
                        compared_metric_text(example->metric), std::abs(percent),
                        percent < 0 ? "lower" : "higher");
  }
  if (!noise_margins.empty()) {
    text += fmt::format("    Within noise: {}. The noise could hide a difference of up to {:.1f}%.\n",
                        counted(noise_margins.size(), "metric"), 100 * std::ranges::max(noise_margins));
  }
  if (const std::size_t count = counts[compare::ShiftVerdict::too_few_nodes]; count > 0) {
    const std::string need =
        has_too_few_in_common
            ? fmt::format("The groups need {} measured nodes in common", compare::least_nodes_to_compare)
            : fmt::format("Each group needs {} measured nodes", compare::least_nodes_to_compare);
    text += fmt::format("    Too few nodes to tell: {}. {}.\n", counted(count, "metric"), need);
  }
  if (const std::size_t count = counts[compare::ShiftVerdict::unlike_settings]; count > 0) {
    text += fmt::format("    Not comparable: {}, because the settings differ: {}.\n",
                        counted(count, "metric"), fmt::join(differing_settings, ", "));
  }
  return text;
}

/// Introduces the groups, says how each differs from its reference, and adds the notes. By run, it shows only
/// the latest groups. `with_tables` adds each group's table of every metric.
std::string groups_text(const compare::Comparison& comparison, bool with_tables) {
  const std::size_t end = comparison.groups.size();
  const std::size_t first =
      comparison.by == compare::CompareBy::run ? end - std::min(end, most_jobs_in_tables) : 0;
  std::string text = fmt::format("\nBy {}\n", kind_of_group(comparison.by));
  if (first > 0) text += fmt::format("[1] to [{}] are earlier jobs, which only --json lists.\n", first);
  for (std::size_t index = first; index < end; ++index) text += group_legend(comparison, index);
  for (std::size_t index = first; index < end; ++index) {
    if (comparison.groups[index].reference) text += shift_summary(comparison, index);
  }
  for (const std::string& note : comparison.notes) text += printable(note) + '\n';
  if (!with_tables) return text + "Add --all for a table of every metric.\n";
  text += "In the tables, * marks a difference beyond noise, ? too few nodes, and ! different settings.\n";
  for (std::size_t index = first; index < end; ++index)
    text += '\n' + group_table(comparison.groups[index], index);
  return text;
}

/// Whether --by run should also compare whole jobs with each other. It should not if there are trends, which
/// already say how the jobs differ. Otherwise it should if no node was surveyed twice, or if a job that has a
/// reference has three nodes or more. "Before and after" fully describes a smaller retest.
bool is_comparing_whole_jobs_useful(const compare::Comparison& comparison) {
  if (!comparison.trends.empty()) return false;
  const auto has_enough_nodes = [](const compare::ComparedGroup& group) {
    return group.reference && group.nodes.size() >= compare::least_nodes_to_compare;
  };
  const bool has_before_and_after = !comparison.nodes.empty();
  return !has_before_and_after || std::ranges::any_of(comparison.groups, has_enough_nodes);
}

}  // namespace

std::string compared_metric_text(const compare::ComparedMetric& metric) {
  std::string name = metric_words(metric.key);
  if (metric.quantity == compare::ComparedQuantity::far_over_near) name += " / near";
  if (metric.quantity == compare::ComparedQuantity::together_over_alone) name += " / alone";
  return name;
}

std::string comparison_text(const compare::Comparison& comparison, bool all) {
  if (comparison.by != compare::CompareBy::run)
    return overview_text(comparison.overview, comparison.simulated) +
           groups_text(comparison, /*with_tables=*/all);

  std::string text = comparison.simulated ? "SIMULATED " : "";
  text += history_text(comparison, all) + trends_text(comparison.trends, all);
  if (all || is_comparing_whole_jobs_useful(comparison)) text += groups_text(comparison, /*with_tables=*/all);
  return text;
}

}  // namespace linksurvey::output
