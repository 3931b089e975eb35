#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "linksurvey/compare/significance.hpp"
#include "linksurvey/output/overview_output.hpp"
#include "linksurvey/support/text.hpp"
#include "linksurvey/support/text_table.hpp"
#include "words.hpp"

namespace linksurvey::output {
namespace {

/// What the other columns leave of a terminal's width.
constexpr std::size_t name_columns = 19;
constexpr std::size_t job_columns = 26;
constexpr std::size_t most_sudden_changes = 2;
constexpr std::size_t most_drifts = 6;
/// A loss is mentioned only if the GPU keeps less than this share of its rate alone.
constexpr double notable_share = 0.95;
/// Groups that differ by less are called equally fast.
constexpr double tie_share = 0.99;

/// Returns a title for each group, which is its partition, or its GPU model if it has none. Groups that would
/// have the same title are numbered, as in "gpu #1" and "gpu #2".
template <class Group>
std::vector<std::string> titles_of(const std::vector<Group>& groups) {
  std::vector<std::string> names;
  for (const Group& group : groups) {
    constexpr std::string_view maker = "NVIDIA ";
    const std::string& model = group.hardware.gpu_model;
    const std::string short_model = model.starts_with(maker) ? model.substr(maker.size()) : model;
    const std::string name = group.partition.empty() ? short_model : group.partition;
    constexpr std::size_t number_columns = 3;  // For " #2"
    names.push_back(clipped(name.empty() ? "(none)" : name, name_columns - number_columns));
  }
  std::vector<std::string> titles = names;
  for (std::size_t index = 0; index < names.size(); ++index) {
    if (std::ranges::count(names, names[index]) < 2) continue;
    const auto earlier_with_name = std::count(names.data(), &names[index], names[index]);
    titles[index] += fmt::format(" #{}", earlier_with_name + 1);
  }
  return titles;
}

/// Says how much `rates` have lost against `alone`, such as "50% of its rate", which is the mean of both
/// directions. If their losses differ by 5 percentage points or more, it gives only the larger, such as "30%
/// of its upload rate". It is empty if neither direction loses over 5%.
std::string loss_text(const EachWay& rates, const EachWay& alone) {
  const double h2d_kept = rates.h2d / alone.h2d;
  const double d2h_kept = rates.d2h / alone.d2h;
  const double least_kept = std::fmin(h2d_kept, d2h_kept);
  if (std::isnan(least_kept) || least_kept >= notable_share) return {};
  const bool directions_are_alike = std::abs(h2d_kept - d2h_kept) < 1 - notable_share;
  if (directions_are_alike) {
    const double mean_kept = (h2d_kept + d2h_kept) / 2;
    return fmt::format("{:.0f}% of its rate", 100 * (1 - mean_kept));
  }
  return fmt::format("{:.0f}% of its {} rate", 100 * (1 - least_kept),
                     least_kept == h2d_kept ? "upload" : "download");
}

/// Returns a line on the group's hardware, and a line for each thing that costs its GPUs bandwidth: shared
/// uplinks, copying together, far memory and other loads.
std::string explanation_of(const compare::GroupOverview& group) {
  std::vector<std::string> lines{fmt::format("{} per node, in {}", counted(group.gpus_per_node, "GPU"),
                                             printable(group.hardware.name()))};
  std::vector<std::string> lists;
  for (const GpuList& gpus : group.shared) {
    const std::string list = check::gpu_list_text(gpus);
    // Leave out the leading word "GPUs".
    lists.push_back(list.substr(list.find(' ') + 1));
  }
  if (!lists.empty()) lines.push_back(fmt::format("These GPUs share an uplink: {}.", fmt::join(lists, "; ")));
  // The node total is compared with the sum of the rates alone, because the median GPU may share nothing.
  if (const std::string loss = loss_text(group.rates.node_total, group.rates.sum_alone); !loss.empty()) {
    lines.push_back(fmt::format("When all copy together, the average GPU loses {}.", loss));
  } else if (group.gpus_per_node > 1 && group.limited_by == diagnose::Bottleneck::link) {
    lines.emplace_back("With near memory, the GPUs' one-way copies do not slow each other.");
  }
  if (const std::string loss = loss_text(group.rates.far, group.rates.alone); !loss.empty())
    lines.push_back(fmt::format("With far memory, a GPU that copies alone loses {}.", loss));
  std::ranges::move(beside_sentences(group.beside), std::back_inserter(lines));
  return fmt::format("{}", fmt::join(lines, "\n    "));
}

/// Returns the title of the group in which the member `rates` is highest, by the sum of both directions.
/// Groups within 1% of the best are named too, and if that is every group with the rate, it says "all equal".
/// It is empty if fewer than two groups have the rate.
std::string fastest_in(const std::vector<compare::GroupOverview>& groups,
                       const std::vector<std::string>& titles, EachWay compare::CopyRates::*rates) {
  std::vector<std::pair<double, std::string_view>> sums_and_titles;
  for (std::size_t index = 0; index < groups.size(); ++index) {
    const EachWay& both = groups[index].rates.*rates;
    if (both.h2d + both.d2h > 0) sums_and_titles.emplace_back(both.h2d + both.d2h, titles[index]);
  }
  if (sums_and_titles.size() < 2) return {};
  const double best = std::ranges::max(sums_and_titles).first;
  std::vector<std::string_view> names;
  for (const auto& [rate, title] : sums_and_titles) {
    if (rate >= tie_share * best) names.push_back(title);
  }
  return names.size() == sums_and_titles.size() ? "all equal" : fmt::format("{}", fmt::join(names, " and "));
}

/// Returns a line such as "Fastest alone: hopper; together: all equal; node total: ampere". It is empty if
/// there is nothing to compare.
std::string fastest_line(const std::vector<compare::GroupOverview>& groups,
                         const std::vector<std::string>& titles) {
  std::vector<std::string> parts;
  for (const auto& [name, rates] : {std::pair("alone", &compare::CopyRates::alone),
                                    {"together", &compare::CopyRates::together},
                                    {"node total", &compare::CopyRates::node_total}}) {
    if (const std::string fastest = fastest_in(groups, titles, rates); !fastest.empty())
      parts.push_back(fmt::format("{}: {}", name, fastest));
  }
  return parts.empty() ? "" : fmt::format("Fastest {}\n", fmt::join(parts, "; "));
}

std::string changes_text(const std::vector<std::string>& changes) {
  return changes.empty() ? "no version changed" : fmt::format("{}", fmt::join(changes, ", "));
}

/// Shortens a job's id for printing. Outside Slurm an id is a time, "Z-" and a random part, and the random
/// part is enough to find it. Any other id is returned whole.
std::string_view short_job(std::string_view job) {
  const std::size_t time_end = job.find("Z-");
  return time_end == job.npos ? job : job.substr(time_end + 2);
}

/// Returns the CHANGE line of a job that has a sudden change, which `compare` calls a step. It usually gives
/// the change of the rates "alone", because the others follow from those. If "alone" has no step, or another
/// rate changed at least twice as much, it gives the rate that changed most.
std::string sudden_change_line(const compare::TrendPoint& point) {
  const compare::RateStep& largest = point.steps.front();
  const std::string_view alone_view = compare::copy_views.front().name;
  const auto alone = std::ranges::find(point.steps, alone_view, &compare::RateStep::view);
  const bool alone_explains_it =
      alone != point.steps.end() && 2 * std::abs(alone->change) > std::abs(largest.change);
  const std::string_view view = alone_explains_it ? alone_view : largest.view;
  std::vector<std::string> moves;
  for (const Direction direction : copy_directions) {
    for (const compare::RateStep& step : point.steps) {
      if (step.view == view && step.direction == direction)
        moves.push_back(fmt::format("{:+.1f}% {}", 100 * step.change, name_of(direction)));
    }
  }
  return printable(fmt::format("    CHANGE {}, job {}: {} {}; {}", date_text(point.started_unix_seconds),
                               short_job(point.job), view, fmt::join(moves, ", "),
                               changes_text(point.changes))) +
         '\n';
}

/// Returns a table of the group's median rates in each job.
std::string jobs_table(const compare::Trend& trend) {
  std::vector<TextRow> rows{{"  date", "job", "nodes", "alone", "together", "far"}};
  for (const compare::TrendPoint& point : trend.points) {
    rows.push_back({"  " + date_text(point.started_unix_seconds), clipped(point.job, job_columns),
                    std::to_string(point.nodes), each_way_text(point.rates.alone),
                    each_way_text(point.rates.together), each_way_text(point.rates.far)});
  }
  return table_text(rows);
}

/// Returns the remark on a group that shows no sudden change. It says "no sudden change" only if enough nodes
/// were surveyed repeatedly for one to show, and otherwise that there were too few.
std::string remark_without_changes(const compare::Trend& trend) {
  if (trend.points.back().nodes < static_cast<int>(compare::least_nodes_to_compare))
    return "; too few nodes to judge the group";
  const bool could_tell = std::ranges::any_of(trend.points, [](const compare::TrendPoint& point) {
    return point.nodes_surveyed_before >= compare::least_nodes_to_compare;
  });
  return could_tell ? "; no sudden change" : "; too few nodes in common to judge the group";
}

/// Returns a line with one group's first and last rates, and then its largest sudden changes in order of
/// time. With `all`, it gives every sudden change, and a table of every job.
std::string group_history_text(const compare::Trend& trend, const std::string& title, bool all) {
  const compare::TrendPoint& first = trend.points.front();
  const compare::TrendPoint& last = trend.points.back();
  std::vector<const compare::TrendPoint*> changed_jobs;
  for (const compare::TrendPoint& point : trend.points) {
    if (!point.steps.empty()) changed_jobs.push_back(&point);
  }
  const std::size_t shown = all ? changed_jobs.size() : std::min(changed_jobs.size(), most_sudden_changes);
  std::string remark = changed_jobs.empty() ? remark_without_changes(trend) : "";
  if (shown < changed_jobs.size()) remark = fmt::format("; {} sudden changes", changed_jobs.size());
  std::string text = fmt::format("  {}: {} since {}, {} -> {}{}\n", title,
                                 counted(trend.points.size(), "job"), date_text(first.started_unix_seconds),
                                 each_way_text(first.rates.alone), each_way_text(last.rates.alone), remark);
  // Keep the largest changes. The pointers are all into `trend.points`, so sorting them restores the order of
  // time.
  std::ranges::stable_sort(changed_jobs, {}, [](const compare::TrendPoint* point) {
    return -std::abs(point->steps.front().change);
  });
  changed_jobs.resize(shown);
  std::ranges::sort(changed_jobs);
  for (const compare::TrendPoint* point : changed_jobs) text += sudden_change_line(*point);
  return all ? text + jobs_table(trend) : text;
}

/// Says that no GPU drifts, or else that no card had enough jobs to tell.
std::string no_drift_line(const std::vector<compare::Trend>& trends) {
  std::size_t cards_tested = 0;
  for (const compare::Trend& trend : trends) cards_tested += trend.cards_tested;
  if (cards_tested == 0)
    return fmt::format("  It takes {} jobs with the same card to tell whether it is getting slower.\n",
                       compare::least_jobs_for_drift);
  return fmt::format(
      "  No GPU has become slower than the rest of its group, of the {} with at least {} jobs.\n",
      cards_tested, compare::least_jobs_for_drift);
}

/// Returns a DRIFT line for each node with a drifting GPU, the largest loss first. The numbers are those of
/// its worst GPU. Without `all`, only the first six are listed. If no GPU drifts, it returns `no_drift_line`.
std::string drifts_text(const std::vector<compare::Trend>& trends, bool all) {
  std::map<std::string_view, std::vector<const compare::GpuDrift*>> by_node;
  for (const compare::Trend& trend : trends) {
    for (const compare::GpuDrift& drift : trend.drifts) by_node[drift.node].push_back(&drift);
  }
  if (by_node.empty()) return no_drift_line(trends);

  std::multimap<double, std::string, std::greater<>> lines;  // By loss
  for (const auto& [node, drifts] : by_node) {
    std::set<GpuPosition> gpus;
    for (const compare::GpuDrift* drift : drifts) gpus.insert(drift->gpu);
    const compare::GpuDrift& worst = *std::ranges::max(drifts, {}, &compare::GpuDrift::loss);
    const bool came_in_one_job = worst.loss_per_job <= 0;
    const std::string how =
        came_in_one_job
            ? fmt::format("at once in job {}; {}", short_job(worst.since_job), changes_text(worst.changes))
            : fmt::format("over {} jobs, {:.1f}% a job", worst.course.size(), 100 * worst.loss_per_job);
    const std::string direction =
        worst.direction == Direction::none ? "" : fmt::format(" {}", name_of(worst.direction));
    lines.emplace(worst.loss, fmt::format("  DRIFT {} {}: lost {}{:.1f}%{} {}", node,
                                          check::gpu_list_text({gpus.begin(), gpus.end()}),
                                          gpus.size() > 1 ? "up to " : "", 100 * worst.loss, direction, how));
  }
  std::string text;
  for (std::size_t count = 0; const auto& [loss, line] : lines) {
    if (!all && count == most_drifts)
      return text + fmt::format("  and {} more, which --all lists\n", lines.size() - most_drifts);
    text += printable(line) + '\n';
    ++count;
  }
  return text;
}

}  // namespace

std::string overview_text(const std::vector<compare::GroupOverview>& groups, bool simulated) {
  if (groups.empty()) return fmt::format("{}No node has reported a GPU.\n", simulated ? "SIMULATED " : "");
  const std::vector<std::string> titles = titles_of(groups);
  std::vector<TextRow> rows{{"partition", "nodes", "alone", "together", "far", "node total", "limited by"}};
  for (std::size_t index = 0; index < groups.size(); ++index) {
    const compare::CopyRates& rates = groups[index].rates;
    rows.push_back({titles[index], fmt::format("{:5}", groups[index].nodes.size()),
                    each_way_text(rates.alone), each_way_text(rates.together), each_way_text(rates.far),
                    each_way_text(rates.node_total), limiting_part_text(groups[index].limited_by)});
  }
  std::string text =
      fmt::format("{}Median GB/s, upload / download. Alone, together and far are rates of one GPU.\n{}",
                  simulated ? "SIMULATED " : "", table_text(rows));
  text += '\n';
  for (std::size_t index = 0; index < groups.size(); ++index)
    text += fmt::format("{}: {}\n", titles[index], explanation_of(groups[index]));
  return text + fastest_line(groups, titles);
}

std::string trends_text(const std::vector<compare::Trend>& trends, bool all) {
  if (trends.empty()) return {};
  const std::vector<std::string> titles = titles_of(trends);
  std::string text = "\nOver time: each group's median copy alone in GB/s, upload / download\n";
  for (std::size_t index = 0; index < trends.size(); ++index) {
    const bool profiles_differ =
        std::ranges::count(trends, trends[index].profile, &compare::Trend::profile) < std::ssize(trends);
    std::string title = titles[index];
    if (profiles_differ) title += fmt::format(" ({})", name_of(trends[index].profile));
    text += group_history_text(trends[index], title, all);
  }
  return text + drifts_text(trends, all);
}

}  // namespace linksurvey::output
