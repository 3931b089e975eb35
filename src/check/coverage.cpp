#include "coverage.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "linksurvey/model/imported.hpp"
#include "linksurvey/support/hostlist.hpp"
#include "linksurvey/support/text.hpp"
#include "linksurvey/support/units.hpp"

namespace linksurvey::check {
namespace {

using Omissions = std::vector<std::string>;

void note_unrun_tests(std::span<const RuleContext> runs, Omissions& omissions) {
  using enum TestKind;
  const auto was_asked = [&](std::string NodeRecord::*list, std::string_view name) {
    return std::ranges::any_of(runs, [&](const RuleContext& run) {
      return std::ranges::count(split(run.run.facts.node.*list, ","), name) > 0;
    });
  };
  std::vector<std::string_view> unrun;
  for (const TestKind test : {copy, duplex, pipeline, kernel_copy, device_copy, host_memory}) {
    if (!was_asked(&NodeRecord::tests, name_of(test))) unrun.push_back(name_of(test));
  }
  if (!was_asked(&NodeRecord::placements, "near")) unrun.emplace_back("near memory");
  if (!was_asked(&NodeRecord::placements, "far") && runs.back().memories().size() > 1)
    unrun.emplace_back("far memory");
  if (!unrun.empty()) omissions.push_back(fmt::format("Not tested: {}", fmt::join(unrun, ", ")));
  if (!was_asked(&NodeRecord::tests, "copy") || !was_asked(&NodeRecord::placements, "near"))
    omissions.emplace_back("With no solo near copy, a pass says nothing about the rate of the host links");
}

void note_lacking_evidence(const RuleContext& run, Omissions& omissions) {
  if (is_imported(run.run.facts.node)) {
    omissions.emplace_back(
        "Imported from nvbandwidth, whose log has no link state, error counters, far memory, pairs or "
        "other processes: only peers and criteria judge its rates");
  }
  const auto note = [&](std::string_view omission, auto applies) {
    const auto was_used_and_lacks = [&](const ExaminedGpu& gpu) {
      return gpu.metrics->bytes_moved > 0 && applies(gpu);
    };
    if (std::ranges::any_of(run.gpus(), was_used_and_lacks)) omissions.emplace_back(omission);
  };
  const auto is_pcie = [](const ExaminedGpu& gpu) {
    return gpu.record->host_link != HostLink::c2c && gpu.record->host_link != HostLink::nvlink;
  };
  note("The host link is not PCIe, so at most a loose floor applies",
       [&](const ExaminedGpu& gpu) { return !is_pcie(gpu); });
  note("The link's state under load is not known",
       [&](const ExaminedGpu& gpu) { return is_pcie(gpu) && !gpu.path.trained.known(); });
  note("Without NVML, other processes on the GPUs could not be seen",
       [](const ExaminedGpu& gpu) { return gpu.record->foreign_processes < 0; });
  note("Xid events, ECC errors or row remaps could not be read", [](const ExaminedGpu& gpu) {
    const GpuHealth& health = gpu.record->health;
    return gpu.record->state == GpuState::ready &&
           (health.xid_count < 0 || health.ecc_uncorrected < 0 || health.remap_pending < 0);
  });
  note("Link replays could not be counted",
       [&](const ExaminedGpu& gpu) { return is_pcie(gpu) && gpu.record->replays_before < 0; });
}

void note_lacking_references(const RuleContext& run, Omissions& omissions) {
  const ClassCriteria* criteria = run.references.criteria;
  MetricSet measured;
  MetricSet with_peers;
  for (const ExaminedGpu& gpu : run.gpus()) {
    for (MetricId id = 0; id < metric_count; ++id) {
      if (!std::isnan(gpu.metrics->readings[id].judged)) measured.set(id);
      if (gpu.level(id).known() && !gpu.levels_from_own_node) with_peers.set(id);
    }
  }
  if (measured.none()) return;
  const auto is_given = [](const ByPosition<double>& rates) { return !rates.values.empty(); };
  const bool expects_rates = criteria != nullptr && std::ranges::any_of(criteria->expected, is_given);
  if (with_peers.none() && !expects_rates) {
    omissions.push_back(
        fmt::format("With fewer than {} sound peers and no baseline, only gross faults show in duplex, far "
                    "and all-at-once figures",
                    least_peers));
  }
  if (!run.references.norms->count_agreed && (criteria == nullptr || criteria->gpus == 0))
    omissions.emplace_back(
        "With no peers and no 'gpus' in the criteria, a GPU that is off the bus is not missed");
  for (const ExaminedMemory& memory : run.memories()) {
    const auto has_rate = [](const results::Reading& reading) { return reading.judged > 0; };
    if (!memory.has_enough_cores &&
        std::ranges::any_of(run.run.memories[&memory - run.memories().data()], has_rate)) {
      omissions.emplace_back("Host memory was measured with too few cores to be judged");
      break;
    }
  }
  const std::uint64_t buffer = run.run.facts.node.buffer_bytes;
  if (expects_rates && criteria->buffer_bytes > 0 && criteria->buffer_bytes != buffer) {
    omissions.push_back(
        fmt::format("The criteria's rates were measured with buffers of {}, and these with {}",
                    size_text(criteria->buffer_bytes), size_text(buffer)));
  }
}

void note_unmeasured_requirements(std::span<const RuleContext> runs, Omissions& omissions) {
  const ClassCriteria* criteria = runs.back().references.criteria;
  if (criteria == nullptr) return;
  std::set<std::string_view> tests;
  for (MetricId id = 0; id < metric_count; ++id) {
    const auto has_it = [&](const Examined& part) { return part.rates[id] >= 0; };
    const auto judged_it = [&](const RuleContext& run) {
      return std::ranges::any_of(run.gpus(), has_it) || std::ranges::any_of(run.memories(), has_it);
    };
    if (criteria->speaks_of(id) && std::ranges::none_of(runs, judged_it))
      tests.insert(name_of(all_metrics()[id].test));
  }
  if (!tests.empty())
    omissions.push_back(
        fmt::format("The criteria have rates that were not judged, of {}", fmt::join(tests, ", ")));
}

}  // namespace

void Coverage::add(std::span<const RuleContext> runs) {
  ++nodes_;
  Omissions omissions;
  note_unrun_tests(runs, omissions);
  note_lacking_evidence(runs.back(), omissions);
  note_lacking_references(runs.back(), omissions);
  note_unmeasured_requirements(runs, omissions);
  for (const std::string& omission : omissions)
    nodes_by_omission_[omission].push_back(runs.back().run.facts.node.name);
}

std::vector<std::string> Coverage::sentences() const {
  std::vector<std::string> sentences;
  sentences.reserve(nodes_by_omission_.size());
  for (const auto& [omission, names] : nodes_by_omission_)
    sentences.push_back(names.size() == nodes_ ? omission + "."
                                               : fmt::format("{} ({}).", omission, fold_hostlist(names)));
  return sentences;
}

}  // namespace linksurvey::check
