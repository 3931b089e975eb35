#pragma once

#include <ostream>
#include <string>
#include <string_view>
#include <vector>

#include "linksurvey/diagnose/verdict.hpp"

namespace linksurvey::output {

/// Returns what `check` prints: a line that counts the nodes of each status, and then the findings by cause.
/// Without `every_node`, it is cut to about a screen, and the other nodes are only named. `criteria` may be
/// null.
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

/// Reads "fail,incomplete". Throws InputError.
std::vector<check::Status> parse_statuses(std::string_view list);

/// One line: the host list of the nodes with these statuses.
std::string verdict_names(const diagnose::Verdict& verdict, const std::vector<check::Status>& statuses);

/// A line for each node: "NAME STATUS: reason". On simulated results each line ends in "(SIMULATED)".
std::string verdict_brief(const diagnose::Verdict& verdict);

/// Returns the node's status and its worst finding with one measurement, such as "fail: timeout GPU 1 (...)".
/// A few other findings of that severity are named after it. The text is short enough for a drain reason.
std::string health_line(const diagnose::NodeVerdict& node);

/// Returns a line for each finding that counts against the node, with all of its evidence and advice.
std::vector<std::string> health_findings(const diagnose::NodeVerdict& node);

/// A shell script that drains exactly the failed nodes, and names those to run again in comments.
std::string verdict_drain_script(const diagnose::Verdict& verdict);

/// A shell script that resumes the nodes that failed in an earlier job, and have passed since.
std::string verdict_resume_script(const diagnose::Verdict& verdict);

}  // namespace linksurvey::output
