#include "linksurvey/output/verdict_output.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "check_rows.hpp"
#include "linksurvey/support/units.hpp"
#include "linksurvey/support/version.hpp"
#include "overview_json.hpp"
#include "verdict_rates_json.hpp"

namespace linksurvey::output {
namespace {

using VerdictJson = nlohmann::ordered_json;

VerdictJson text_or_null(std::string_view text) { return text.empty() ? VerdictJson() : VerdictJson(text); }

VerdictJson link_or_null(PcieLink link) {
  return link.known() ? VerdictJson(link_name(link)) : VerdictJson();
}

/// Returns the rate in GB/s with three decimals. NaN stays NaN, which JSON writes as null.
double rounded_gb_per_s(double bytes_per_second) {
  return std::round(bytes_per_second / gigabyte * 1000) / 1000;
}

/// Returns the source of a limit as a finding's `reference` names it. That field has fewer names than a
/// check has sources: a floor is "physics", and siblings and the past count as "peers".
std::string_view reference_name(check::Source source) {
  if (source == check::Source::floor) return "physics";
  if (source == check::Source::siblings || source == check::Source::past)
    return name_of(check::Source::peers);
  return name_of(source);
}

/// Returns the cell's text, or else its number. An empty cell is written as null. The number keeps six
/// decimals, so that a ticket, which rounds it again, shows the same digits as `--explain`.
VerdictJson cell_json(const Cell& cell) {
  if (!cell.text.empty()) return cell.text;
  return std::round(cell.number * 1e6) / 1e6;
}

VerdictJson check_json(const check::Check& check) {
  const CheckRow row = row_of(check);
  const bool is_rate = check.quantity == check::Quantity::rate;
  return {{"part", row.part},
          {"quantity", row.quantity},
          {"value", cell_json(row.value)},
          {"reference", cell_json(row.reference)},
          {"limit", cell_json(row.limit)},
          {"limit_from", text_or_null(name_of(row.limit_from))},
          {"margin_percent", std::round(row.margin_percent * 10) / 10},
          {"attempts", row.attempts.empty() ? VerdictJson() : json_list(row.attempts, cell_json)},
          {"job", text_or_null(row.job)},
          {"status", name_of(check.status)},
          {"unit", text_or_null(row.unit)},
          {"warning_limit", cell_json(row.warning_limit)},
          {"note", text_or_null(row.note)},
          {"metric", is_rate ? VerdictJson(metric_words(all_metrics()[check.metric])) : VerdictJson()},
          {"gpus", check::gpus_of(check)},
          {"run", text_or_null(row.run)},
          {"normal", cell_json(row.normal)},
          {"limit_is", text_or_null(row.limit_is)},
          {"link", text_or_null(row.link)},
          {"limit_link", text_or_null(row.limit_link)}};
}

VerdictJson thresholds_json() {
  VerdictJson json = VerdictJson::object();
  check::thresholds.for_each([&](const char* name, double value) { json[name] = value; });
  json["failing_xids"] = check::failing_xids;
  return json;
}

VerdictJson finding_json(const diagnose::Finding& finding) {
  VerdictJson json = VerdictJson::object();
  json["code"] = name_of(finding.code);
  json["severity"] = diagnose::severity_name(finding.severity);
  json["gpus"] = finding.gpus;
  json["message"] = diagnose::finding_message(finding);
  json["seen"] = finding.seen;
  json["suspected"] = finding.suspected;
  json["next_step"] = finding.next_step;
  json["pci"] = finding.pci;
  // Looking up "hop" and "figure" adds them as null, which they stay if the finding has no hop or no metric.
  VerdictJson& hop = json["hop"];
  if (finding.hop) {
    hop["lower_pci"] = finding.hop->lower_pci;
    hop["upper_pci"] = text_or_null(finding.hop->upper_pci);
    hop["trained"] = link_or_null(finding.hop->trained);
    hop["expected"] = link_or_null(finding.hop->expected);
  }
  VerdictJson& figure = json["figure"];
  if (finding.metric) {
    figure["test"] = name_of(finding.metric->test);
    figure["variant"] = name_of(finding.metric->variant);
    figure["scope"] = name_of(finding.metric->scope);
    figure["placement"] = name_of(finding.metric->placement);
    // The key of a copy inside the GPU has no direction, and its stored rows have `d2d`.
    figure["direction"] =
        name_of(finding.metric->test == TestKind::device_copy ? Direction::d2d : finding.metric->direction);
  }
  json["measured"] = rounded_gb_per_s(finding.measured);
  json["expected"] = rounded_gb_per_s(finding.expected);
  json["reference"] = text_or_null(reference_name(finding.reference));
  json["good_peer"] = text_or_null(finding.good_peer);
  json["waiver"] = text_or_null(finding.waiver);
  if (!finding.waiver.empty()) json["waived_severity"] = diagnose::severity_name(finding.waived_severity);
  json["title"] = diagnose::title_of(finding.code);
  json["evidence"] = name_of(diagnose::evidence_of(finding.code));
  json["class_wide"] = finding.class_wide;
  json["limited_by"] = text_or_null(name_of(finding.limited_by));
  json["retest"] = text_or_null(finding.retest);
  return json;
}

VerdictJson gpu_limits_json(const diagnose::GpuLimits& gpu) {
  VerdictJson json = VerdictJson::object();
  json["gpu"] = gpu.gpu;
  json["link_gb_per_s"] = rounded_gb_per_s(gpu.link_bytes_per_second);
  json["floor_gb_per_s"] = rounded_gb_per_s(gpu.floor_bytes_per_second);
  return json;
}

/// Returns one entry of "nodes". Only a node that the verdict explains has "checks", which is its whole
/// table.
VerdictJson node_verdict_json(const diagnose::NodeVerdict& node) {
  VerdictJson json = VerdictJson::object();
  json["name"] = node.name;
  json["partition"] = node.partition;
  json["status"] = name_of(node.status);
  json["class"] = node.hardware_class;
  json["job"] = node.job;
  json["runs"] = node.runs;
  json["deciding_runs"] = node.deciding.runs;
  json["findings"] = json_list(node.findings, finding_json);
  if (node.is_explained) json["checks"] = json_list(node.checks, check_json);
  json["failed_checks"] = VerdictJson::array();
  for (const check::Check& check : node.checks) {
    if (check.status == check::Status::fail) json["failed_checks"].push_back(check_json(check));
  }
  json["retest_criteria"] = node.retest_criteria;
  json["gpus"] = json_list(node.gpus, gpu_limits_json);
  add_node_rates(node.deciding, json);
  json["slow_copies"] = json_list(node.slow_copies, [](const diagnose::SlowCopy& copy) {
    return VerdictJson{
        {"gpu", copy.gpu}, {"limited_by", name_of(copy.bottleneck)}, {"conclusion", copy.conclusion}};
  });
  json["earlier"] = json_list(node.earlier(), [](const diagnose::JobVerdict& job) {
    return VerdictJson{{"job", job.job},
                       {"status", name_of(job.status)},
                       {"codes", json_list(job.codes, name_of<diagnose::FindingCode>)}};
  });
  return json;
}

/// Returns one term of the criteria, with how the nodes of its class meet it.
VerdictJson requirement_json(const check::Requirement& requirement) {
  // A value is either a text or a number, which is rounded to three decimals.
  const auto value = [](const check::Requirement::Value& one) {
    const double* rate = std::get_if<double>(&one);
    return rate == nullptr ? text_or_null(std::get<std::string>(one))
                           : VerdictJson(std::round(*rate * 1000) / 1000);
  };
  return {{"class", requirement.hardware_class},
          {"requirement", requirement.name},
          {"kind", requirement.kind},
          {"required", value(requirement.required)},
          {"allowed_loss_percent", value(100 * requirement.allowed_loss)},
          {"worst",
           {{"node", requirement.worst_node},
            {"gpu", requirement.worst_gpu == no_gpu ? VerdictJson() : VerdictJson(requirement.worst_gpu)},
            {"value", value(requirement.worst)}}},
          {"median", value(requirement.median)},
          {"margin_percent", std::round(requirement.margin * 10'000) / 100},  // 0.12345 becomes 12.35
          {"nodes", requirement.nodes},
          {"unmet", requirement.unmet},
          {"not_measured", requirement.not_measured},
          {"waived", requirement.waived}};
}

/// Adds what `show` and `compare --by run` say of the verdict's nodes, so that a saved verdict is all that
/// the report needs.
void add_overview(const diagnose::Verdict& verdict, const results::ResultSet& results, VerdictJson& head) {
  std::vector<std::string> names;
  names.reserve(verdict.nodes.size());
  for (const diagnose::NodeVerdict& node : verdict.nodes) names.push_back(node.name);
  std::ranges::sort(names);
  const auto is_left_out = [&](const auto& node) { return !std::ranges::binary_search(names, node.name); };
  // This is true if the verdict covers only some nodes of the surveys.
  head["chosen_nodes"] = std::ranges::any_of(results.nodes(), is_left_out) ||
                         std::ranges::any_of(results.expected(), is_left_out);
  const std::vector<compare::GroupOverview> groups = compare::overview_of(results, verdict);
  head["groups"] = groups_json(groups);
  for (std::size_t index = 0; index < groups.size(); ++index)
    add_group_rates(groups[index], verdict, head["groups"][index]);
  head["trends"] = trends_json(compare::trends_of(results, names));
}

/// Returns the JSON on one line. Non-ASCII is escaped, so that no control character of a name reaches a
/// terminal.
std::string verdict_json_line(const VerdictJson& json) {
  return json.dump(/*indent=*/-1, ' ', /*ensure_ascii=*/true, VerdictJson::error_handler_t::replace);
}

}  // namespace

void write_verdict_json(const diagnose::Verdict& verdict, const results::ResultSet& results,
                        const check::Criteria* criteria, const std::vector<InputFile>& checksummed,
                        std::ostream& out) {
  VerdictJson head{{"version", program_version()}, {"simulated", verdict.simulated}, {"criteria", nullptr}};
  if (criteria != nullptr)
    head["criteria"] = {{"path", criteria->path}, {"sha256", criteria->sha256}, {"text", criteria->text}};
  for (const InputFile& file : checksummed)
    head["inputs"].push_back({{"path", file.path}, {"sha256", file.sha256}});
  for (const check::Status status :
       {check::Status::pass, check::Status::warn, check::Status::fail, check::Status::incomplete})
    head["counts"][std::string(name_of(status))] = verdict.names_with(status).size();
  head["thresholds"] = thresholds_json();
  head["not_covered"] = verdict.not_covered;
  head["requirements"] = json_list(verdict.requirements, requirement_json);
  add_overview(verdict, results, head);

  // The nodes are written one at a time, each on its own line. To add them to the head, its closing brace is
  // replaced by a comma.
  std::string opening = verdict_json_line(head);
  opening.back() = ',';
  out << opening << "\"nodes\":[";
  for (const diagnose::NodeVerdict& node : verdict.nodes) {
    const bool is_first = &node == &verdict.nodes.front();
    out << (is_first ? "\n" : ",\n") << verdict_json_line(node_verdict_json(node));
  }
  out << "\n]}\n";
}

}  // namespace linksurvey::output
