// Lines that name a host: a heading above its output, or a launcher's report that it failed.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "linksurvey/importer/calls.hpp"

namespace linksurvey::importer {

struct Heading {
  Tag tag;  ///< Its text may be a host list.
  /// The punctuation of a heading that a person's script wrote. It is empty for a tool's heading.
  std::string decoration;
  std::string_view failure;  ///< What the heading says went wrong
  std::string_view output;   ///< Output that follows on the same line
};

/// Reads a tool's heading that gives a host and a status, and returns nothing for any other line. Examples
/// are "n1 | CHANGED | rc=0 >>", "ok: [n1] => {" and "[1] 09:30:00 [SUCCESS] n1".
std::optional<Heading> status_heading(std::string_view line);

/// Reads a heading that a person's script wrote, such as "=== n1 ===", "## Node n1" or "Host: n1", and
/// returns nothing for any other line. If several words could be the host, as in "=== rack1 slot 4 ===", the
/// heading has no tag, but it still ends the heading before it.
std::optional<Heading> decorated_heading(std::string_view line);

/// Finds headings that only the lines around them show to be headings: a name between two rules, as dshbak
/// and clush print it, or a name directly above the start of a call, as `hostname; nvbandwidth` prints it.
class BareHeadings {
 public:
  /// Returns the heading if `line` completes one. It must get every line in order, because it remembers the
  /// last two.
  std::optional<Heading> read(std::string_view line);

 private:
  std::string_view previous_line_;
  std::string_view line_before_previous_;
};

/// Holds a launcher's message that the command failed on some hosts.
struct Report {
  std::string_view hosts;
  std::string_view ranks;  ///< Such as "2" or "4-7", where the launcher gives them
  std::string_view message;
};

/// Reads a launcher's message that some hosts failed, and returns nothing for any other line. Examples are
/// "srun: error: n3: task 2: Exited with exit code 1" and "clush: n[3-4] (2): command timeout".
std::optional<Report> launcher_report(std::string_view line);

/// The host of a line in which ssh says that it could not reach it, or empty.
std::string_view unreachable_host(std::string_view line);

}  // namespace linksurvey::importer
