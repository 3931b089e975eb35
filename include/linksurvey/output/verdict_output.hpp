#pragma once

#include <ostream>
#include <string>
#include <string_view>
#include <vector>

#include "linksurvey/diagnose/verdict.hpp"

namespace linksurvey::output {

/// Returns what `check` prints. A line counts the nodes of each status. Then come the findings by cause, the
/// failures in earlier jobs, the shared uplinks, and what was not checked. `criteria` may be null. Without
/// `every_node`, similar findings share a line, and the details are cut to about a screen.
std::string verdict_text(const diagnose::Verdict& verdict, const check::Criteria* criteria,
                         bool every_node = false);

/// Returns what `check --explain` prints: the findings and the whole table of checks of each node that the
/// verdict explains, and then a legend.
std::string explained_text(const diagnose::Verdict& verdict);

struct InputFile {
  std::string path;
  std::string sha256;
};

/// Writes what `check --json` prints. It writes one node a line, so that a large fleet is never held in
/// memory as one document. `criteria` may be null. The files of `checksummed` are listed under "inputs",
/// unless there are none.
void write_verdict_json(const diagnose::Verdict& verdict, const results::ResultSet& results,
                        const check::Criteria* criteria, const std::vector<InputFile>& checksummed,
                        std::ostream& out);

// The forms of a verdict that scripts read.

/// Parses a list of statuses, such as "fail,incomplete". Throws InputError for an unknown name or an empty
/// list.
std::vector<check::Status> parse_statuses(std::string_view list);

/// One line: the host list of the nodes with these statuses.
std::string verdict_names(const diagnose::Verdict& verdict, const std::vector<check::Status>& statuses);

/// Returns a line for each node: "NAME STATUS: causes (what its worst finding saw)", or just "NAME pass". On
/// simulated results each line ends in "(SIMULATED)".
std::string verdict_brief(const diagnose::Verdict& verdict);

/// Returns the node's status and its worst finding with one measurement, such as "fail: timeout GPU 1 (...)".
/// Up to three other causes of that severity are named after it. A node that passes gives just "pass". The
/// text is short enough for a drain reason.
std::string health_line(const diagnose::NodeVerdict& node);

/// Returns a line for each finding that counts against the node, with all of its evidence and advice.
std::vector<std::string> health_findings(const diagnose::NodeVerdict& node);

/// Returns a shell script that drains exactly the failed nodes. Its comments name the incomplete nodes, which
/// are to be run again, and give the commands that would resume the repaired ones.
std::string verdict_drain_script(const diagnose::Verdict& verdict);

/// Returns a shell script that resumes the nodes that failed in an earlier job, and now pass or only warn.
std::string verdict_resume_script(const diagnose::Verdict& verdict);

}  // namespace linksurvey::output
