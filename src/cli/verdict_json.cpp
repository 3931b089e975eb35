#include "verdict_json.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "linksurvey/cli/command.hpp"
#include "linksurvey/judge/sha256.hpp"
#include "linksurvey/model/units.hpp"

namespace linksurvey {
namespace {

using VerdictJson = nlohmann::ordered_json;

VerdictJson text_or_null(std::string_view text) { return text.empty() ? VerdictJson() : VerdictJson(text); }

VerdictJson link_or_null(PcieLink link) {
  return link.known() ? VerdictJson(link_name(link)) : VerdictJson();
}

/// NaN is written as null.
double rounded_gb_per_s(double bytes_per_second) {
  return std::round(bytes_per_second / gigabyte * 1000) / 1000;
}

VerdictJson finding_json(const Finding& finding) {
  VerdictJson json = VerdictJson::object();
  json["code"] = name_of(finding.code);
  json["severity"] = name_of(finding.severity);
  json["gpus"] = finding.gpus;
  json["message"] = finding_message(finding);
  json["seen"] = finding.seen;
  json["suspected"] = finding.suspected;
  json["next_step"] = finding.next_step;
  json["pci"] = finding.pci;
  VerdictJson& hop = json["hop"];
  if (finding.hop) {
    hop["lower_pci"] = finding.hop->lower_pci;
    hop["upper_pci"] = text_or_null(finding.hop->upper_pci);
    hop["trained"] = link_or_null(finding.hop->trained);
    hop["expected"] = link_or_null(finding.hop->expected);
  }
  VerdictJson& figure = json["figure"];
  if (finding.figure) {
    figure["test"] = name_of(finding.figure->test);
    figure["variant"] = name_of(finding.figure->variant);
    figure["scope"] = name_of(finding.figure->scope);
    figure["placement"] = name_of(finding.figure->placement);
    figure["direction"] =
        name_of(finding.figure->test == TestKind::device_copy ? Direction::d2d : finding.figure->direction);
  }
  json["measured"] = rounded_gb_per_s(finding.measured);
  json["expected"] = rounded_gb_per_s(finding.expected);
  json["reference"] = text_or_null(name_of(finding.reference));
  json["good_peer"] = text_or_null(finding.good_peer);
  json["waiver"] = text_or_null(finding.waiver);
  if (!finding.waiver.empty()) json["waived_severity"] = name_of(finding.waived_severity);
  return json;
}

VerdictJson gpu_limits_json(const GpuLimits& gpu) {
  VerdictJson json = VerdictJson::object();
  json["gpu"] = gpu.gpu;
  json["link_gb_per_s"] = rounded_gb_per_s(gpu.link_bytes_per_second);
  json["floor_gb_per_s"] = rounded_gb_per_s(gpu.floor_bytes_per_second);
  return json;
}

template <class Item, class Convert>
VerdictJson verdict_array(const std::vector<Item>& items, Convert convert) {
  VerdictJson array = VerdictJson::array();
  for (const Item& item : items) array.push_back(convert(item));
  return array;
}

VerdictJson node_verdict_json(const NodeVerdict& node) {
  VerdictJson json = VerdictJson::object();
  json["name"] = node.name;
  json["partition"] = node.partition;
  json["status"] = status_name(node.status);
  json["class"] = node.hardware_class;
  json["job"] = node.job;
  json["runs"] = node.runs;
  json["findings"] = verdict_array(node.findings, finding_json);
  json["gpus"] = verdict_array(node.gpus, gpu_limits_json);
  json["earlier"] = verdict_array(node.earlier, [](const EarlierJob& job) {
    return VerdictJson{{"job", job.job},
                       {"status", status_name(job.status)},
                       {"codes", verdict_array(job.codes, name_of<FindingCode>)}};
  });
  return json;
}

/// Non-ASCII is escaped, so that no control character of a name reaches a terminal.
std::string verdict_json_line(const VerdictJson& json) {
  return json.dump(-1, ' ', true, VerdictJson::error_handler_t::replace);
}

}  // namespace

void write_verdict_json(const Verdict& verdict, const Criteria* criteria,
                        const std::vector<std::string>& checksummed, std::ostream& out) {
  VerdictJson head{{"version", program_version()}, {"simulated", verdict.simulated}, {"criteria", nullptr}};
  if (criteria != nullptr)
    head["criteria"] = {{"path", criteria->path}, {"sha256", criteria->sha256}, {"text", criteria->text}};
  for (const std::string& path : checksummed)
    head["inputs"].push_back({{"path", path}, {"sha256", sha256_of_file(path)}});
  for (const Severity status : {Severity::info, Severity::warn, Severity::fail, Severity::incomplete})
    head["counts"][std::string(status_name(status))] =
        std::ranges::count(verdict.nodes, status, &NodeVerdict::status);
  head["not_covered"] = verdict.not_covered;

  std::string opening = verdict_json_line(head);
  opening.back() = ',';
  out << opening << "\"nodes\":[";
  for (const NodeVerdict& node : verdict.nodes)
    out << (&node == verdict.nodes.data() ? "\n" : ",\n") << verdict_json_line(node_verdict_json(node));
  out << "\n]}\n";
}

}  // namespace linksurvey
