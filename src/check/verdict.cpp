#include "linksurvey/check/verdict.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <unordered_map>
#include <utility>

#include "coverage.hpp"
#include "finding_specs.hpp"
#include "linksurvey/support/hostlist.hpp"
#include "linksurvey/support/text.hpp"
#include "peer_groups.hpp"
#include "repeats.hpp"

namespace linksurvey::check {
namespace {

/// Applies the criteria's waivers, and remembers which of them were needed.
class WaiverBook {
 public:
  explicit WaiverBook(const Criteria* criteria) {
    if (criteria != nullptr) waivers_ = criteria->waivers;
  }

  /// Also sorts the findings, and returns the status that they add up to.
  Severity settle(const std::string& node, std::vector<Finding>& findings) {
    for (Finding& finding : findings) {
      if (finding.severity == Severity::info) continue;
      const auto waiver =
          std::ranges::find_if(waivers_, [&](const Waiver& one) { return one.covers(node, finding); });
      if (waiver == waivers_.end()) continue;
      used_.insert(&*waiver);
      finding.waiver = waiver->reason;
      finding.waived_severity = std::exchange(finding.severity, Severity::info);
    }
    std::ranges::stable_sort(findings, [](const Finding& first, const Finding& second) {
      return std::tie(second.severity, first.code) < std::tie(first.severity, second.code);
    });
    return findings.empty() ? Severity::info : findings.front().severity;
  }

  void note_unused(std::vector<std::string>& sentences) const {
    std::string lines;
    for (const Waiver& waiver : waivers_) {
      if (!used_.contains(&waiver)) lines += fmt::format("{}{}", lines.empty() ? "" : ", ", waiver.line);
    }
    if (!lines.empty())
      sentences.push_back(
          fmt::format("Waivers that matched no finding, by line of the criteria: {}.", lines));
  }

 private:
  std::span<const Waiver> waivers_;
  std::set<const Waiver*> used_;
};

std::vector<GpuLimits> limits_of_gpus(const RuleContext& run) {
  std::vector<GpuLimits> limits;
  limits.reserve(run.gpus().size());
  for (const ExaminedGpu& gpu : run.gpus())
    limits.push_back({gpu.position, gpu.link_rate(), results::physical_floor_share * gpu.link_rate()});
  return limits;
}

JobVerdict job_verdict(const NodeVerdict& node, std::string_view carried_over) {
  std::set<FindingCode> codes;
  std::vector<Finding> own;
  for (const Finding& finding : node.findings) {
    if (finding.severity == Severity::info) continue;
    codes.insert(finding.code);
    if (!finding.seen.ends_with(carried_over)) own.push_back(finding);
  }
  return {node.job, node.status, {codes.begin(), codes.end()}, std::move(own)};
}

/// Moves a node's verdict on by one job.
void take_job(NodeVerdict& node, std::span<const RuleContext> runs, WaiverBook& waivers) {
  constexpr std::string_view not_retested = " (in an earlier job; no later one has tested this again)";
  std::vector<Finding> standing = failures_not_retested(node.findings, node.gpus.size(), runs);
  node.findings = findings_of_job(runs);
  for (Finding& finding : standing) {
    if (!finding.seen.ends_with(not_retested)) finding.seen += not_retested;
    node.findings.push_back(std::move(finding));
  }
  node.runs.clear();
  for (const RuleContext& run : runs) {
    const NodeRecord& record = run.run.facts.node;
    node.name = record.name;
    node.job = record.job;
    node.runs.push_back(record.run);
    if (!record.partition.empty()) node.partition = record.partition;
    if (!run.gpus().empty()) node.gpus = limits_of_gpus(run);
  }
  node.status = waivers.settle(node.name, node.findings);
  node.jobs.push_back(job_verdict(node, not_retested));
}

void add_unreported_nodes(const std::vector<ExpectedNode>& expected, WaiverBook& waivers,
                          std::vector<NodeVerdict>& nodes) {
  std::set<std::string> reported;
  for (const NodeVerdict& node : nodes) reported.insert(lower_case(node.name));
  for (const ExpectedNode& node : expected) {
    if (!reported.insert(lower_case(node.name)).second) continue;
    NodeVerdict& verdict = nodes.emplace_back(NodeVerdict{node.name, node.partition});
    verdict.findings.push_back(
        {FindingCode::not_tested,
         Severity::incomplete,
         {},
         "it was expected and never reported" + (node.reason.empty() ? "" : ": " + node.reason),
         "",
         "see that the node is up, and run it again"});
    verdict.status = waivers.settle(node.name, verdict.findings);
  }
  std::ranges::stable_sort(nodes, host_before, &NodeVerdict::name);
}

void name_good_peers(std::vector<NodeVerdict>& nodes) {
  std::unordered_map<std::string_view, std::string_view> good;
  for (const NodeVerdict& node : nodes) {
    const bool clean =
        node.status == Severity::info &&
        std::ranges::all_of(node.findings, [](const Finding& finding) { return finding.waiver.empty(); });
    if (clean) good.try_emplace(node.hardware_class, node.name);
  }
  for (NodeVerdict& node : nodes) {
    const auto peer = good.find(node.hardware_class);
    if (peer == good.end()) continue;
    for (Finding& finding : node.findings) {
      if (finding.code != FindingCode::shared_uplink) finding.good_peer = peer->second;
    }
  }
}

}  // namespace

std::vector<std::string> Verdict::names_with(Severity status) const {
  std::vector<std::string> names;
  for (const NodeVerdict& node : nodes) {
    if (node.status == status) names.push_back(node.name);
  }
  return names;
}

Verdict judge_fleet(const results::ResultSet& fleet, const Criteria* criteria) {
  if (criteria != nullptr && !fleet.nodes().empty()) criteria->require_fit(fleet.simulated());
  const PeerGroups peer_groups(fleet, criteria);
  WaiverBook waivers(criteria);
  Coverage coverage;
  Verdict verdict{fleet.simulated()};
  for (const results::NodeHistory& history : fleet.nodes()) {
    NodeVerdict& node = verdict.nodes.emplace_back();
    std::vector<RuleContext> runs;
    for (const results::JobRuns& job : history.jobs) {
      runs.clear();
      for (const results::RunMetrics* run : job)
        runs.push_back(examine_run(*run, peer_groups.references(*run)));
      take_job(node, runs, waivers);
    }
    node.hardware_class = history.last_run().hardware.name();
    coverage.add(runs, criteria != nullptr && !criteria->classes.empty());
  }
  add_unreported_nodes(fleet.expected(), waivers, verdict.nodes);
  name_good_peers(verdict.nodes);
  verdict.not_covered = coverage.sentences();
  waivers.note_unused(verdict.not_covered);
  return verdict;
}

}  // namespace linksurvey::check
