#include "repeats.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "finding_specs.hpp"
#include "linksurvey/support/text.hpp"

namespace linksurvey::check {
namespace {

bool concern_same_gpu(const Finding& first, const Finding& second) {
  if (first.gpus.empty() || second.gpus.empty()) return first.gpus.empty() && second.gpus.empty();
  return std::ranges::find_first_of(first.pci, second.pci) != first.pci.end();
}

bool is_same_trouble(const Finding& first, const Finding& second) {
  return first.code == second.code && concern_same_gpu(first, second);
}

bool could_show_figure(const RuleContext& run, const Examined& part, MetricId id, Reference reference) {
  if (std::isnan(part.rates[id])) return false;
  if (reference != Reference::peers || part.levels[id].known()) return true;
  const ClassCriteria* criteria = run.references.criteria;
  return criteria != nullptr &&
         (criteria->expected[id].at(part.place) || criteria->floors[id].at(part.place));
}

bool gpu_could_show(const RuleContext& run, const ExaminedGpu& gpu, const Finding& finding) {
  if (gpu.record->state != GpuState::ready) return false;
  if (spec_of(finding.code).retest == Retest::link_state) return gpu.path.trained.known();
  const std::optional<MetricId> id = finding.figure ? find_metric(*finding.figure) : std::nullopt;
  if (!id || finding.figure->scope == Scope::pair) {
    const auto tests = split(run.run.facts.node.tests, ",");
    return gpu.metrics->bytes_moved > 0 &&
           (!finding.figure || std::ranges::count(tests, name_of(finding.figure->test)) > 0);
  }
  if (metric_sets().host_memory[*id]) {
    return std::ranges::any_of(run.memories(), [&](const Examined& memory) {
      return could_show_figure(run, memory, *id, finding.reference);
    });
  }
  const MetricId far_copy = metric_id({.placement = Placement::far, .direction = Direction::h2d});
  if (spec_of(finding.code).retest == Retest::near_and_far && std::isnan(gpu.rates[far_copy])) return false;
  return could_show_figure(run, gpu, *id, finding.reference);
}

/// Whether a run went to its end and measured what it takes to see this failure, were it still there.
/// `gpus_then` is how many the node had when it failed.
bool could_show(const RuleContext& run, const Finding& finding, std::size_t gpus_then) {
  if (run.run.facts.node.ending != Ending::finished) return false;
  for (std::size_t index = 0; index < finding.gpus.size(); ++index) {
    // Addresses can change with the firmware, and positions with a missing card.
    auto gpu = std::ranges::find_if(
        run.gpus(), [&](const ExaminedGpu& other) { return other.record->pci == finding.pci[index]; });
    if (gpu == run.gpus().end() && run.gpus().size() >= gpus_then)
      gpu = std::ranges::find(run.gpus(), finding.gpus[index], &ExaminedGpu::position);
    if (gpu == run.gpus().end() || !gpu_could_show(run, *gpu, finding)) return false;
  }
  return true;
}

/// It has the same finding, or fails the same GPU for another reason.
bool shows_again(const RuleContext& run, const Finding& finding) {
  return std::ranges::any_of(run.findings(), [&](const Finding& other) {
    return is_same_trouble(finding, other) ||
           (other.severity == Severity::fail && concern_same_gpu(finding, other));
  });
}

Finding as_unrepeated(Finding finding) {
  if (finding.code == FindingCode::unstable) return finding;
  finding.seen =
      fmt::format("{} in one run of the job and not in another: {}", name_of(finding.code), finding.seen);
  finding.code = FindingCode::unstable;
  finding.suspected = "a fault that comes and goes, or other work on the node during one run";
  finding.next_step = "look in dmesg, and run this node in a new job with --soak 600";
  return finding;
}

bool asks_for_all_of(const NodeRecord& run, const NodeRecord& other) {
  return std::ranges::all_of(std::array{&NodeRecord::tests, &NodeRecord::placements}, [&](auto list) {
    const std::vector<std::string> asked = split(run.*list, ",");
    return std::ranges::all_of(split(other.*list, ","),
                               [&](const std::string& name) { return std::ranges::count(asked, name) > 0; });
  });
}

/// A run's gaps do not count where another did all of it with none, or a later one has gaps of its own.
bool are_gaps_superseded(const RuleContext& run, std::span<const RuleContext> runs) {
  return std::ranges::any_of(runs, [&](const RuleContext& other) {
    const bool whole = std::ranges::count(other.findings(), Severity::incomplete, &Finding::severity) == 0;
    return &other != &run && (whole || &other > &run) &&
           asks_for_all_of(other.run.facts.node, run.run.facts.node);
  });
}

}  // namespace

std::vector<Finding> findings_of_job(std::span<const RuleContext> runs) {
  std::vector<Finding> findings;
  // The last run's words stand for a finding that repeats.
  for (auto run = runs.rbegin(); run != runs.rend(); ++run) {
    const auto from_later_runs = std::ssize(findings);
    for (Finding finding : run->findings()) {
      if (finding.severity == Severity::incomplete && are_gaps_superseded(*run, runs)) continue;
      const auto repeats_it = [&](const RuleContext& other) {
        return &other != &*run && shows_again(other, finding);
      };
      const auto is_clear_of_it = [&](const RuleContext& other) {
        return &other != &*run && could_show(other, finding, run->gpus().size());
      };
      if (finding.severity == Severity::fail && std::ranges::none_of(runs, repeats_it) &&
          std::ranges::any_of(runs, is_clear_of_it))
        finding = as_unrepeated(std::move(finding));

      const auto later = std::span(findings).first(from_later_runs);
      const auto same =
          std::ranges::find_if(later, [&](const Finding& other) { return is_same_trouble(finding, other); });
      if (same == later.end()) {
        findings.push_back(std::move(finding));
      } else if (finding.severity > same->severity) {
        *same = std::move(finding);
      }
    }
  }
  return findings;
}

std::vector<Finding> failures_not_retested(const std::vector<Finding>& earlier, std::size_t gpus_then,
                                           std::span<const RuleContext> later) {
  std::vector<Finding> standing;
  std::ranges::copy_if(earlier, std::back_inserter(standing), [&](const Finding& finding) {
    return finding.severity == Severity::fail && std::ranges::none_of(later, [&](const RuleContext& run) {
             return shows_again(run, finding) || could_show(run, finding, gpus_then);
           });
  });
  return standing;
}

}  // namespace linksurvey::check
