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

/// A heading with a host and a status: "n1 | CHANGED | rc=0 >>", "ok: [n1] => {" or "[1] 09:30:00 [SUCCESS]
/// n1".
std::optional<Heading> status_heading(std::string_view line);

/// A heading with one name and nothing but decoration around it: "=== n1 ===", "## Node n1" or "Host: n1".
/// One that has more words, such as "=== rack1 slot 4 ===", gets no tag, but still ends the heading before
/// it.
std::optional<Heading> decorated_heading(std::string_view line);

/// Finds headings that only the lines around them show to be headings: a name between two rules, as dshbak
/// and clush print it, or a name directly above the start of a call, as `hostname; nvbandwidth` prints it.
class BareHeadings {
 public:
  /// Returns the heading if `line` completes one.
  std::optional<Heading> read(std::string_view line);

 private:
  std::string_view last_;
  std::string_view before_last_;
};

struct Report {
  std::string_view hosts;
  std::string_view ranks;  ///< Such as "2" or "4-7", where the launcher gives them
  std::string_view message;
};

/// A line such as "srun: error: n3: task 2: Exited with exit code 1" or "clush: n[3-4] (2): command timeout".
std::optional<Report> launcher_report(std::string_view line);

/// The host of a line in which ssh says that it could not reach it, or empty.
std::string_view unreachable_host(std::string_view line);

}  // namespace linksurvey::importer
