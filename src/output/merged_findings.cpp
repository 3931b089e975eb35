#include "merged_findings.hpp"

#include <algorithm>
#include <map>
#include <utility>

namespace linksurvey::output {
namespace {

/// Adds the finding's GPUs and their addresses to `merged`. The finding also becomes the one that is quoted,
/// if its rate is further short of what was expected.
void merge_finding(MergedFinding& merged, const diagnose::Finding& finding) {
  std::map<GpuPosition, std::string> addresses;
  for (const diagnose::Finding* source : {&std::as_const(merged.worst), &finding}) {
    for (std::size_t index = 0; index < source->gpus.size(); ++index)
      addresses[source->gpus[index]] = source->pci[index];
  }
  if (is_further_short(finding, merged.worst)) merged.worst = finding;
  merged.worst.gpus.clear();
  merged.worst.pci.clear();
  for (const auto& [gpu, pci] : addresses) {
    merged.worst.gpus.push_back(gpu);
    merged.worst.pci.push_back(pci);
  }
  ++merged.count;
}

bool can_merge(const diagnose::Finding& first, const diagnose::Finding& second) {
  const bool have_same_cause =
      first.severity == second.severity && first.code == second.code && first.waiver == second.waiver;
  return have_same_cause && likeness_of(first) == likeness_of(second);
}

}  // namespace

bool is_further_short(const diagnose::Finding& first, const diagnose::Finding& second) {
  return first.measured / first.expected < second.measured / second.expected;
}

std::string likeness_of(const diagnose::Finding& finding) {
  std::string likeness = finding.suspected;
  if (finding.hop) likeness += link_name(finding.hop->trained) + link_name(finding.hop->expected);
  const bool hop_is_above_gpus = finding.hop && std::ranges::count(finding.pci, finding.hop->lower_pci) == 0;
  if (hop_is_above_gpus) likeness += "uplink";
  if (finding.metric && !finding.class_wide) likeness += name_of(finding.metric->test);
  // A finding about neither a hop nor a rate is like another only if both say exactly the same.
  if (!finding.hop && !finding.metric) likeness += finding.seen;
  return likeness;
}

bool do_alike_findings_differ_in_numbers(const diagnose::Finding& finding) {
  return (finding.hop || finding.metric) && finding.code != diagnose::FindingCode::class_slow;
}

std::string_view severity_label(const diagnose::Finding& finding) {
  // The labels are in the order of Status.
  constexpr auto labels = std::to_array<std::string_view>({"INFO", "WARN", "INCOMPLETE", "FAIL"});
  return finding.waiver.empty() ? labels.at(static_cast<std::size_t>(finding.severity)) : "WAIVED";
}

std::vector<MergedFinding> merged_findings(const diagnose::NodeVerdict& node) {
  std::vector<MergedFinding> merged;
  for (const diagnose::Finding& finding : node.findings) {
    if (!merged.empty() && can_merge(merged.back().worst, finding)) {
      merge_finding(merged.back(), finding);
    } else {
      merged.push_back({&node, finding});
    }
  }
  return merged;
}

std::vector<MergedFinding> separate_findings(const diagnose::NodeVerdict& node) {
  std::vector<MergedFinding> separate;
  separate.reserve(node.findings.size());
  for (const diagnose::Finding& finding : node.findings) separate.push_back({&node, finding});
  return separate;
}

std::string_view example_prefix(const MergedFinding& merged) {
  const bool is_only_an_example = merged.count > 1 && do_alike_findings_differ_in_numbers(merged.worst);
  return is_only_an_example ? on_the_worst_words : "";
}

std::string merged_message(const MergedFinding& merged) {
  diagnose::Finding quoted = merged.worst;
  quoted.seen.insert(0, example_prefix(merged));
  return diagnose::finding_message(quoted);
}

}  // namespace linksurvey::output
