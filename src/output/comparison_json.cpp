#include <nlohmann/json.hpp>

#include "linksurvey/output/comparison_output.hpp"
#include "linksurvey/support/units.hpp"
#include "linksurvey/support/version.hpp"
#include "overview_json.hpp"

namespace linksurvey::output {
namespace {

using ComparedJson = nlohmann::ordered_json;

ComparedJson position_or_null(int position) {
  return position == unknown_count ? ComparedJson() : ComparedJson(position);
}

ComparedJson compared_metric_json(const compare::ComparedMetric& metric) {
  return {{"quantity", name_of(metric.quantity)},       {"test", name_of(metric.key.test)},
          {"variant", name_of(metric.key.variant)},     {"scope", name_of(metric.key.scope)},
          {"placement", name_of(metric.key.placement)}, {"direction", name_of(metric.key.direction)}};
}

ComparedJson shift_json(const compare::GroupMetric& pooled) {
  if (!pooled.shift) return nullptr;
  return {{"verdict", name_of(pooled.shift->verdict)},
          {"change", pooled.shift->change},
          {"margin", pooled.shift->margin},
          {"unlike", pooled.unlike}};
}

ComparedJson group_metric_json(const compare::GroupMetric& pooled) {
  // A rate is written in GB/s. A ratio has no unit.
  const double unit = pooled.metric.quantity == compare::ComparedQuantity::rate ? gigabyte : 1;
  ComparedJson json = compared_metric_json(pooled.metric);
  json["concurrent_gpus"] = pooled.concurrent_gpus;
  json["nodes"] = pooled.nodes;
  json["values"] = pooled.values;
  json["median"] = pooled.median / unit;
  json["spread"] = pooled.spread;
  json["link_share"] = pooled.link_share;
  json["worst"] = {{"value", pooled.worst / unit},
                   {"node", pooled.worst_node},
                   {"gpu", position_or_null(pooled.worst_gpu)},
                   {"numa", position_or_null(pooled.worst_numa)}};
  json["difference"] = shift_json(pooled);
  return json;
}

ComparedJson compared_group_json(const compare::ComparedGroup& group) {
  return {{"name", group.name},
          {"class", group.hardware_class},
          {"buffer_bytes", group.settings.buffer_bytes},
          {"share_gpu", group.settings.share_gpu},
          {"labels", group.labels},
          {"nodes", group.nodes},
          {"gpus", group.gpus},
          {"reference", group.reference ? ComparedJson(*group.reference) : ComparedJson()},
          {"figures", json_list(group.metrics, group_metric_json)}};
}

ComparedJson metric_move_json(const compare::MetricMove& move) {
  ComparedJson json = compared_metric_json(move.metric);
  json["gpu"] = position_or_null(move.gpu);
  json["numa"] = position_or_null(move.numa);
  json["before"] = move.before / gigabyte;
  json["after"] = move.after / gigabyte;
  return json;
}

ComparedJson standing_json(const compare::JobStanding& standing) {
  return {{"job", standing.job}, {"status", standing.status}, {"codes", standing.codes}};
}

ComparedJson before_and_after_json(const compare::BeforeAndAfter& node) {
  return {{"name", node.node},
          {"unchanged", node.unchanged()},
          {"before", standing_json(node.before)},
          {"after", standing_json(node.after)},
          {"new_cards", node.new_cards},
          {"unlike", node.unlike},
          {"figures_compared", node.metrics_compared},
          {"moves", json_list(node.moves, metric_move_json)}};
}

ComparedJson fault_trace_json(const compare::FaultTrace& fault) {
  ComparedJson card_now;
  if (fault.card_now) card_now = {{"node", fault.card_now->node}, {"gpu", fault.card_now->gpu}};
  return {{"node", fault.slot.node}, {"gpu", fault.slot.gpu},       {"code", fault.code},
          {"uuid", fault.uuid},      {"fate", name_of(fault.fate)}, {"card_now", card_now}};
}

}  // namespace

std::string comparison_json(const compare::Comparison& comparison) {
  ComparedJson json{{"version", program_version()},
                    {"simulated", comparison.simulated},
                    {"by", name_of(comparison.by)},
                    {"notes", comparison.notes},
                    {"groups", json_list(comparison.groups, compared_group_json)}};
  json["overview"] = groups_json(comparison.overview);
  if (comparison.by == compare::CompareBy::run) {
    json["trends"] = trends_json(comparison.trends);
    json["nodes"] = json_list(comparison.nodes, before_and_after_json);
    json["surveyed_once"] = comparison.surveyed_once;
    json["faults"] = json_list(comparison.faults, fault_trace_json);
  }
  return json.dump(/*indent=*/1, ' ', /*ensure_ascii=*/true, ComparedJson::error_handler_t::replace) + '\n';
}

}  // namespace linksurvey::output
