#include "coverage.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "linksurvey/model/host_link.hpp"
#include "linksurvey/model/imported.hpp"
#include "linksurvey/results/link_path.hpp"
#include "linksurvey/support/hostlist.hpp"
#include "linksurvey/support/text.hpp"
#include "linksurvey/support/units.hpp"
#include "rates.hpp"

namespace linksurvey::diagnose {
namespace {

using check::Check;
using check::NodeTable;
using check::Quantity;
using Omissions = std::vector<std::string>;

/// Returns the metrics that some job tried to measure on the node. They are those that have a check, and
/// those that the run `table.hardware` was asked for, which is usually the node's latest finished run.
MetricSet metrics_tried(const NodeTable& table) {
  MetricSet tried = table.hardware->asked;
  for (const Check& check : table.checks) {
    if (check.quantity == Quantity::rate) tried.set(check.metric);
  }
  return tried;
}

/// Adds an omission that names the main tests and placements which no job ran on the node. It adds another if
/// no job ran the upload alone from near memory.
void note_unrun_tests(const NodeTable& table, Omissions& omissions) {
  using enum TestKind;
  const MetricSet tried = metrics_tried(table);
  std::set<TestKind> tests;
  std::set<Placement> placements;
  for (MetricId id = 0; id < metric_count; ++id) {
    if (!tried[id]) continue;
    tests.insert(all_metrics()[id].test);
    placements.insert(all_metrics()[id].placement);
  }
  std::vector<std::string_view> unrun;
  for (const TestKind test : {copy, duplex, pipeline, kernel_copy, device_copy, host_memory}) {
    if (!tests.contains(test)) unrun.push_back(name_of(test));
  }
  if (!placements.contains(Placement::near)) unrun.emplace_back("near memory");
  if (!placements.contains(Placement::far) && table.hardware->memories.size() > 1)
    unrun.emplace_back("far memory");
  if (!unrun.empty())
    omissions.push_back(fmt::format("Main tests that were left out: {}", fmt::join(unrun, ", ")));
  if (!tried[near_copy(Direction::h2d)])
    omissions.emplace_back(
        "No GPU copied alone from near memory, so a pass says nothing about the rate of the host links");
}

/// Adds an omission for each kind of fact that the run could not read, such as a link's state or its error
/// counters.
void note_lacking_evidence(const NodeTable& table, Omissions& omissions) {
  const results::RunMetrics& run = *table.hardware;
  if (is_imported(run.facts.node)) {
    omissions.emplace_back(
        "Imported from nvbandwidth, whose log has no link state, error counters, far memory, pairs or "
        "other processes: only peers and criteria judge its rates");
  }
  // Adds the omission if it applies to any GPU that was tested.
  const auto note = [&](std::string_view omission, auto applies) {
    const auto was_tested_and_applies = [&](const GpuRecord& gpu) {
      return run.gpus[gpu.gpu].bytes_moved > 0 && applies(gpu);
    };
    if (std::ranges::any_of(run.facts.gpus, was_tested_and_applies)) omissions.emplace_back(omission);
  };
  // In the tests below, a negative count is one that could not be read.
  note("The host link is not PCIe, so at most a loose floor applies",
       [&](const GpuRecord& gpu) { return !copies_over_pcie(gpu); });
  note("The link's state under load is not known", [&](const GpuRecord& gpu) {
    return copies_over_pcie(gpu) && !results::link_path(run, gpu.gpu).trained.known();
  });
  note("Without NVML, other processes on the GPUs could not be seen",
       [](const GpuRecord& gpu) { return gpu.foreign_processes < 0; });
  note("Xid events, ECC errors or row remaps could not be read", [](const GpuRecord& gpu) {
    return gpu.state == GpuState::ready &&
           (gpu.health.xid_count < 0 || gpu.health.ecc_uncorrected < 0 || gpu.health.remap_pending < 0);
  });
  note("Link replays could not be counted",
       [&](const GpuRecord& gpu) { return copies_over_pcie(gpu) && gpu.replays_before < 0; });
}

/// Whether any rate of the table has a value. A missing one is NaN, which is not >= 0.
bool has_any_rate(const NodeTable& table) {
  return std::ranges::any_of(
      table.checks, [](const Check& check) { return check.quantity == Quantity::rate && check.value >= 0; });
}

/// Whether any rate was compared with another node. A class has a median only from two nodes on.
bool has_peers(const NodeTable& table) {
  return std::ranges::any_of(table.checks, [](const Check& check) {
    return check.quantity == Quantity::rate && check.class_median > 0;
  });
}

/// Whether the criteria give any expected rate, as a baseline does. Floors do not count.
bool has_expected_rates(const NodeTable& table) {
  return table.criteria != nullptr &&
         std::ranges::count(table.criteria->rates, check::RateLine::expected, &check::RateLine::kind) > 0;
}

bool has_no_limit_on_gpu_count(const NodeTable& table) {
  return std::ranges::any_of(table.checks, [](const Check& check) {
    return check.quantity == Quantity::gpu_count && check.fail.source == check::Source::none;
  });
}

/// Whether some NUMA node has a rate of host memory, and the survey had under 75% of that node's cores.
bool was_memory_measured_with_few_cores(const NodeTable& table) {
  return std::ranges::any_of(table.hardware->facts.numa_nodes, [&](const NumaNode& numa) {
    const bool has_rate = std::ranges::any_of(table.checks, [&](const Check& check) {
      return check.part.kind == check::Part::memory && NumaId{check.part.number} == numa.os_index &&
             check.value > 0;
    });
    return has_rate && numa.allowed_cores < check::thresholds.least_share_of_cores * numa.cores;
  });
}

/// Says which of the measured rates have weak limits or none, on a node without peers. It leaves out those
/// that have a floor in the criteria.
std::string what_lone_node_lacks(const NodeTable& table) {
  std::vector<std::string_view> effects;
  const auto add_if_without_floor = [&](std::string_view effect, auto is_such_a_rate) {
    bool was_measured = false;
    bool has_floor = false;
    for (const Check& check : table.checks) {
      if (check.quantity != Quantity::rate || !is_such_a_rate(key_of(check))) continue;
      was_measured = true;
      has_floor = has_floor || check.fail.source == check::Source::criteria;
    }
    if (was_measured && !has_floor) effects.push_back(effect);
  };
  add_if_without_floor("duplex has only a loose limit", [](const MetricKey& key) {
    return key.test == TestKind::duplex && key.scope == Scope::solo;
  });
  add_if_without_floor("a slow copy with far memory can only warn", [](const MetricKey& key) {
    return key.test == TestKind::copy && key.placement == Placement::far;
  });
  add_if_without_floor("rates of all GPUs together are not judged", [](const MetricKey& key) {
    return key.test == TestKind::copy && key.scope == Scope::node;
  });
  if (effects.empty())
    effects.emplace_back("rates that the criteria do not name have only loose limits, or none");
  std::string text = "There is no similar node and no baseline to compare with";
  for (std::size_t index = 0; index < effects.size(); ++index) {
    const bool is_last = index + 1 == effects.size();
    const std::string_view separator = is_last ? ", and " : ", ";
    text += fmt::format("{}{}", index == 0 ? ". So " : separator, effects[index]);
  }
  return text;
}

/// Adds an omission for each result that had nothing fit to be compared with, so that a fault in it could
/// pass. A node without any rate gets none.
void note_lacking_references(const NodeTable& table, Omissions& omissions) {
  if (!has_any_rate(table)) return;
  if (!has_peers(table) && !has_expected_rates(table)) omissions.push_back(what_lone_node_lacks(table));
  if (has_no_limit_on_gpu_count(table))
    omissions.emplace_back(
        "A GPU that is gone from the PCI bus would not be noticed. Set `gpus` in the criteria to check the "
        "count");
  if (was_memory_measured_with_few_cores(table))
    omissions.emplace_back("Host memory was measured with too few cores to be compared with other nodes");
  const std::uint64_t buffer = table.hardware->facts.node.buffer_bytes;
  if (has_expected_rates(table) && table.criteria->buffer_bytes > 0 &&
      table.criteria->buffer_bytes != buffer) {
    omissions.push_back(
        fmt::format("The criteria's rates were measured with buffers of {}, and these with {}",
                    size_text(table.criteria->buffer_bytes), size_text(buffer)));
  }
}

/// Adds an omission for each list in the criteria that has fewer values than the node has GPUs. The other
/// GPUs are not held to that line.
void note_short_lists(const NodeTable& table, Omissions& omissions) {
  if (table.criteria == nullptr) return;
  const std::size_t gpus = table.hardware->gpus.size();
  const auto note_if_short = [&](std::string_view name, std::size_t values) {
    // A single value is not a list, and applies to every GPU.
    if (values < 2 || values >= gpus) return;
    omissions.push_back(fmt::format(
        "The criteria's list for \"{}\" has {} values for {} GPUs, so it applies only to GPUs 0-{}", name,
        values, gpus, values - 1));
  };
  note_if_short("link", table.criteria->link.values.size());
  note_if_short("hops", table.criteria->hops.values.size());
  for (const check::RateLine& line : table.criteria->rates) {
    const MetricKey& key = all_metrics()[line.metric];
    // A list for host memory has a value for each NUMA node, and not for each GPU.
    if (key.test != TestKind::host_memory) note_if_short(metric_words(key), line.rates.values.size());
  }
}

/// Says why a waiver that applies to no bad check changes nothing. `names` are the judged nodes, in lower
/// case.
std::string why_waiver_is_unused(const check::Waiver& waiver, const std::set<std::string>& names) {
  if (std::ranges::none_of(waiver.nodes, [&](const std::string& name) { return names.contains(name); }))
    return "none of its nodes is in these results";
  std::string reason = "every check that it names passes without it";
  const bool names_only_quantities = waiver.scope.rates.none() && !waiver.scope.quantities.empty();
  if (!names_only_quantities) return reason;
  // List the quantities that it names. A waiver without `what` names only the mildest checks of its code,
  // which may not be those that the user meant.
  std::vector<std::string_view> named;
  named.reserve(waiver.scope.quantities.size());
  for (const Quantity quantity : waiver.scope.quantities) named.push_back(name_of(quantity));
  return fmt::format("{}. It names only: {}", reason, fmt::join(named, ", "));
}

}  // namespace

std::vector<std::string> omissions_of(const NodeTable& table) {
  Omissions omissions;
  if (table.hardware == nullptr) return omissions;
  note_unrun_tests(table, omissions);
  note_lacking_evidence(table, omissions);
  note_lacking_references(table, omissions);
  note_short_lists(table, omissions);
  return omissions;
}

std::vector<std::string> fold_omissions(const std::vector<NodeVerdict>& nodes) {
  std::map<std::string_view, std::vector<std::string>> names_by_omission;
  std::size_t reported = 0;
  for (const NodeVerdict& node : nodes) {
    if (!node.runs.empty()) ++reported;
    for (const std::string& omission : node.omissions) names_by_omission[omission].push_back(node.name);
  }
  std::vector<std::string> sentences;
  sentences.reserve(names_by_omission.size());
  for (const auto& [omission, names] : names_by_omission) {
    sentences.push_back(names.size() == reported ? fmt::format("{}.", omission)
                                                 : fmt::format("{} ({}).", omission, fold_hostlist(names)));
  }
  return sentences;
}

std::vector<std::string> notes_on_waivers(const check::Criteria& criteria,
                                          const std::vector<NodeVerdict>& nodes) {
  std::set<std::string> names;
  std::set<int> lines_in_use;
  for (const NodeVerdict& node : nodes) {
    names.insert(lower_case(node.name));
    lines_in_use.insert(node.waiver_lines.begin(), node.waiver_lines.end());
  }
  std::vector<std::string> notes;
  for (const check::Waiver& waiver : criteria.waivers) {
    const std::string place = fmt::format("{}:{}", criteria.path, waiver.line);
    for (const std::string& key : waiver.unused_keys)
      notes.push_back(fmt::format("{}: {} has no effect on the checks that this waiver names.", place, key));
    if (lines_in_use.contains(waiver.line)) continue;
    notes.push_back(fmt::format("{}: this waiver changes nothing, because {}.", place,
                                why_waiver_is_unused(waiver, names)));
  }
  return notes;
}

}  // namespace linksurvey::diagnose
