#include "linksurvey/output/verdict_output.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "linksurvey/support/hostlist.hpp"
#include "linksurvey/support/text.hpp"
#include "merged_findings.hpp"
#include "words.hpp"

namespace linksurvey::output {
namespace {

/// How many lines of detail all causes get together, so that the verdict fits about one screen.
constexpr std::size_t detail_line_budget = 16;
/// More causes than this have no room for empty lines between them.
constexpr std::size_t most_spaced_causes = 6;

/// Sorts the causes: the worst severity first, then by code, and then by waiver. The int is the negated
/// severity.
using CauseKey = std::tuple<int, diagnose::FindingCode, std::string>;

/// Groups the findings by cause. Similar findings of one node are merged, unless `every_node` is set. Shared
/// uplinks are left out, because they are not faults and get a section of their own.
std::map<CauseKey, std::vector<MergedFinding>> findings_by_cause(const diagnose::Verdict& verdict,
                                                                 bool every_node) {
  std::map<CauseKey, std::vector<MergedFinding>> causes;
  for (const diagnose::NodeVerdict& node : verdict.nodes) {
    for (const MergedFinding& merged : every_node ? separate_findings(node) : merged_findings(node)) {
      const diagnose::Finding& finding = merged.worst;
      if (finding.code == diagnose::FindingCode::shared_uplink) continue;
      causes[{-static_cast<int>(finding.severity), finding.code, finding.waiver}].push_back(merged);
    }
  }
  return causes;
}

/// The findings of several nodes that are alike enough to share one line.
struct DetailLine {
  std::vector<std::string> names;
  const diagnose::Finding* worst = nullptr;
  std::string worst_node;
  std::size_t findings = 0;
};

/// Merges the findings of different nodes into one line if they are alike and concern the same part. With
/// `every_node`, each gets its own line. The lines with the most nodes come first.
std::vector<DetailLine> detail_lines(const std::vector<MergedFinding>& findings, bool every_node) {
  std::vector<DetailLine> lines;
  std::map<std::pair<std::string, std::string>, std::size_t> line_index_by_key;
  for (const MergedFinding& merged : findings) {
    // A finding that most of a class has shares its line whichever GPUs it names.
    const auto key = std::pair(merged.worst.class_wide ? "" : diagnose::finding_subject(merged.worst),
                               likeness_of(merged.worst));
    if (every_node || !line_index_by_key.contains(key)) {
      line_index_by_key[key] = lines.size();
      lines.emplace_back();
    }
    DetailLine& line = lines[line_index_by_key[key]];
    line.names.push_back(merged.node->name);
    line.findings += merged.count;
    const bool is_worst_so_far = line.worst == nullptr || is_further_short(merged.worst, *line.worst);
    if (!is_worst_so_far) continue;
    line.worst = &merged.worst;
    line.worst_node = merged.node->name;
  }
  std::ranges::stable_sort(lines, std::greater(), [](const DetailLine& line) { return line.names.size(); });
  return lines;
}

/// Returns the line as "  NODES GPUS: what was seen.", in the words of its worst finding.
std::string detail_text(const DetailLine& line) {
  // The nodes of a class-wide line may have the finding on different GPUs, so none is named.
  const std::string subject =
      line.worst->class_wide && line.names.size() > 1 ? "" : diagnose::finding_subject(*line.worst);
  std::string example;
  if (line.findings > 1 && do_alike_findings_differ_in_numbers(*line.worst))
    example = line.names.size() > 1 ? fmt::format("for example on {}, ", line.worst_node)
                                    : std::string(on_the_worst_words);
  return fmt::format("  {}{}{}: {}{}.", fold_hostlist(line.names), subject.empty() ? "" : " ", subject,
                     example, line.worst->seen);
}

/// Returns the heading of one cause, such as "FAIL outlier, 2 nodes: gpu[03,07]". Under a milder label than
/// FAIL, it also names those of the nodes that have failed for another cause.
std::string cause_heading(const std::vector<MergedFinding>& findings) {
  std::set<std::string> names;
  std::set<std::string> failed;
  for (const MergedFinding& merged : findings) {
    names.insert(merged.node->name);
    if (merged.node->status == check::Status::fail) failed.insert(merged.node->name);
  }
  const diagnose::Finding& first = findings.front().worst;
  std::string heading =
      fmt::format("{} {}, {}: {}", severity_label(first), name_of(first.code), counted(names.size(), "node"),
                  fold_hostlist({names.begin(), names.end()}));
  // The verdict's first line counts each node once, by its status. Without this remark, "0 warn" there would
  // seem to contradict a WARN heading here.
  if (first.severity != check::Status::fail && !failed.empty())
    heading += fmt::format(" (also listed under FAIL: {})", fold_hostlist({failed.begin(), failed.end()}));
  return heading;
}

/// Adds a heading for one cause, and its lines of detail. Lines that have the same advice stand together,
/// with that advice once below them. Unless `every_node` is set, lines past `max_details` are only counted.
void add_cause_lines(const std::vector<MergedFinding>& findings, std::size_t max_details, bool every_node,
                     std::vector<std::string>& text) {
  text.push_back(cause_heading(findings));
  const std::vector<DetailLine> lines = detail_lines(findings, every_node);
  // One line too many is still shown, because "and 1 more" would take a line as well.
  const std::size_t shown = every_node || lines.size() <= max_details + 1 ? lines.size() : max_details;
  const auto advice_of = [&](std::size_t index) {
    const diagnose::Finding& finding = *lines[index].worst;
    if (!finding.waiver.empty()) return "    Reason: " + finding.waiver;
    return fmt::format("    {}Next: {}.",
                       finding.suspected.empty() ? "" : "Suspected: " + finding.suspected + ". ",
                       finding.next_step);
  };
  std::vector<std::string> distinct_advice;
  for (std::size_t index = 0; index < shown; ++index) {
    if (std::ranges::count(distinct_advice, advice_of(index)) == 0)
      distinct_advice.push_back(advice_of(index));
  }
  for (const std::string& one : distinct_advice) {
    for (std::size_t index = 0; index < shown; ++index) {
      if (advice_of(index) == one) text.push_back(detail_text(lines[index]));
    }
    text.push_back(one);
  }
  if (shown < lines.size())
    text.push_back(fmt::format("  and {} more lines, which check --all prints", lines.size() - shown));
}

/// For each text, the names of the nodes that it is true of.
using NamesByText = std::map<std::string, std::vector<std::string>>;

/// Adds a section with the line "HOSTLIST: text" for each text of `groups`, those with the most nodes first.
/// After `most` lines, one last line only names the remaining nodes. It adds nothing if `groups` is empty.
void add_folded_lines(std::string_view heading, const NamesByText& groups, std::size_t most,
                      std::vector<std::string>& text) {
  if (groups.empty()) return;
  text.insert(text.end(), {"", std::string(heading)});
  std::vector<std::pair<std::string, std::vector<std::string>>> by_size(groups.begin(), groups.end());
  std::ranges::stable_sort(by_size, std::greater(), [](const auto& group) { return group.second.size(); });
  std::vector<std::string> rest;
  for (std::size_t index = 0; const auto& [words, names] : by_size) {
    ++index;
    if (index <= most) {
      text.push_back(fmt::format("  {}: {}", fold_hostlist(names), words));
    } else {
      rest.insert(rest.end(), names.begin(), names.end());
    }
  }
  if (!rest.empty()) text.push_back(fmt::format("  and {}, which check --all prints", fold_hostlist(rest)));
}

/// Groups the nodes by which of their GPUs share uplinks, such as "GPUs 0,1; GPUs 2,3".
NamesByText sharing_by_nodes(const diagnose::Verdict& verdict) {
  NamesByText groups;
  for (const diagnose::NodeVerdict& node : verdict.nodes) {
    std::vector<std::string> sharers;
    for (const diagnose::Finding& finding : node.findings) {
      if (finding.code == diagnose::FindingCode::shared_uplink)
        sharers.push_back(check::gpu_list_text(finding.gpus));
    }
    if (!sharers.empty()) groups[fmt::format("{}", fmt::join(sharers, "; "))].push_back(node.name);
  }
  return groups;
}

/// Lists the codes of the job's findings that fail, once each, such as "link-degraded, outlier".
std::string failing_codes_text(const diagnose::JobVerdict& job) {
  std::vector<std::string_view> codes;
  for (const diagnose::Finding& finding : job.findings) {
    const std::string_view code = name_of(finding.code);
    if (finding.severity == check::Status::fail && std::ranges::count(codes, code) == 0)
      codes.push_back(code);
  }
  return fmt::format("{}", fmt::join(codes, ", "));
}

/// Groups the nodes by their failures in earlier jobs, such as "outlier in job 17; now pass".
NamesByText earlier_failures(const diagnose::Verdict& verdict) {
  NamesByText groups;
  for (const diagnose::NodeVerdict& node : verdict.nodes) {
    const bool has_waiver = std::ranges::any_of(
        node.findings, [](const diagnose::Finding& finding) { return !finding.waiver.empty(); });
    const bool is_accepted = node.status <= check::Status::warn;
    for (const diagnose::JobVerdict& job : node.earlier()) {
      if (job.status != check::Status::fail) continue;
      groups[fmt::format("{} in job {}; now {}{}", failing_codes_text(job), job.job, name_of(node.status),
                         is_accepted && has_waiver ? ", with a waiver" : "")]
          .push_back(node.name);
    }
  }
  return groups;
}

}  // namespace

std::string verdict_text(const diagnose::Verdict& verdict, const check::Criteria* criteria, bool every_node) {
  const auto count = [&](check::Status status) { return verdict.names_with(status).size(); };
  std::vector<std::string> lines{
      fmt::format("{}: {} pass, {} warn, {} fail, {} incomplete{}", counted(verdict.nodes.size(), "node"),
                  count(check::Status::pass), count(check::Status::warn), count(check::Status::fail),
                  count(check::Status::incomplete), verdict.simulated ? " (SIMULATED)" : "")};
  if (criteria != nullptr)
    lines.push_back(fmt::format("Criteria: {}, SHA-256 {}", criteria->path, criteria->sha256));

  const auto causes = findings_by_cause(verdict, every_node);
  for (const auto& [cause, findings] : causes) {
    // An empty line precedes the first cause, and the others too if there is room.
    const bool is_first = cause == causes.begin()->first;
    if (is_first || causes.size() <= most_spaced_causes) lines.emplace_back();
    const std::size_t max_details = std::max<std::size_t>(1, detail_line_budget / causes.size());
    add_cause_lines(findings, max_details, every_node, lines);
  }
  // Each of the next two sections may take half as many lines as the causes' details.
  const std::size_t most = every_node ? std::numeric_limits<std::size_t>::max() : detail_line_budget / 2;
  add_folded_lines("Failed earlier:", earlier_failures(verdict), most, lines);
  if (std::ranges::any_of(verdict.nodes, &diagnose::NodeVerdict::is_repaired))
    lines.emplace_back(
        "  If a node that passes now is still drained, add --resume to `check` to see how to resume it.");
  add_folded_lines("INFO shared-uplink: these GPUs share an uplink, which is not a fault",
                   sharing_by_nodes(verdict), most, lines);
  if (!verdict.not_covered.empty()) lines.insert(lines.end(), {"", "Not checked:"});
  for (const std::string& sentence : verdict.not_covered) lines.push_back("  " + sentence);

  std::string text;
  for (const std::string& line : lines) text += printable(line) + "\n";
  return text;
}

}  // namespace linksurvey::output
