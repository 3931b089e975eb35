#include "overview_json.hpp"

#include "linksurvey/output/overview_output.hpp"
#include "linksurvey/support/units.hpp"
#include "linksurvey/support/version.hpp"
#include "words.hpp"

namespace linksurvey::output {
namespace {

using Json = nlohmann::ordered_json;

/// NaN is written as null.
Json each_way_json(const EachWay& rates) {
  Json json = Json::object();
  json["h2d"] = rates.h2d / gigabyte;
  json["d2h"] = rates.d2h / gigabyte;
  return json;
}

/// Adds the members "alone", "together", "far" and "node_total".
void add_rates(const compare::CopyRates& rates, Json& json) {
  for (const compare::CopyView& view : compare::copy_views)
    json[std::string(view.name)] = each_way_json(rates.*view.rates);
  json["node_total"] = each_way_json(rates.node_total);
}

Json latency_json(const compare::Latency& latency) { return {{"near", latency.near}, {"far", latency.far}}; }

/// Returns an object with a member for each load: "nic", "drive" and "command".
Json beside_json(const std::vector<compare::BesideRates>& loads) {
  // The names are in the order of BesideState.
  constexpr auto states = std::to_array<std::string_view>({"absent", "not-measured", "measured"});
  Json json = Json::object();
  for (const compare::BesideRates& beside : loads) {
    Json own = each_way_json(beside.rates);
    own["h2d_cost_percent"] = 100 * beside.cost.h2d;
    own["d2h_cost_percent"] = 100 * beside.cost.d2h;
    own["load"] = each_way_json(beside.load_rates);
    own["load"]["alone"] = beside.load_alone / gigabyte;
    own["state"] = states.at(static_cast<std::size_t>(beside.state));
    own["reason"] = beside.reason;
    json[std::string(name_of(beside.load))] = std::move(own);
  }
  return json;
}

Json point_json(const compare::TrendPoint& point) {
  Json json{{"job", point.job}, {"time", utc_text(point.started_unix_seconds)}, {"nodes", point.nodes}};
  add_rates(point.rates, json);
  json["steps"] = Json::array();
  for (const compare::RateStep& step : point.steps)
    json["steps"].push_back(
        {{"rate", step.view}, {"direction", name_of(step.direction)}, {"change", step.change}});
  json["changes"] = point.changes;
  return json;
}

Json drift_json(const compare::GpuDrift& drift) {
  return {{"node", drift.node},           {"gpu", drift.gpu},
          {"uuid", drift.uuid},           {"direction", name_of(drift.direction)},
          {"loss", drift.loss},           {"loss_per_job", drift.loss_per_job},
          {"since_job", drift.since_job}, {"changes", drift.changes},
          {"course", drift.course}};
}

/// Returns one node for `show --node --json`: the GPUs and pairs of its latest job, and the rates of every
/// job.
Json node_json(const NodeDetail& node) {
  Json json{{"name", node.history->name},
            {"gpus", Json::array()},
            {"pairs", Json::array()},
            {"history", Json::array()}};
  const results::RunMetrics& run = node.history->last_run();
  for (const GpuRecord& gpu : run.facts.gpus) {
    Json own{{"gpu", gpu.gpu},
             {"pci", gpu.pci},
             {"uuid", gpu.uuid},
             {"serial", gpu.serial},
             {"state", name_of(gpu.state)},
             {"root_port", gpu.root_port},
             {"link", link_name(run.gpus[gpu.gpu].bottleneck)}};
    add_rates(compare::gpu_rates(node.history->jobs.back(), gpu.gpu), own);
    own.erase("node_total");  // One GPU has no such total
    own["latency_seconds"] = latency_json(compare::gpu_latency(node.history->jobs.back(), gpu.gpu));
    own["beside"] = beside_json(compare::beside_rates({&node.history->jobs.back()}, gpu.gpu));
    json["gpus"].push_back(std::move(own));
  }
  for (const Measurement& row : node.pairs) {
    json["pairs"].push_back({{"gpu", row.gpu},
                             {"partner", row.partner},
                             {"direction", name_of(row.direction)},
                             {"gb_per_s", row.bytes_per_second / gigabyte}});
  }
  for (const results::JobRuns& job : node.history->jobs) {
    const NodeRecord& record = job.back()->facts.node;
    Json own{{"job", record.job},
             {"time", utc_text(record.started_unix_seconds)},
             {"driver", record.driver_version}};
    add_rates(compare::median_rates({&job}), own);
    json["history"].push_back(std::move(own));
  }
  return json;
}

}  // namespace

Json groups_json(const std::vector<compare::GroupOverview>& groups) {
  Json list = Json::array();
  for (const compare::GroupOverview& group : groups) {
    Json json{{"partition", group.partition},
              {"class", group.hardware.name()},
              {"nodes", group.nodes.size()},
              {"gpus_per_node", group.gpus_per_node},
              {"shared", group.shared}};
    add_rates(group.rates, json);
    json["limited_by"] = compare::bottleneck_name(group.limited_by);
    json["latency_seconds"] = latency_json(group.latency);
    json["beside"] = beside_json(group.beside);
    json["direction"] = name_of(group.direction);
    json["typical_node"] = group.typical_node;
    json["hostlist"] = fold_hostlist(group.nodes);
    list.push_back(std::move(json));
  }
  return list;
}

Json trends_json(const std::vector<compare::Trend>& trends) {
  Json list = Json::array();
  for (const compare::Trend& trend : trends) {
    Json json{{"partition", trend.partition},
              {"class", trend.hardware.name()},
              {"profile", name_of(trend.profile)},
              {"jobs", Json::array()},
              {"drifts", Json::array()}};
    for (const compare::TrendPoint& point : trend.points) json["jobs"].push_back(point_json(point));
    for (const compare::GpuDrift& drift : trend.drifts) json["drifts"].push_back(drift_json(drift));
    list.push_back(std::move(json));
  }
  return list;
}

std::string overview_json(const std::vector<compare::GroupOverview>& groups, bool simulated,
                          const std::vector<NodeDetail>& nodes) {
  Json json{{"version", program_version()}, {"simulated", simulated}, {"groups", groups_json(groups)}};
  for (const NodeDetail& node : nodes) json["nodes"].push_back(node_json(node));
  return json.dump(/*indent=*/1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + '\n';
}

}  // namespace linksurvey::output
