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

/// The standard profile gives about this many checks for each GPU. The number only serves to reserve memory.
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
    std::optional<ExpectedNode>& kept = by_name.at(name).expected;
    // A node can be listed twice, under two spellings of its name. Keep the entry that was silent later.
    const bool kept_entry_has_time = kept && !std::isnan(kept->silent_since_unix_seconds);
    if (!kept_entry_has_time || entry.silent_since_unix_seconds > kept->silent_since_unix_seconds)
      kept = entry;
  }
  for (const std::string& name : also_expected) by_name.try_emplace(name, FleetNode{name});

  std::vector<FleetNode> nodes;
  nodes.reserve(by_name.size());
  for (auto& [name, node] : by_name) nodes.push_back(std::move(node));
  std::ranges::sort(nodes, host_before, &FleetNode::name);
  return nodes;
}

/// Returns the time of the job that expected the node and got no result from it, and an example of that job's
/// runs. The time is NaN if there is no such job.
///
/// A file keeps only that time, and not the job. So the example is taken from the job that started closest to
/// the time, within a day. Imported logs are skipped. There is no example if no job is that close, or if the
/// node did take part in the closest one.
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

/// Makes a measured check incomplete if it does not pass and its copies were encrypted. In a confidential
/// mode the processor encrypts every copy, so a low rate says nothing about the link. A rate that the
/// criteria name keeps its status, because only they can say what such a GPU should reach.
void set_aside_encrypted_rates(NodeTable& table) {
  for (Check& check : table.checks) {
    const bool has_measured_value =
        is_measured(check.quantity) && check.run != nullptr && check.has_usable_value();
    if (!has_measured_value || check.status == Status::pass) continue;
    const auto is_confidential = [&](GpuPosition gpu) { return check.run->facts.gpus[gpu].confidential > 0; };
    const bool is_encrypted = spec_of(all_metrics()[check.metric].test).crosses == Crosses::host_link &&
                              std::ranges::any_of(check.part.gpus, is_confidential);
    const bool is_in_criteria = check.quantity == Quantity::rate && table.criteria != nullptr &&
                                table.criteria->names_rate(check.metric, check.part, table.hardware->facts);
    if (!is_encrypted || is_in_criteria) continue;
    check.status = Status::incomplete;
    check.doubt = Doubt::confidential;
  }
}

/// Whether a check that does not pass comes from a job that may really have run after the table's own.
bool has_trouble_in_doubtful_order(const History& history, const NodeTable& table) {
  return std::ranges::any_of(table.checks, [&](const Check& check) {
    return check.status != Status::pass && check.run != nullptr &&
           history.is_order_in_doubt(*check.run, *table.job->front());
  });
}

/// Returns the check `reported`, which leaves the node incomplete unless `answer` is "yes".
Check reported_check(std::string_view answer) {
  return text_check(/*run=*/nullptr, {Part::node}, Quantity::reported, std::string(answer),
                    /*wanted=*/std::string(reported::yes), /*otherwise=*/Status::incomplete);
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
  // A check that is incomplete or fails already explains why there are no rates.
  const bool only_passes_or_warns = table.status() < Status::incomplete;
  // If several answers apply, the last one counts.
  std::string_view answer = reported::yes;
  if (has_no_rate && only_passes_or_warns) answer = reported::no_rate;
  if (is_silent) answer = reported::not_in_latest_job;
  // An imported log does not stand in for a survey that was expected, unless all results are imported.
  if (table.is_latest && only_imported && node.expected && has_surveys_) answer = reported::only_imported;
  table.checks.push_back(reported_check(answer));

  if (criteria_ == nullptr || criteria_->classes.empty()) return;
  table.checks.push_back(text_check(table.hardware, {Part::node}, Quantity::criteria_class,
                                    table.criteria == nullptr ? "none" : "found", /*wanted=*/"found",
                                    /*otherwise=*/Status::incomplete, Source::criteria));
}

/// Saves each check's status as `unwaived_status`, because findings need that too, and then applies the
/// waivers of the criteria.
void FleetTables::apply_any_waivers(const FleetNode& node, NodeTable& table) const {
  for (Check& check : table.checks) check.unwaived_status = check.status;
  if (criteria_ != nullptr) apply_waivers(*criteria_, node.name, table.checks);
}

void FleetTables::for_each_table(const FleetNode& node, const std::function<void(NodeTable&&)>& visit) const {
  const MissedJob missed = missed_job(fleet_, node);
  if (node.history == nullptr) {
    NodeTable table{.checks = {reported_check(reported::never)}};
    table.checks.front().asked_by = missed.example;
    apply_any_waivers(node, table);
    visit(std::move(table));
    return;
  }
  // Facts carry over from one job to the next. The checks of rates are worked out anew after each job.
  Facts facts;
  for (History history(fleet_, *node.history, missed); history.advance();) {
    const RunMetrics& hardware = history.hardware();
    NodeTable table{.job = &history.job(history.current_job()),
                    .hardware = &hardware,
                    .peers = &classes_->peers_of(history),
                    .criteria = criteria_ == nullptr ? nullptr : criteria_->for_class(hardware.hardware),
                    .is_latest = history.is_at_end()};
    const Context context{history, *table.peers, *classes_, table.criteria};
    facts.add_job(context);
    table.checks.reserve(checks_for_each_gpu * hardware.gpus.size());
    facts.add_to(history, table.checks);
    add_rate_checks(context, table.checks);
    set_aside_encrypted_rates(table);
    add_node_checks(node, history.is_silent(), table);
    table.is_order_in_doubt = has_trouble_in_doubtful_order(history, table);
    apply_any_waivers(node, table);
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
