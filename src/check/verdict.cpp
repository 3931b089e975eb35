#include "linksurvey/check/verdict.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>
#include <set>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "coverage.hpp"
#include "finding_specs.hpp"
#include "in_halves.hpp"
#include "linksurvey/support/host_match.hpp"
#include "linksurvey/support/hostlist.hpp"
#include "linksurvey/support/text.hpp"
#include "open_items.hpp"
#include "peer_groups.hpp"
#include "requirements.hpp"

namespace linksurvey::check {
namespace {

std::vector<GpuLimits> limits_of_gpus(const RuleContext& run) {
  const MetricId copy = metric_sets().solo_near_copies[0];
  const ClassCriteria* criteria = run.references.criteria;
  std::vector<GpuLimits> limits;
  limits.reserve(run.gpus().size());
  for (const ExaminedGpu& gpu : run.gpus()) {
    const double floor = results::physical_floor_share * gpu.link_rate();
    limits.push_back({gpu.position, gpu.link_rate(),
                      criteria == nullptr ? floor : criteria->floors[copy].at(gpu.place).value_or(floor)});
  }
  return limits;
}

/// Sorts the findings, and gives the node the status that they add up to.
void settle(NodeVerdict& node) {
  std::ranges::stable_sort(node.findings, [](const Finding& first, const Finding& second) {
    return std::tie(second.severity, first.code) < std::tie(first.severity, second.code);
  });
  node.status = node.findings.empty() ? Severity::info : node.findings.front().severity;
}

JobVerdict job_verdict(const NodeVerdict& node, std::vector<Finding> own) {
  std::set<FindingCode> codes;
  for (const Finding& finding : node.findings) {
    if (finding.severity != Severity::info) codes.insert(finding.code);
  }
  std::erase_if(own, [](const Finding& finding) { return finding.severity == Severity::info; });
  return {node.job, node.status, {codes.begin(), codes.end()}, std::move(own)};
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

/// `listed`, spelled as the nodes that reported.
std::vector<std::string> as_reported(std::vector<std::string> listed, const results::ResultSet& fleet) {
  const auto known = std::views::transform(fleet.nodes(), &results::NodeHistory::name);
  return match_hosts(std::move(listed), {known.begin(), known.end()});
}

class Judge {
 public:
  Judge(const results::ResultSet& fleet, const Criteria* criteria)
      : fleet_(fleet), criteria_(criteria), peer_groups_(fleet, criteria) {
    const auto listed = std::views::transform(fleet.expected(), &ExpectedNode::name);
    for (std::size_t index = 0;
         const std::string& name : as_reported({listed.begin(), listed.end()}, fleet)) {
      const ExpectedNode& node = fleet.expected()[index++];
      ExpectedNode& known = expected_.try_emplace(name, node).first->second;
      if (std::isnan(known.silent_since_unix_seconds) ||
          node.silent_since_unix_seconds > known.silent_since_unix_seconds)
        known = node;
    }
  }

  Verdict verdict(const std::vector<std::string>& only) {
    const std::vector<std::string> names = as_reported(only, fleet_);
    const std::unordered_set<std::string> chosen(names.begin(), names.end());
    for (const std::string& name : names) expected_.try_emplace(name, ExpectedNode{name});
    const auto is_chosen = [&](const std::string& name) { return chosen.empty() || chosen.contains(name); };

    Verdict verdict{fleet_.simulated()};
    verdict.nodes.resize(fleet_.nodes().size());
    for (std::size_t first = 0; first < verdict.nodes.size(); first += nodes_in_a_batch) {
      const std::span histories =
          std::span(fleet_.nodes()).subspan(first, std::min(nodes_in_a_batch, verdict.nodes.size() - first));
      std::vector<std::vector<RuleContext>> last_jobs(histories.size());
      for_each_in_halves(histories.size(), histories.size(), [&](std::size_t index) {
        verdict.nodes[first + index] = judge_node(histories[index], last_jobs[index]);
      });
      for (std::size_t index = 0; index < histories.size(); ++index) {
        expected_.erase(histories[index].name);
        if (!is_chosen(histories[index].name)) continue;
        coverage_.add(last_jobs[index]);
        requirements_.add(last_jobs[index]);
      }
    }
    for (const auto& [name, node] : expected_) {
      NodeVerdict& unreported = verdict.nodes.emplace_back(NodeVerdict{name, node.partition});
      add_gap(unreported, "it was expected and never reported", node.reason);
    }
    name_good_peers(verdict.nodes);
    std::erase_if(verdict.nodes, [&](const NodeVerdict& node) { return !is_chosen(node.name); });
    if (!expected_.empty()) std::ranges::stable_sort(verdict.nodes, host_before, &NodeVerdict::name);
    verdict.not_covered = coverage_.sentences();
    verdict.requirements = requirements_.table();
    if (criteria_ != nullptr && chosen.empty()) note_unused_waivers(verdict);
    return verdict;
  }

 private:
  void add_gap(NodeVerdict& node, const std::string& seen, const std::string& reason,
               std::string next_step = "see that the node is up, and run it again") const {
    Finding& gap = node.findings.emplace_back(Finding{FindingCode::not_tested,
                                                      Severity::incomplete,
                                                      {},
                                                      reason.empty() ? seen : seen + ": " + reason,
                                                      "",
                                                      std::move(next_step)});
    if (criteria_ != nullptr) criteria_->waive(node.name, gap);
    settle(node);
  }

  /// These are about a job as a whole, and no run closes them.
  void add_gaps_of_criteria(NodeVerdict& node, std::span<const RuleContext> runs) const {
    if (criteria_ == nullptr || criteria_->classes.empty()) return;
    const ClassCriteria* own = runs.back().references.criteria;
    if (own == nullptr) {
      add_gap(node, "no [[class]] of the criteria matches this node",
              criteria_->nearest_class(runs.back().run.hardware),
              "correct that class or add one, and check again");
      return;
    }
    std::vector<std::string_view> lacking;
    for (const TestKind test : own->tests) {
      const auto ran_it = [&](const RuleContext& run) {
        return std::ranges::count(split(run.run.facts.node.tests, ","), name_of(test)) > 0;
      };
      if (std::ranges::none_of(runs, ran_it)) lacking.push_back(name_of(test));
    }
    if (!lacking.empty())
      add_gap(node, "the criteria ask for tests that were not run",
              fmt::format("{}", fmt::join(lacking, ", ")), "run this node again with them");
  }

  /// Leaves its last job's runs in `runs`.
  NodeVerdict judge_node(const results::NodeHistory& history, std::vector<RuleContext>& runs) const {
    NodeVerdict node{.name = history.name, .hardware_class = history.last_run().hardware.name()};
    OpenItems items(fleet_);
    for (const results::JobRuns& job : history.jobs) {
      runs.clear();
      node.runs.clear();
      for (const results::RunMetrics* run : job) {
        const NodeRecord& record = run->facts.node;
        runs.push_back(examine_run(*run, peer_groups_.references(*run)));
        node.job = record.job;
        node.runs.push_back(record.run);
        if (!record.partition.empty()) node.partition = record.partition;
        if (!run->gpus.empty()) node.gpus = limits_of_gpus(runs.back());
      }
      items.take_job(runs);
      node.findings = items.findings(false);
      settle(node);
      add_gaps_of_criteria(node, runs);
      node.jobs.push_back(job_verdict(node, items.findings(true)));
    }
    const results::RunMetrics& last = history.last_run();
    const double last_seen = std::max(last.facts.node.started_unix_seconds, fleet_.jobs()[last.job].start);
    if (const auto expected = expected_.find(node.name);
        expected != expected_.end() && expected->second.silent_since_unix_seconds > last_seen)
      add_gap(node, "a later job expected it, and it never reported", expected->second.reason);
    return node;
  }

  void note_unused_waivers(Verdict& verdict) const {
    std::set<int> lines;
    for (const Waiver& waiver : criteria_->waivers) lines.insert(waiver.line);
    for (const NodeVerdict& node : verdict.nodes) {
      for (const Finding& finding : node.findings) lines.erase(finding.waiver_line);
    }
    if (!lines.empty())
      verdict.not_covered.push_back(fmt::format(
          "Waivers that matched no finding, by line of the criteria: {}.", fmt::join(lines, ", ")));
  }

  const results::ResultSet& fleet_;
  const Criteria* criteria_;
  PeerGroups peer_groups_;
  std::unordered_map<std::string, ExpectedNode> expected_;
  Coverage coverage_;
  Requirements requirements_;
};

}  // namespace

std::vector<std::string> Verdict::names_with(Severity status) const {
  std::vector<std::string> names;
  for (const NodeVerdict& node : nodes) {
    if (node.status == status) names.push_back(node.name);
  }
  return names;
}

Verdict judge_fleet(const results::ResultSet& fleet, const Criteria* criteria,
                    const std::vector<std::string>& only) {
  if (criteria != nullptr && !fleet.nodes().empty()) criteria->require_fit(fleet.simulated());
  return Judge(fleet, criteria).verdict(only);
}

}  // namespace linksurvey::check
