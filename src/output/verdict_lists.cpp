#include "linksurvey/output/verdict_output.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "linksurvey/support/error.hpp"
#include "linksurvey/support/hostlist.hpp"
#include "linksurvey/support/text.hpp"
#include "merged_findings.hpp"
#include "words.hpp"

namespace linksurvey::output {
namespace {

/// These keep the health check's line short enough to read in `sinfo -R`.
constexpr std::size_t most_statement_bytes = 160;
constexpr std::size_t most_further_causes = 3;

/// Returns texts such as "link-degraded GPU 2" and "no-overlap GPUs 4,5", from the findings that are at least
/// as severe as `least`. Each code appears once, with the GPUs of all its findings.
std::vector<std::string> causes_of(std::span<const diagnose::Finding> findings, check::Status least) {
  std::vector<std::pair<diagnose::FindingCode, std::set<GpuPosition>>> causes;
  for (const diagnose::Finding& finding : findings) {
    if (finding.severity < least) continue;
    auto cause = std::ranges::find_if(causes, [&](const auto& known) { return known.first == finding.code; });
    if (cause == causes.end()) cause = causes.insert(cause, {finding.code, {}});
    cause->second.insert(finding.gpus.begin(), finding.gpus.end());
  }
  std::vector<std::string> texts;
  for (const auto& [code, gpus] : causes) {
    std::string& text = texts.emplace_back(name_of(code));
    if (!gpus.empty()) text += " " + check::gpu_list_text({gpus.begin(), gpus.end()});
  }
  return texts;
}

/// Joins the texts of `causes_of`, as in "link-degraded GPU 2, no-overlap GPUs 4,5".
std::string short_reason(const diagnose::NodeVerdict& node, check::Status least) {
  return fmt::format("{}", fmt::join(causes_of(node.findings, least), ", "));
}

/// Returns the measurement that gives the finding its severity, and the limit. The further evidence after the
/// first full stop or semicolon is left out, and the rest is cut to 160 bytes.
std::string deciding_statement(const diagnose::Finding& finding) {
  const std::string& evidence = finding.deciding_evidence;
  return clipped(evidence.substr(0, std::min(evidence.find(". "), evidence.find("; "))),
                 most_statement_bytes);
}

/// Whether scontrol would read the name as exactly one node. It reads a name as a host list, and "ALL" as
/// every node.
bool names_only_itself(const std::string& name) {
  return !name.empty() && name.find_first_of(",[] ") == std::string::npos && printable(name) == name &&
         lower_case(name) != "all";
}

/// Returns a scontrol command that resumes each node which failed earlier and is fit for use now. Each line
/// starts with `prefix`, which can turn it into a comment. A name that Slurm would misread is skipped.
std::string resume_lines(const diagnose::Verdict& verdict, std::string_view prefix) {
  std::string lines;
  for (const diagnose::NodeVerdict& node : verdict.nodes) {
    if (node.is_repaired() && names_only_itself(node.name))
      lines += fmt::format("{}scontrol update NodeName={} State=RESUME\n", prefix, shell_word(node.name));
  }
  return lines;
}

}  // namespace

std::vector<check::Status> parse_statuses(std::string_view list) {
  std::vector<check::Status> statuses;
  for (const std::string& name : split(list, ", "))
    statuses.push_back(static_cast<check::Status>(choose_name(name, enum_names(check::Status{}), "status")));
  if (statuses.empty()) throw InputError("--names needs a status: pass, warn, incomplete or fail");
  return statuses;
}

std::string verdict_names(const diagnose::Verdict& verdict, const std::vector<check::Status>& statuses) {
  std::vector<std::string> names;
  for (const diagnose::NodeVerdict& node : verdict.nodes) {
    if (std::ranges::count(statuses, node.status) > 0) names.push_back(node.name);
  }
  return printable(fold_hostlist(std::move(names))) + "\n";
}

std::string verdict_brief(const diagnose::Verdict& verdict) {
  std::string text;
  for (const diagnose::NodeVerdict& node : verdict.nodes) {
    std::string line = fmt::format("{} {}", node.name, name_of(node.status));
    if (node.status != check::Status::pass) {
      const MergedFinding first = merged_findings(node).front();  // The findings are sorted worst first.
      line += fmt::format(": {} ({}{})", short_reason(node, /*least=*/check::Status::warn),
                          example_prefix(first), deciding_statement(first.worst));
    }
    text += printable(line) + (verdict.simulated ? " (SIMULATED)\n" : "\n");
  }
  return text;
}

std::string health_line(const diagnose::NodeVerdict& node) {
  std::string line(name_of(node.status));
  if (node.status == check::Status::pass) return line;

  // The first finding is the worst, and those like it are merged into it. Of the others, only those as severe
  // as the node's status are named.
  const MergedFinding first = merged_findings(node).front();
  const std::string worst_cause = causes_of(std::span(&first.worst, 1), /*least=*/check::Status::warn).at(0);
  line += fmt::format(": {} ({}{})", worst_cause, example_prefix(first), deciding_statement(first.worst));
  std::vector<std::string> further =
      causes_of(std::span(node.findings).subspan(first.count), /*least=*/node.status);
  if (further.empty()) return line;
  if (further.size() > most_further_causes) {
    const std::size_t left_out = further.size() - most_further_causes;
    further.resize(most_further_causes);
    further.push_back(fmt::format("and {} more", left_out));
  }
  return fmt::format("{}; also {}", line, fmt::join(further, ", "));
}

std::vector<std::string> health_findings(const diagnose::NodeVerdict& node) {
  std::vector<std::string> lines;
  for (const diagnose::Finding& finding : node.findings) {
    if (finding.severity == check::Status::pass) continue;
    lines.push_back(printable(fmt::format("{} {}: {}", name_of(finding.severity), name_of(finding.code),
                                          diagnose::finding_message(finding))));
  }
  return lines;
}

std::string verdict_resume_script(const diagnose::Verdict& verdict) {
  std::string script = verdict.simulated ? "# These results are SIMULATED.\n" : "";
  const std::string lines = resume_lines(verdict, /*prefix=*/"");
  return script + (lines.empty() ? "# No node has passed since it failed.\n" : lines);
}

std::string verdict_drain_script(const diagnose::Verdict& verdict) {
  std::string script = verdict.simulated ? "# These results are SIMULATED.\n" : "";
  for (const diagnose::NodeVerdict& node : verdict.nodes) {
    if (node.status != check::Status::fail) continue;
    const std::string reason = fmt::format("linksurvey{}: {}", verdict.simulated ? " (simulated)" : "",
                                           short_reason(node, check::Status::fail));
    script += names_only_itself(node.name)
                  ? fmt::format("scontrol update NodeName={} State=DRAIN Reason={}\n", shell_word(node.name),
                                shell_word(reason))
                  : fmt::format("# Failed, but Slurm would misread its name: {} ({})\n", printable(node.name),
                                reason);
  }
  if (verdict.names_with(check::Status::fail).empty()) script += "# No node failed.\n";
  if (!verdict.names_with(check::Status::incomplete).empty())
    script += "# Run again: " + verdict_names(verdict, {check::Status::incomplete});
  return script + resume_lines(verdict, "# Passed since: ");
}

}  // namespace linksurvey::output
