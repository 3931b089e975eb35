#include "linksurvey/check/table.hpp"

#include <algorithm>
#include <ranges>

#include "classes.hpp"
#include "facts.hpp"
#include "linksurvey/model/imported.hpp"
#include "linksurvey/support/host_match.hpp"
#include "linksurvey/support/hostlist.hpp"
#include "rate_checks.hpp"
#include "waivers.hpp"

namespace linksurvey::check {
namespace {

using results::RunMetrics;

/// About what the standard profile gives.
constexpr std::size_t checks_for_each_gpu = 56;

/// Every node that reported or was expected, in host order.
std::vector<FleetNode> nodes_of(const results::ResultSet& fleet,
                                const std::vector<std::string>& also_expected) {
  std::map<std::string, FleetNode> by_name;
  for (const results::NodeHistory& history : fleet.nodes()) by_name[history.name] = {history.name, &history};
  const auto listed = std::views::transform(fleet.expected(), &ExpectedNode::name);
  for (std::size_t index = 0; const std::string& name : as_reported({listed.begin(), listed.end()}, fleet)) {
    const ExpectedNode& entry = fleet.expected()[index++];
    by_name.try_emplace(name, FleetNode{name});
    std::optional<ExpectedNode>& known = by_name.at(name).expected;
    // A node can be listed twice, under two spellings of its name. The entry of the later missed job counts.
    if (!known || std::isnan(known->silent_since_unix_seconds) ||
        entry.silent_since_unix_seconds > known->silent_since_unix_seconds)
      known = entry;
  }
  for (const std::string& name : also_expected) by_name.try_emplace(name, FleetNode{name});

  std::vector<FleetNode> nodes;
  nodes.reserve(by_name.size());
  for (auto& [name, node] : by_name) nodes.push_back(std::move(node));
  std::ranges::sort(nodes, host_before, &FleetNode::name);
  return nodes;
}

/// A file keeps only the time at which a node stayed silent. The job that ran closest to that time without
/// the node is the one that it missed.
MissedJob missed_job(const results::ResultSet& fleet, const FleetNode& node) {
  if (!node.expected || std::isnan(node.expected->silent_since_unix_seconds)) return {};
  MissedJob missed{node.expected->silent_since_unix_seconds};
  double closest = results::seconds_in_day;
  for (const results::Job& job : fleet.jobs()) {
    const double distance = std::abs(job.start - missed.unix_seconds);
    const auto name_of_node = [](const RunMetrics* run) -> const std::string& {
      return run->facts.node.name;
    };
    if (distance >= closest || is_imported(job.runs.front()->facts.node)) continue;
    closest = distance;
    const bool took_part = std::ranges::binary_search(job.runs, node.name, {}, name_of_node);
    missed.example = took_part ? nullptr : job.runs.front();
  }
  return missed;
}

/// In a confidential mode the processor encrypts every copy, so a low rate says nothing about the link. Only
/// the criteria can say what such a GPU should reach.
void set_aside_encrypted_rates(NodeTable& table) {
  for (Check& check : table.checks) {
    if (!is_measured(check.quantity) || check.status == Status::pass || check.run == nullptr) continue;
    if (!check.has_usable_value()) continue;
    const auto is_confidential = [&](GpuPosition gpu) { return check.run->facts.gpus[gpu].confidential > 0; };
    const bool is_encrypted = spec_of(all_metrics()[check.metric].test).crosses == Crosses::host_link &&
                              std::ranges::any_of(check.part.gpus, is_confidential);
    const bool is_in_criteria =
        check.quantity == Quantity::rate && table.criteria != nullptr &&
        std::ranges::count(table.criteria->rates, check.metric, &RateLine::metric) > 0;
    if (!is_encrypted || is_in_criteria) continue;
    check.status = Status::incomplete;
    check.doubt = Doubt::confidential;
  }
}

Check reported_check(std::string_view answer) {
  return text_check(nullptr, {}, Quantity::reported, std::string(answer), std::string(reported::yes),
                    Status::incomplete);
}

}  // namespace

FleetTables::FleetTables(const results::ResultSet& fleet, const Criteria* criteria,
                         const std::vector<std::string>& also_expected)
    : fleet_(fleet),
      criteria_(criteria),
      has_surveys_(std::ranges::any_of(
          fleet.jobs(), [](const results::Job& job) { return !is_imported(job.runs.front()->facts.node); })),
      nodes_(nodes_of(fleet, also_expected)) {
  if (criteria != nullptr && !fleet.nodes().empty()) criteria->require_fit(fleet.simulated());
  classes_ = std::make_unique<const Classes>(fleet);
}

FleetTables::~FleetTables() = default;

/// Adds the checks on whether the node reported, and on whether a class of the criteria matches it.
/// `is_silent` means that the latest job which expected the node got no result from it.
void FleetTables::add_node_checks(const FleetNode& node, bool is_silent, NodeTable& table) const {
  const bool only_imported = is_imported(table.hardware->facts.node);
  const bool has_no_rate = std::ranges::none_of(table.checks, is_measured, &Check::quantity);
  // If several answers apply, the last one counts. A lack of rates is named only if no other check explains
  // it.
  std::string_view answer = reported::yes;
  if (has_no_rate && table.status() < Status::incomplete) answer = reported::no_rate;
  if (is_silent) answer = reported::not_in_latest_job;
  if (table.is_latest && only_imported && node.expected && has_surveys_) answer = reported::only_imported;
  table.checks.push_back(reported_check(answer));

  if (criteria_ == nullptr || criteria_->classes.empty()) return;
  table.checks.push_back(text_check(table.hardware, {}, Quantity::criteria_class,
                                    table.criteria == nullptr ? "none" : "found", "found", Status::incomplete,
                                    Source::criteria));
}

/// Applies the waivers. Each check keeps its status without them too, because findings need both.
void FleetTables::finish(const FleetNode& node, NodeTable& table) const {
  for (Check& check : table.checks) check.unwaived_status = check.status;
  if (criteria_ != nullptr) apply_waivers(*criteria_, node.name, table.checks);
}

void FleetTables::for_each_table(const FleetNode& node, const std::function<void(NodeTable&&)>& visit) const {
  const MissedJob missed = missed_job(fleet_, node);
  if (node.history == nullptr) {
    NodeTable table{.checks = {reported_check(reported::never)}};
    table.checks.front().asked_by = missed.example;
    finish(node, table);
    visit(std::move(table));
    return;
  }
  Facts facts;
  for (History history(fleet_, *node.history, missed); history.advance();) {
    const RunMetrics& hardware = history.hardware();
    NodeTable table{.job = &history.job(history.current_job()),
                    .hardware = &hardware,
                    .peers = &classes_->peers_of(history),
                    .criteria = criteria_ == nullptr ? nullptr : criteria_->for_class(hardware.hardware),
                    .is_latest = history.is_at_end()};
    const Context context{history, *table.peers, *classes_, table.criteria};
    table.is_order_in_doubt =
        history.current_job() > history.first_job() &&
        history.is_order_in_doubt(*history.job(history.current_job() - 1).back(), *table.job->front());
    facts.add_job(context);
    table.checks.reserve(checks_for_each_gpu * hardware.gpus.size());
    facts.add_to(history, table.checks);
    add_rate_checks(context, table.checks);
    set_aside_encrypted_rates(table);
    add_node_checks(node, history.is_silent(), table);
    finish(node, table);
    visit(std::move(table));
  }
}

NodeTable FleetTables::latest_table(const FleetNode& node) const {
  NodeTable latest;
  for_each_table(node, [&](NodeTable&& table) { latest = std::move(table); });
  return latest;
}

std::vector<std::string> as_reported(std::vector<std::string> listed, const results::ResultSet& fleet) {
  const auto known = std::views::transform(fleet.nodes(), &results::NodeHistory::name);
  return match_hosts(std::move(listed), {known.begin(), known.end()});
}

}  // namespace linksurvey::check
