#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "linksurvey/output/comparison_output.hpp"
#include "linksurvey/support/hostlist.hpp"
#include "linksurvey/support/statistics.hpp"
#include "linksurvey/support/text.hpp"
#include "linksurvey/support/text_table.hpp"
#include "linksurvey/support/units.hpp"

namespace linksurvey::output {
namespace {

constexpr std::size_t groups_in_a_band = 3;
/// An epilog makes a job for each node and each use, so runs have no natural limit.
constexpr std::size_t most_runs_in_tables = 12;

std::string compared_count(std::size_t count, std::string_view thing) {
  return fmt::format("{} {}{}", count, thing, count == 1 ? "" : "s");
}

std::string group_legend(const compare::Comparison& comparison, std::size_t index) {
  const compare::ComparedGroup& group = comparison.groups[index];
  std::string line = fmt::format("[{}] {} {}", index + 1, name_of(comparison.by),
                                 group.name.empty() ? "(none)" : group.name);
  for (const std::string& label : group.labels) line += fmt::format(" \"{}\"", label);
  line += fmt::format(": {}, {}, {} buffers{}", compared_count(group.nodes.size(), "node"),
                      compared_count(group.gpus, "GPU"), size_text(group.settings.buffer_bytes),
                      group.settings.share_gpu ? ", --share-gpu" : "");
  const std::string hardware =
      comparison.by == compare::CompareBy::hardware_class ? "" : group.hardware_class + ": ";
  return printable(line) + "\n    " + printable(hardware + fold_hostlist(group.nodes)) + "\n";
}

std::string compared_value_text(const compare::ComparedMetric& figure, double value) {
  return figure.quantity == compare::ComparedQuantity::rate ? fmt::format("{:6.1f}", value / gigabyte)
                                                            : fmt::format("{:6.2f}", value);
}

std::string shift_cell(const compare::LevelShift& shift) {
  constexpr auto marks = std::to_array<std::string_view>({"", " *", " ?", " !"});
  return fmt::format("{:+6.1f}%{}", 100 * shift.change, marks.at(static_cast<std::size_t>(shift.verdict)));
}

TextRow group_cells(const compare::GroupMetric& pooled) {
  TextRow cells{compared_value_text(pooled.figure, pooled.median), "", "", ""};
  if (!std::isnan(pooled.link_share)) cells[0] += fmt::format(" {:3.0f}%", 100 * pooled.link_share);
  if (pooled.values > 1) {
    const std::string place = pooled.worst_gpu == no_gpu ? fmt::format("numa{}", pooled.worst_numa)
                                                         : std::to_string(pooled.worst_gpu);
    cells[1] = fmt::format("{:5.1f}%", 100 * pooled.spread);
    cells[2] =
        fmt::format("{} {}:{}", compared_value_text(pooled.figure, pooled.worst), pooled.worst_node, place);
  }
  if (pooled.shift) cells[3] = shift_cell(*pooled.shift);
  return cells;
}

/// The groups from `first` on, dealt to tables. Runs stand beside those of the same class.
std::vector<std::vector<std::size_t>> table_bands(const compare::Comparison& comparison, std::size_t first) {
  std::vector<std::vector<std::size_t>> bands;
  for (std::size_t index = first; index < comparison.groups.size(); ++index) {
    const auto band = std::ranges::find_if(bands, [&](const std::vector<std::size_t>& members) {
      const bool same_class =
          comparison.groups[members.front()].hardware_class == comparison.groups[index].hardware_class;
      return members.size() < groups_in_a_band && (same_class || comparison.by != compare::CompareBy::run);
    });
    (band == bands.end() ? bands.emplace_back() : *band).push_back(index);
  }
  return bands;
}

std::string band_table(const compare::Comparison& comparison, const std::vector<std::size_t>& band) {
  std::vector<TextRow> rows{{"GB/s, % of link rate"}};
  std::map<compare::ComparedMetric, TextRow> lines;
  for (const std::size_t index : band) {
    const compare::ComparedGroup& group = comparison.groups[index];
    for (const compare::GroupMetric& pooled : group.figures) {
      TextRow& line = lines[pooled.figure];
      line.resize(rows.front().size());
      line.front() = compared_metric_text(pooled.figure);
      std::ranges::move(group_cells(pooled), std::back_inserter(line));
    }
    rows.front().insert(rows.front().end(),
                        {fmt::format("[{}] median", index + 1), "spread", " worst node:GPU",
                         fmt::format(" vs [{}]", group.reference.value_or(0) + 1)});
  }
  for (auto& [figure, line] : lines) rows.push_back(std::move(line));
  return table_text(rows);
}

/// One line on how a group stands to its reference.
std::string shift_summary(const compare::Comparison& comparison, std::size_t index) {
  const compare::ComparedGroup& group = comparison.groups[index];
  std::map<compare::ShiftVerdict, std::size_t> counts;
  std::set<std::string> unlike;
  std::vector<double> margins;
  const compare::GroupMetric* largest = nullptr;
  for (const compare::GroupMetric& pooled : group.figures) {
    if (!pooled.shift) continue;
    ++counts[pooled.shift->verdict];
    unlike.insert(pooled.unlike.begin(), pooled.unlike.end());
    if (pooled.shift->verdict == compare::ShiftVerdict::within_noise) margins.push_back(pooled.shift->margin);
    if (pooled.shift->verdict == compare::ShiftVerdict::beyond_noise &&
        (largest == nullptr || std::abs(pooled.shift->change) > std::abs(largest->shift->change))) {
      largest = &pooled;
    }
  }
  std::vector<std::string> parts;
  if (largest != nullptr) {
    parts.push_back(fmt::format("{} beyond noise (*), most of all {} by {:+.1f}%",
                                compared_count(counts[compare::ShiftVerdict::beyond_noise], "figure"),
                                compared_metric_text(largest->figure), 100 * largest->shift->change));
  }
  if (!margins.empty()) {
    parts.push_back(fmt::format("{} within noise, which is typically {:.1f}%",
                                compared_count(margins.size(), "figure"), 100 * median(margins)));
  }
  if (const std::size_t count = counts[compare::ShiftVerdict::too_few_nodes]; count > 0) {
    parts.push_back(fmt::format("{} with too few nodes to tell (?): each side needs {}",
                                compared_count(count, "figure"), compare::least_nodes_to_compare));
  }
  if (const std::size_t count = counts[compare::ShiftVerdict::unlike_settings]; count > 0) {
    parts.push_back(fmt::format("{} with unlike settings, not judged (!): {}",
                                compared_count(count, "figure"), fmt::join(unlike, ", ")));
  }
  const bool same_class = comparison.groups[*group.reference].hardware_class == group.hardware_class;
  return fmt::format("[{}] vs [{}]{}: {}\n", index + 1, *group.reference + 1,
                     same_class ? "" : ", which is other hardware", fmt::join(parts, "; "));
}

}  // namespace

std::string compared_metric_text(const compare::ComparedMetric& figure) {
  const std::string test = test_name(figure.key);
  if (figure.quantity == compare::ComparedQuantity::far_over_near)
    return fmt::format("far/near {}, {}", test, name_of(figure.key.scope));
  if (figure.quantity == compare::ComparedQuantity::together_over_alone)
    return fmt::format("{}/solo {}, {}", name_of(figure.key.scope), test, name_of(figure.key.placement));
  return fmt::format("{}, {} {}", test, name_of(figure.key.scope), name_of(figure.key.placement));
}

std::string groups_text(const compare::Comparison& comparison) {
  const std::size_t end = comparison.groups.size();
  const std::size_t first =
      comparison.by == compare::CompareBy::run ? end - std::min(end, most_runs_in_tables) : 0;
  std::string text =
      fmt::format("{}Comparison by {}\n", comparison.simulated ? "SIMULATED " : "", name_of(comparison.by));
  if (first > 0) text += fmt::format("[1] to [{}] are earlier runs: --json has them\n", first);
  for (std::size_t index = first; index < end; ++index) text += group_legend(comparison, index);
  std::string remarks;
  for (std::size_t index = first; index < end; ++index) {
    if (comparison.groups[index].reference) remarks += shift_summary(comparison, index);
  }
  for (const std::string& note : comparison.notes) remarks += printable(note) + '\n';
  if (!remarks.empty()) text += '\n' + remarks;
  for (const auto& band : table_bands(comparison, first)) text += '\n' + band_table(comparison, band);
  return text;
}

}  // namespace linksurvey::output
