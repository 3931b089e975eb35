#include "linksurvey/check/baseline.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "limits.hpp"
#include "linksurvey/check/table.hpp"
#include "linksurvey/results/link_path.hpp"
#include "linksurvey/support/error.hpp"
#include "linksurvey/support/hostlist.hpp"
#include "linksurvey/support/statistics.hpp"
#include "linksurvey/support/text.hpp"
#include "linksurvey/support/units.hpp"

namespace linksurvey::check {
namespace {

using results::RunMetrics;
using Runs = std::vector<const RunMetrics*>;

/// The floor of a rate that varies is at least 20% under its median, because a few nodes cannot show how much
/// it varies.
constexpr double least_floor_gap = 0.2;
/// A floor that is only suggested, in a comment, is this far under the median.
constexpr double suggested_floor_gap = 0.5;
/// If every position is within this share of the median of all positions, the line has one number and no
/// list.
constexpr double same_rate_share = 0.03;

constexpr std::string_view baseline_preface =
    R"(# Criteria for `linksurvey check --criteria` and `linksurvey run --criteria`. Edit them freely.
# A node must have a result for every line, so delete the lines of tests that you will not run.
# The health check needs no such edit, because it ignores the lines of tests that it does not run.
# Rates are GB/s: one number for every GPU, or a list with one for each position (host-memory: each NUMA node).
# Duplex is the sum of both directions. A rate together is the mean of the GPUs on one uplink.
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

/// Whether a node's rates may go into a baseline. Each check must pass, or have one of these warnings:
/// - A rate is under a warning limit that is not from its peers. The new criteria will replace that limit.
/// - The slot limits the link. The new criteria will declare that link.
/// - A version or a setting differs, or the machine was replaced.
/// - The link of a NIC or drive is slow, which does not change the GPUs' rates.
bool is_good_for_baseline(const NodeTable& table) {
  return std::ranges::all_of(table.checks, [](const Check& check) {
    if (check.status != Status::warn) return check.status == Status::pass;
    if (check.quantity == Quantity::rate) return check.warn.source != Source::peers;
    return check.quantity == Quantity::slot || check.quantity == Quantity::neighbour_link ||
           check.quantity == Quantity::machine || is_setting(check.quantity);
  });
}

/// Returns the line `key = "text"`, or no line if the text is empty or not printable. Leaving the line out is
/// safe, because a [[class]] without it matches any name.
std::string toml_text_line(std::string_view key, std::string_view text) {
  if (text.empty() || printable(text) != text) return "";
  std::string quoted;
  for (const char letter : text) {
    const bool needs_backslash = letter == '"' || letter == '\\';
    if (needs_backslash) quoted += '\\';
    quoted += letter;
  }
  return fmt::format("{} = \"{}\"\n", key, quoted);
}

/// Returns the line `link = ...`, which gives the usual link of each GPU position. A GPU's link is the
/// slowest hop of its path, and the usual one is the upper quartile of that over the runs. The line says
/// "c2c" if the GPUs use C2C. There is no line if the usual link of some position is unknown.
std::string link_line(const Runs& runs) {
  std::vector<std::string> names;
  for (const GpuRecord& gpu : runs.front()->facts.gpus) {
    if (gpu.host_link == HostLink::c2c) return "link = \"c2c\"\n";
    std::vector<PcieLink> links;
    for (const RunMetrics* run : runs) links.push_back(results::link_path(*run, gpu.gpu).trained);
    const PcieLink link = upper_quartile(links, link_bytes_per_second);
    if (!link.known()) return "";
    names.push_back(fmt::format("\"{}\"", link_name(link)));
  }
  return fmt::format("link = {}  # The slowest hop, under load\n", one_or_list(names));
}

/// Returns the usual link of each hop of the GPU, starting with its own link. That is the upper quartile, by
/// rate, of the links that the runs saw under load. A hop that some run lacks, such as one that a hypervisor
/// invents, gets an unknown link. The list ends at the last known hop, so it may be empty.
std::vector<PcieLink> usual_hops(const Runs& runs, GpuPosition gpu) {
  std::map<int, std::vector<PcieLink>> by_depth;
  for (const RunMetrics* run : runs) {
    for (const Hop* hop : results::link_path(*run, gpu).hops) by_depth[hop->depth].push_back(hop->loaded);
  }
  std::vector<PcieLink> hops;
  for (auto& [depth, links] : by_depth) {
    const bool is_in_every_run = links.size() >= runs.size();
    if (depth < 0 || !is_in_every_run) continue;
    hops.resize(depth);  // This fills the place of each skipped hop with an unknown link.
    hops.push_back(upper_quartile(links, link_bytes_per_second));
  }
  return hops;
}

/// Returns the line `hops = ...`, which gives the usual path of each GPU position. There is no line if some
/// position has no known hop.
std::string hops_line(const Runs& runs) {
  std::vector<std::string> paths;
  for (const GpuRecord& gpu : runs.front()->facts.gpus) {
    const std::vector<PcieLink> hops = usual_hops(runs, gpu.gpu);
    if (hops.empty()) return "";
    paths.push_back(hops_toml(hops));
  }
  return fmt::format("hops = {}  # Each hop, from the GPU up to the root port\n", one_or_list(paths));
}

/// A line of the criteria may list one rate for each position. This returns the part from which each of those
/// rates is read:
/// - For host memory, it is each NUMA node.
/// - For a rate together, it is each GPU's uplink, so GPUs on one uplink get the same part.
/// - For any other rate, and for a soak, it is each GPU.
std::vector<Part> parts_by_position(const RunMetrics& run, const MetricKey& key) {
  std::vector<Part> parts;
  if (key.test == TestKind::host_memory) {
    for (const NumaNode& numa : run.facts.numa_nodes) parts.push_back({Part::memory, {}, numa.os_index});
    return parts;
  }
  const bool by_uplink = key.scope == Scope::node && key.test != TestKind::soak;
  parts.resize(run.gpus.size());
  for (const GpuList& uplink : results::uplink_groups(run)) {
    for (const GpuPosition gpu : uplink)
      parts[gpu] = by_uplink ? Part{Part::uplink, uplink} : Part{Part::gpu, {gpu}};
  }
  return parts;
}

struct Medians {
  std::vector<double> rates;  ///< One for each position
  double scatter = 0;         ///< The widest of any position, as a share of its median
};

/// Returns one metric's median over the runs at each position, and its scatter. The rate of an uplink is
/// divided by its number of GPUs. If all positions are within 3% of their common median, they all get that
/// median. The result has no rates at all if no run has a rate for some position.
Medians medians_of(const Runs& runs, MetricId id) {
  Medians medians;
  for (const Part& part : parts_by_position(*runs.front(), all_metrics()[id])) {
    std::vector<double> rates;
    for (const RunMetrics* run : runs) {
      const double rate = result_in(*run, part, {.metric = id}).value;
      const std::size_t sharers = std::max<std::size_t>(1, part.gpus.size());  // Host memory has no GPUs.
      if (rate > 0) rates.push_back(rate / static_cast<double>(sharers));
    }
    if (rates.empty()) return {};
    medians.rates.push_back(median(rates));
    medians.scatter = std::max(medians.scatter, robust_deviation(std::move(rates)) / medians.rates.back());
  }
  const double middle = median(medians.rates);
  const auto is_the_same = [&](double rate) { return std::abs(rate / middle - 1) < same_rate_share; };
  if (std::ranges::all_of(medians.rates, is_the_same)) std::ranges::fill(medians.rates, middle);
  return medians;
}

/// Returns a line such as `"copy h2d alone near" = 55.2`, whose rates are the share `gap` under the medians.
/// No rate is under 0.001 GB/s, because criteria with less are refused.
std::string rate_line(MetricId id, const Medians& medians, double gap) {
  std::vector<std::string> rates;
  rates.reserve(medians.rates.size());
  for (const double rate : medians.rates)
    rates.push_back(fmt::format("{:.4g}", std::max(0.001, (1 - gap) * rate / gigabyte)));
  return fmt::format("\"{}\" = {}\n", metric_words(all_metrics()[id]), one_or_list(rates));
}

/// Whether the baseline gets a line for this metric. Pairs, latency and rates beside a load get none. Rates
/// together need several GPUs. Neither they nor the soak get a line if the ranks shared a card.
bool belongs_in_baseline(const RunMetrics& run, MetricId id) {
  const MetricKey& key = all_metrics()[id];
  if (key.scope == Scope::pair || key.test == TestKind::beside || spec_of(key.test).yields == Yields::time)
    return false;
  if (key.test == TestKind::soak) return id == soak_metric() && !run.facts.node.share_gpu;
  return key.scope == Scope::solo || (run.gpus.size() > 1 && !run.facts.node.share_gpu);
}

/// Returns the tables `[class.expected]` and `[class.floors]`. A steady rate of one GPU alone gets an
/// expected value, and any other rate gets a floor. The floor is only a comment if the rate depends on the
/// host, or if it is host memory and there are too few nodes to show its scatter.
std::string rate_tables(const Runs& runs) {
  std::string expected;
  std::string floors;
  for (MetricId id = 0; id < metric_count; ++id) {
    if (!belongs_in_baseline(*runs.front(), id)) continue;
    const Medians medians = medians_of(runs, id);
    if (medians.rates.empty()) continue;
    const MetricKey& key = all_metrics()[id];
    const Repeatability repeatability = spec_of(key.test).repeatability;
    const bool too_few_for_memory =
        key.test == TestKind::host_memory && static_cast<double>(runs.size()) < thresholds.nodes_for_scatter;
    if (repeatability == Repeatability::host_dependent || too_few_for_memory) {
      floors += "# " + rate_line(id, medians, suggested_floor_gap);
    } else if (repeatability == Repeatability::steady && key.scope == Scope::solo) {
      expected += rate_line(id, medians, /*gap=*/0);
    } else {
      const double gap_for_scatter = gaps_of(key.test, medians.scatter, Tolerance{}).fail;
      floors += rate_line(id, medians, std::max(least_floor_gap, gap_for_scatter));
    }
  }
  return fmt::format(
      "\n# What the good nodes gave. A rate warns 5% under it, and fails 10% under it.\n"
      "[class.expected]\n{}\n"
      "# A rate under its floor fails. These rates vary too much to have an expected value, so their floors\n"
      "# are 20% to 25% under the good nodes' median. Those in comments are at half of that median, and are\n"
      "# judged only if you take the # away.\n"
      "[class.floors]\n{}",
      expected, floors);
}

/// Groups the runs by their numbers of GPUs and NUMA nodes and by their buffer size, and returns the largest
/// group. A tie goes to the larger buffer. Runs with --share-gpu form groups of their own, which are chosen
/// only if there are no others, because they say little about the card.
Runs largest_group_of_alike_runs(const Runs& runs) {
  std::map<std::tuple<Shape, Shape, std::uint64_t>, Runs> alike;
  for (const RunMetrics* run : runs)
    alike[{shape_of(*run), shape_of(*run, Part::memory), run->facts.node.buffer_bytes}].push_back(run);
  const auto preference = [](const auto& entry) {
    const NodeRecord& node = entry.second.front()->facts.node;
    return std::tuple(!node.share_gpu, entry.second.size(), node.buffer_bytes);
  };
  return std::ranges::max_element(alike, {}, preference)->second;
}

/// Appends to the baseline the [[class]] table that is made from these runs, and a note that says how many
/// nodes it is made from.
void add_class(const results::HardwareClass& hardware, const Runs& runs, Baseline& baseline) {
  const RunMetrics& first = *runs.front();
  std::vector<std::string> names;
  names.reserve(runs.size());
  for (const RunMetrics* run : runs) names.push_back(run->facts.node.name);
  const std::string origin = fmt::format("{} good node{}", names.size(), names.size() == 1 ? "" : "s");
  const bool are_few = static_cast<double>(names.size()) < thresholds.nodes_for_scatter;
  baseline.notes.push_back(fmt::format("{}: from {}{}", hardware.name(), origin,
                                       are_few ? ", too few to show how rates scatter" : ""));

  const std::string tests = fmt::format("{}", fmt::join(split(first.facts.node.tests, ","), "\", \""));
  baseline.text += fmt::format("\n# From {}: {}\n[[class]]\n", origin, printable(fold_hostlist(names)));
  baseline.text += toml_text_line("system", hardware.system) + toml_text_line("cpu", hardware.cpu_model) +
                   toml_text_line("model", hardware.gpu_model);
  baseline.text += fmt::format("gpus = {}\n", results::card_addresses(first).size());
  if (!first.facts.node.share_gpu) baseline.text += link_line(runs) + hops_line(runs);
  baseline.text +=
      fmt::format("# tests = [\"{}\"]  # A node that did not run these is incomplete\n", printable(tests));
  baseline.text += fmt::format("buffer = \"{}\"  # The whole buffer. Each copy moves one piece of it\n",
                               size_text(first.facts.node.buffer_bytes));
  baseline.text += rate_tables(runs);
}

/// The last run of the job that finished with nothing else on its GPUs, or null.
const RunMetrics* undisturbed_run(const results::JobRuns& job) {
  const auto found = std::find_if(job.rbegin(), job.rend(), [](const RunMetrics* run) {
    return run->facts.node.ending == Ending::finished &&
           std::ranges::none_of(run->facts.gpus, &GpuRecord::was_disturbed);
  });
  return found == job.rend() ? nullptr : *found;
}

}  // namespace

Baseline make_baseline(const results::ResultSet& fleet) {
  const FleetTables tables(fleet, nullptr);
  std::map<results::HardwareClass, Runs> classes;
  for (const FleetNode& node : tables.nodes()) {
    if (node.history == nullptr) continue;
    const NodeTable table = tables.latest_table(node);
    Runs& good = classes[table.hardware->hardware];
    const RunMetrics* run = undisturbed_run(*table.job);
    if (run != nullptr && is_good_for_baseline(table)) good.push_back(run);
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
      add_class(hardware, largest_group_of_alike_runs(good), baseline);
    }
  }
  baseline.text += baseline_waiver_example;
  return baseline;
}

}  // namespace linksurvey::check
