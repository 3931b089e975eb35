#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <map>
#include <pugixml.hpp>

#include "linksurvey/output/monitoring.hpp"
#include "linksurvey/support/text.hpp"

namespace linksurvey::output {
namespace {

using Nodes = std::vector<const diagnose::NodeVerdict*>;

/// Returns the text with the characters replaced that XML cannot hold: control characters, U+FFFE and
/// U+FFFF.
std::string xml_safe(std::string_view text) {
  std::string safe = printable(text);
  for (const char* forbidden : {"\xef\xbf\xbe", "\xef\xbf\xbf"})
    boost::replace_all(safe, forbidden, "\ufffd");
  return safe;
}

void add_attribute(pugi::xml_node element, const char* name, std::string_view value) {
  element.append_attribute(name).set_value(xml_safe(value).c_str());
}

/// Adds the attributes that count the nodes: all as "tests", the failed as "failures", and the incomplete as
/// "errors".
void add_counts(pugi::xml_node element, const Nodes& nodes) {
  add_attribute(element, "tests", std::to_string(nodes.size()));
  add_attribute(
      element, "failures",
      std::to_string(std::ranges::count(nodes, check::Status::fail, &diagnose::NodeVerdict::status)));
  add_attribute(
      element, "errors",
      std::to_string(std::ranges::count(nodes, check::Status::incomplete, &diagnose::NodeVerdict::status)));
}

/// Adds a test case for the node, with a line for each finding. The lines go into `failure` if the node
/// failed, into `error` if it is incomplete, and into `system-out` if it passed or only warns.
void add_case(pugi::xml_node suite, const diagnose::NodeVerdict& node) {
  pugi::xml_node test = suite.append_child("testcase");
  add_attribute(test, "name", node.name);
  test.append_attribute("classname").set_value(suite.attribute("name").value());
  std::string findings;
  for (const diagnose::Finding& finding : node.findings) {
    const std::string_view severity =
        finding.waiver.empty() ? diagnose::severity_name(finding.severity) : "waived";
    findings += xml_safe(fmt::format("{} {}: {}", severity, name_of(finding.code),
                                     diagnose::finding_message(finding))) +
                '\n';
  }
  if (findings.empty()) return;
  const bool passed = node.status == check::Status::pass || node.status == check::Status::warn;
  const char* problem = node.status == check::Status::fail ? "failure" : "error";
  pugi::xml_node detail = test.append_child(passed ? "system-out" : problem);
  if (!passed) {
    add_attribute(detail, "type", name_of(node.findings.front().code));
    add_attribute(detail, "message", diagnose::finding_message(node.findings.front()));
  }
  detail.text().set(findings.c_str());
}

}  // namespace

void write_junit(const diagnose::Verdict& verdict, std::ostream& out) {
  const std::string name = verdict.simulated ? "linksurvey-SIMULATED" : "linksurvey";
  Nodes all;
  std::map<std::string_view, Nodes> partitions;
  for (const diagnose::NodeVerdict& node : verdict.nodes) {
    all.push_back(&node);
    partitions[node.partition].push_back(&node);
  }
  pugi::xml_document document;
  pugi::xml_node suites = document.append_child("testsuites");
  add_attribute(suites, "name", name);
  add_counts(suites, all);
  for (const auto& [partition, nodes] : partitions) {
    pugi::xml_node suite = suites.append_child("testsuite");
    add_attribute(suite, "name", partition.empty() ? name : fmt::format("{}.{}", name, partition));
    add_counts(suite, nodes);
    for (const diagnose::NodeVerdict* node : nodes) add_case(suite, *node);
  }
  document.save(out, " ");
}

}  // namespace linksurvey::output
