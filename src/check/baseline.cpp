#include "linksurvey/check/baseline.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "linksurvey/check/verdict.hpp"
#include "linksurvey/support/error.hpp"
#include "linksurvey/support/hostlist.hpp"
#include "linksurvey/support/statistics.hpp"
#include "linksurvey/support/text.hpp"
#include "linksurvey/support/units.hpp"
#include "peer_groups.hpp"
#include "shortfall.hpp"

namespace linksurvey::check {
namespace {

/// Criteria know nothing of the scatter, so they get more room than peers do.
constexpr double deviations_to_fail_alone = 5;
/// For figures that vary from run to run by more than the baseline's nodes can show.
constexpr double restless_margin = 0.2;
constexpr double widest_useful_margin = 0.5;

constexpr std::string_view baseline_preface =
    R"(# Criteria for `linksurvey check --criteria` and `linksurvey run --criteria`. Edit them freely.
# Rates are GB/s: one number for every GPU, or a list with one for each position (host-memory: each NUMA node).
# Duplex is the sum of both directions. A node-scope rate is the mean of the GPUs on one uplink.
)";

constexpr std::string_view baseline_waiver_example = R"(
# A waived finding no longer counts, and stays visible with its reason.
# [[waiver]]
# nodes = "gpu007"
# code = "link-limited"
# gpus = [2]
# reason = "x8 riser by design, ticket 1234"
# until = 2030-12-31
)";

/// A limited link is what the criteria are there to declare, and a version does not spoil a figure.
bool is_good_for_baseline(const NodeVerdict& node) {
  return std::ranges::all_of(node.findings, [](const Finding& finding) {
    return finding.severity == Severity::info || finding.code == FindingCode::link_limited ||
           finding.code == FindingCode::config_differs;
  });
}

/// A name that TOML cannot hold is left out, and then matches anything.
std::string toml_text_line(std::string_view key, std::string_view text) {
  if (text.empty() || printable(text) != text) return "";
  std::string quoted;
  for (const char letter : text)
    quoted += letter == '"' || letter == '\\' ? std::string{'\\', letter} : std::string{letter};
  return fmt::format("{} = \"{}\"\n", key, quoted);
}

std::string one_or_list(const std::vector<std::string>& values) {
  return std::ranges::count(values, values.front()) == std::ssize(values)
             ? values.front()
             : fmt::format("[{}]", fmt::join(values, ", "));
}

/// Nothing unless every position has one.
std::string usual_link_line(const ClassNorms& norms) {
  std::vector<std::string> names;
  for (const UsualGpu& gpu : norms.gpus) {
    if (!gpu.link.known()) return "";
    names.push_back(fmt::format("\"{}\"", link_name(gpu.link)));
  }
  return names.empty() ? "" : fmt::format("link = {}  # The slowest hop, under load\n", one_or_list(names));
}

/// One figure's level at each position, and its widest scatter. No rates unless every position has one.
struct BaselineFigure {
  std::vector<double> rates;
  double rel_stddev = 0;
};

BaselineFigure baseline_figure(const PeerLevels& levels, MetricId id, std::size_t nodes) {
  BaselineFigure figure;
  for (const PeerStatsByMetric& position : metric_sets().host_memory[id] ? levels.memories : levels.gpus) {
    if (!position[id].known()) return {};
    figure.rates.push_back(position[id].rate);
    if (nodes >= least_peers)
      figure.rel_stddev = std::max<double>(figure.rel_stddev, position[id].rel_stddev);
  }
  // Positions that differ only by noise get one number, which is also the surer one.
  const double noise = 0.01 + 3 * std::max(figure.rel_stddev, 0.01) / std::sqrt(nodes);
  const double middle = median(figure.rates);
  if (std::ranges::all_of(figure.rates, [&](double rate) { return std::abs(rate / middle - 1) < noise; }))
    std::ranges::fill(figure.rates, middle);
  return figure;
}

std::string baseline_rate_line(MetricId id, const BaselineFigure& figure, double share, bool in_force) {
  std::vector<std::string> rates;
  rates.reserve(figure.rates.size());
  for (const double rate : figure.rates)
    rates.push_back(fmt::format("{:.4g}", std::max(0.001, share * rate / gigabyte)));
  return fmt::format("{}\"{}\" = {}\n", in_force ? "" : "# ", metric_name(all_metrics()[id]),
                     one_or_list(rates));
}

Tolerance tolerance_for_scatter(double rel_stddev) {
  const auto whole_percent = [](double share) {
    return std::min(std::ceil(100 * share) / 100, widest_useful_margin);
  };
  const Tolerance usual;
  return {std::max(usual.warn, whole_percent(deviations_of_a_gap * rel_stddev)),
          std::max(usual.fail, whole_percent(deviations_to_fail_alone * rel_stddev))};
}

std::string baseline_rate_tables(const PeerLevels& levels, std::size_t nodes) {
  const MetricSets& sets = metric_sets();
  const Tolerance tolerance =
      tolerance_for_scatter(baseline_figure(levels, sets.solo_near_copies[0], nodes).rel_stddev);
  std::string expected;
  std::string floors;
  for (MetricId id = 0; id < metric_count; ++id) {
    const BaselineFigure figure = baseline_figure(levels, id, nodes);
    if (figure.rates.empty() || all_metrics()[id].scope == Scope::pair ||
        spec_of(all_metrics()[id].test).yields == Yields::time || (sets.node_scope & sets.pipeline)[id])
      continue;
    const bool steady = sets.device[id] || (all_metrics()[id].test == TestKind::copy && !sets.together[id]);
    const bool restless = sets.host_memory[id] || (!steady && nodes < least_peers);
    const double margin =
        std::max(deviations_to_fail_alone * figure.rel_stddev, restless ? restless_margin : tolerance.fail);
    if (!sets.held_against_peers[id] || margin > widest_useful_margin ||
        (sets.host_memory[id] && nodes < least_peers)) {
      floors += baseline_rate_line(id, figure, 1 - widest_useful_margin, false);
    } else if (restless || (deviations_of_a_gap - 1) * figure.rel_stddev > tolerance.warn) {
      floors += baseline_rate_line(id, figure, 1 - margin, true);
    } else {
      expected += baseline_rate_line(id, figure, 1, true);
    }
  }
  return fmt::format(
      "warn_percent = {:g}  # Under an expected rate, or under the peers\nfail_percent = {:g}\n\n"
      "# What the good nodes gave.\n[class.expected]\n{}\n"
      "# A rate under its floor fails. These figures may scatter too much for the percentages above; those "
      "in "
      "comments are\n"
      "# set to half of what was measured, and are judged only if you take the # away.\n[class.floors]\n{}",
      100 * tolerance.warn, 100 * tolerance.fail, expected, floors);
}

/// The most runs with like settings. Ranks that share a card say little about the card.
std::vector<const results::RunMetrics*> runs_with_usual_settings(
    const std::vector<const results::RunMetrics*>& runs) {
  std::map<PeerSettings, std::vector<const results::RunMetrics*>> by_settings;
  for (const results::RunMetrics* run : runs) by_settings[peer_settings(*run)].push_back(run);
  const auto merit = [](const auto& entry) {
    return std::tuple(!entry.first.second, entry.second.size(), entry.first.first);
  };
  return std::ranges::max_element(by_settings, {}, merit)->second;
}

void add_baseline_class(const results::HardwareClass& hardware,
                        const std::vector<const results::RunMetrics*>& good, Baseline& baseline) {
  const std::vector<const results::RunMetrics*> runs = runs_with_usual_settings(good);
  const ClassNorms norms = class_norms(runs, 1);
  const NodeRecord& first = runs.front()->facts.node;
  std::vector<std::string> names;
  names.reserve(runs.size());
  for (const results::RunMetrics* run : runs) names.push_back(run->facts.node.name);
  const std::string origin = fmt::format("{} good node{}", names.size(), names.size() == 1 ? "" : "s");
  baseline.notes.push_back(
      fmt::format("{}: from {}{}", hardware.name(), origin,
                  names.size() < least_peers ? ", too few to show how figures scatter" : ""));

  PeerLevels levels = peer_levels(runs, {.norms = &norms}, 1);
  for (PeerStatsByMetric& position : levels.gpus) {
    for (MetricId id = 0; id < metric_count; ++id) {
      if (first.share_gpu && metric_sets().together[id]) position[id] = {};
    }
  }
  baseline.text +=
      fmt::format("\n# From {}: {}\n[[class]]\n", origin, printable(fold_hostlist(names))) +
      toml_text_line("system", hardware.system) + toml_text_line("cpu", hardware.cpu_model) +
      toml_text_line("model", hardware.gpu_model) + fmt::format("gpus = {}\n", norms.gpus.size()) +
      usual_link_line(norms) +
      fmt::format("# tests = [\"{}\"]  # A node that did not run these is incomplete\n",
                  printable(fmt::format("{}", fmt::join(split(first.tests, ","), "\", \"")))) +
      fmt::format("buffer = \"{}\"  # What the rates were measured with\n", size_text(first.buffer_bytes)) +
      baseline_rate_tables(levels, runs.size());
}

/// The last run of the job that finished with nothing else on its GPUs, or null.
const results::RunMetrics* undisturbed_run(const results::JobRuns& job) {
  const auto found = std::find_if(job.rbegin(), job.rend(), [](const results::RunMetrics* run) {
    return run->facts.node.ending == Ending::finished &&
           std::ranges::none_of(run->facts.gpus, &GpuRecord::was_disturbed);
  });
  return found == job.rend() ? nullptr : *found;
}

}  // namespace

Baseline make_baseline(const results::ResultSet& fleet) {
  std::set<std::string> good_names;
  for (const NodeVerdict& node : judge_fleet(fleet, nullptr).nodes) {
    if (is_good_for_baseline(node)) good_names.insert(node.name);
  }
  std::map<results::HardwareClass, std::vector<const results::RunMetrics*>> classes;
  for (const results::NodeHistory& history : fleet.nodes()) {
    std::vector<const results::RunMetrics*>& good = classes[history.last_run().hardware];
    const results::RunMetrics* run = undisturbed_run(history.jobs.back());
    if (run != nullptr && good_names.contains(run->facts.node.name)) good.push_back(run);
  }
  if (std::ranges::all_of(classes, [](const auto& entry) { return entry.second.empty(); }))
    throw InputError("no node is good enough for a baseline: 'linksurvey check' says why");

  Baseline baseline{std::string(baseline_preface)};
  if (fleet.simulated())
    baseline.text += "\nsimulated = true  # Made from SIMULATED nodes: real ones are refused\n";
  for (const auto& [hardware, good] : classes) {
    if (good.empty()) {
      baseline.notes.push_back(hardware.name() + ": left out, since it has no good node");
    } else {
      add_baseline_class(hardware, good, baseline);
    }
  }
  baseline.text += baseline_waiver_example;
  return baseline;
}

}  // namespace linksurvey::check
