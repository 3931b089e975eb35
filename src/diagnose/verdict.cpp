#include "linksurvey/diagnose/verdict.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <unordered_map>

#include "coverage.hpp"
#include "experiments.hpp"
#include "findings.hpp"
#include "linksurvey/results/link_path.hpp"
#include "linksurvey/support/hostlist.hpp"
#include "linksurvey/support/in_parallel.hpp"
#include "rates.hpp"

namespace linksurvey::diagnose {
namespace {

using check::Check;
using check::NodeTable;

/// Returns the rate of each GPU's link, and the floor of its upload alone from near memory. A floor in the
/// criteria replaces the built-in one.
std::vector<GpuLimits> limits_of_gpus(const NodeTable& table) {
  std::vector<GpuLimits> limits;
  for (const GpuRecord& gpu : table.hardware->facts.gpus) {
    const double link = link_bytes_per_second(results::link_path(*table.hardware, gpu.gpu).supported);
    GpuLimits& own = limits.emplace_back(GpuLimits{.gpu = gpu.gpu});
    const bool has_known_pcie_link = link > 0;
    if (!has_known_pcie_link) continue;
    own.link_bytes_per_second = link;
    own.floor_bytes_per_second = check::thresholds.pcie_floor * link;
  }
  if (table.criteria == nullptr) return limits;

  // A floor in the criteria replaces the built-in one on each GPU that has a check on its upload.
  const MetricId upload = near_copy(Direction::h2d);
  for (const check::RateLine& line : table.criteria->rates) {
    if (line.metric != upload || line.kind != check::RateLine::floor) continue;
    for (const Check& check : table.checks) {
      const bool is_upload = check.quantity == check::Quantity::rate && check.metric == upload;
      if (is_upload && check.part.kind == check::Part::gpu)
        limits[check.part.gpus.front()].floor_bytes_per_second =
            line.rate_for(check.part, table.hardware->facts);
    }
  }
  return limits;
}

/// Returns the bottleneck of each GPU whose copy alone from near memory is too slow, even if that is waived,
/// and of each GPU that had follow-up experiments. A GPU is left out if no bottleneck was found.
std::vector<SlowCopy> slow_copies_of(const NodeTable& table) {
  std::vector<SlowCopy> copies;
  for (const GpuRecord& gpu : table.hardware->facts.gpus) {
    const bool is_under_limit = std::ranges::any_of(table.checks, [&](const Check& check) {
      return is_near_copy(check) && check.part.has(gpu.gpu) && check.unwaived_status != Status::pass &&
             !std::isnan(check.value);
    });
    const bool was_followed_up =
        !std::isnan(gpu.follow_ups.cached.h2d) || !std::isnan(gpu.follow_ups.cached.d2h);
    if (!is_under_limit && !was_followed_up) continue;
    SlowCopy copy = conclude_experiments(Troubles(table, /*waiver=*/nullptr), gpu.gpu);
    copy.is_under_limit = is_under_limit;
    if (copy.bottleneck != Bottleneck::none) copies.push_back(std::move(copy));
  }
  return copies;
}

/// Sets the node's class, job, runs and partition from the table, and adds that job to `node.jobs`. `node`
/// must already have the status and the findings of that table.
void record_job(const NodeTable& table, NodeVerdict& node) {
  node.hardware_class = table.hardware->hardware.name();
  node.runs.clear();
  for (const results::RunMetrics* run : *table.job) {
    const NodeRecord& record = run->facts.node;
    node.job = record.job;
    node.runs.push_back(record.run);
    if (!record.partition.empty()) node.partition = record.partition;
  }
  JobVerdict& job = node.jobs.emplace_back(JobVerdict{node.job, node.status});
  std::set<FindingCode> codes;
  for (const Finding& finding : node.findings) {
    if (finding.severity == Status::pass) continue;
    codes.insert(finding.code);
    job.findings.push_back(finding);
  }
  job.codes.assign(codes.begin(), codes.end());
}

/// Copies into `node` what the output needs of its latest table: the GPUs' limits, the slow copies, the
/// criteria for a retest, the omissions, the deciding results and the waivers in use. Checks that pass are
/// dropped unless the node is to be explained, since the tables of a large fleet do not fit in memory.
void keep_latest(NodeTable table, NodeVerdict& node) {
  if (table.hardware != nullptr) {
    node.gpus = limits_of_gpus(table);
    node.slow_copies = slow_copies_of(table);
    node.retest_criteria = check::retest_criteria(table);
  }
  node.omissions = omissions_of(table);
  node.deciding = deciding_results_of(table);
  for (Check& check : table.checks) {
    if (check.waiver != nullptr) node.waiver_lines.push_back(check.waiver->line);
    if (node.is_explained || check.status != Status::pass) node.checks.push_back(std::move(check));
  }
}

/// Gives each finding a node to compare with: the first of the same class that passes without a waiver.
void name_good_peers(std::vector<NodeVerdict>& nodes) {
  std::unordered_map<std::string_view, std::string_view> good;
  for (const NodeVerdict& node : nodes) {
    if (node.status == Status::pass && node.waiver_lines.empty())
      good.try_emplace(node.hardware_class, node.name);
  }
  for (NodeVerdict& node : nodes) {
    const auto peer = good.find(node.hardware_class);
    if (peer == good.end()) continue;
    for (Finding& finding : node.findings) {
      // A shared uplink is the design and not a fault, so there is nothing to compare.
      if (finding.code != FindingCode::shared_uplink) finding.good_peer = peer->second;
    }
  }
}

/// Says which lines of the criteria lack a result on which nodes. An example is: On hgx[098-103], results are
/// missing or unusable for "copy h2d alone far" (contract.toml:16).
std::vector<std::string> notes_on_unmeasured_lines(const check::Criteria& criteria,
                                                   const std::vector<std::vector<check::Standing>>& nodes) {
  using Line = std::pair<int, std::string>;  // Its number in the file, and its name
  std::map<Line, std::vector<std::string>> nodes_by_line;
  for (const std::vector<check::Standing>& standings : nodes) {
    for (const check::Standing& standing : standings) {
      // A standing is about one node, so its worst node is that node.
      const check::Requirement& own = standing.requirement;
      if (own.not_measured > 0) nodes_by_line[{standing.line, standing.words}].push_back(own.worst_node);
    }
  }
  // Lines that the same nodes lack are told in one sentence, since a quick run lacks most of a baseline.
  std::map<std::string, std::vector<Line>> lines_by_hostlist;
  for (auto& [line, names] : nodes_by_line)
    lines_by_hostlist[fold_hostlist(std::move(names))].push_back(line);

  std::vector<std::string> notes;
  for (const auto& [hostlist, lines] : lines_by_hostlist) {
    const auto& [number, name] = lines.front();
    const std::string several =
        lines.size() == 1 ? "" : fmt::format("{} lines of the criteria, such as ", lines.size());
    notes.push_back(fmt::format("On {}, results are missing or unusable for {}\"{}\" ({}:{}).", hostlist,
                                several, name, criteria.path, number));
  }
  return notes;
}

/// Judges the node after each of its jobs, and leaves its latest verdict in `node`. With `wants_standings`,
/// it returns how the node's latest table meets each line of the criteria. Otherwise it returns an empty
/// list.
std::vector<check::Standing> judge_node(const check::FleetTables& tables, const check::FleetNode& listed,
                                        const check::Criteria* criteria, bool wants_standings,
                                        NodeVerdict& node) {
  node.name = listed.name;
  if (listed.history == nullptr && listed.expected) node.partition = listed.expected->partition;
  std::vector<check::Standing> standings;
  tables.for_each_table(listed, [&](NodeTable&& table) {
    node.status = table.status();
    node.findings = findings_of(listed, table, criteria);
    if (table.job != nullptr) record_job(table, node);
    if (!table.is_latest) return;
    if (wants_standings) standings = check::standings_of(node.name, table);
    keep_latest(std::move(table), node);
  });
  return standings;
}

bool has_doubt(const NodeVerdict& node, check::Doubt doubt) {
  return std::ranges::any_of(
      node.checks, [&](const Check& check) { return check.status != Status::pass && check.doubt == doubt; });
}

}  // namespace

bool NodeVerdict::fails_by_fact() const {
  return std::ranges::any_of(checks, [](const Check& check) {
    return check.status == Status::fail && !check::is_measured(check.quantity);
  });
}

bool NodeVerdict::has_unconfirmed_rate() const { return has_doubt(*this, check::Doubt::unconfirmed); }

bool NodeVerdict::is_disturbed() const {
  return has_doubt(*this, check::Doubt::gpu_in_use) || has_doubt(*this, check::Doubt::busy_host);
}

Bottleneck NodeVerdict::bottleneck_of_slow_copies() const {
  const auto slow_gpus = std::ranges::count(slow_copies, true, &SlowCopy::is_under_limit);
  const bool are_most_slow = 2 * slow_gpus > std::ssize(gpus);
  if (!are_most_slow) return Bottleneck::none;
  const auto gpus_with = [&](const SlowCopy& copy) {
    return std::ranges::count(slow_copies, copy.bottleneck, &SlowCopy::bottleneck);
  };
  return std::ranges::max_element(slow_copies, {}, gpus_with)->bottleneck;
}

std::vector<std::string> Verdict::names_with(Status status) const {
  std::vector<std::string> names;
  for (const NodeVerdict& node : nodes) {
    if (node.status == status) names.push_back(node.name);
  }
  return names;
}

const NodeVerdict* Verdict::find(const std::string& name) const {
  const auto found = std::ranges::lower_bound(nodes, name, host_before, &NodeVerdict::name);
  return found == nodes.end() || found->name != name ? nullptr : &*found;
}

Verdict judge_fleet(const results::ResultSet& fleet, const check::Criteria* criteria,
                    const std::vector<std::string>& only, const std::vector<std::string>& explained) {
  std::vector<std::string> chosen = check::as_reported(only, fleet);
  std::vector<std::string> to_explain = check::as_reported(explained, fleet);
  std::ranges::sort(chosen);
  std::ranges::sort(to_explain);
  const auto is_chosen = [&](const std::string& name) {
    return chosen.empty() || std::ranges::binary_search(chosen, name);
  };
  const check::FleetTables tables(fleet, criteria, chosen);

  Verdict verdict{fleet.simulated(), std::vector<NodeVerdict>(tables.nodes().size())};
  std::vector<std::vector<check::Standing>> standings(verdict.nodes.size());
  in_parallel(verdict.nodes.size(), [&](std::size_t index) {
    const check::FleetNode& listed = tables.nodes()[index];
    NodeVerdict& node = verdict.nodes[index];
    node.is_explained = std::ranges::binary_search(to_explain, listed.name);
    standings[index] = judge_node(tables, listed, criteria, /*wants_standings=*/is_chosen(listed.name), node);
  });
  // Nodes that were not chosen are judged too, because they can be the good peers of those that were.
  name_good_peers(verdict.nodes);
  std::erase_if(verdict.nodes, [&](const NodeVerdict& node) { return !is_chosen(node.name); });

  verdict.requirements = check::requirements_of(standings);
  verdict.not_covered = fold_omissions(verdict.nodes);
  if (criteria == nullptr) return verdict;
  std::ranges::move(notes_on_unmeasured_lines(*criteria, standings), std::back_inserter(verdict.not_covered));
  // With only some nodes chosen, a waiver that seems unused may be for one of the others.
  if (chosen.empty())
    std::ranges::move(notes_on_waivers(*criteria, verdict.nodes), std::back_inserter(verdict.not_covered));
  return verdict;
}

}  // namespace linksurvey::diagnose
