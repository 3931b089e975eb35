#pragma once

#include <string>
#include <string_view>

#include "linksurvey/runner/process.hpp"

namespace linksurvey::diagnose {
struct Verdict;
}

namespace linksurvey::cli {

using runner::exit_node_failed, runner::exit_unusable, runner::exit_incomplete;

/// One line on standard error, made safe for a terminal. A line that cannot be written is dropped.
void print_diagnostic(std::string_view message);

/// Text for people on standard output: within 100 columns, and in colour on a terminal.
void print_text(std::string_view text);

/// The same on a terminal. In a file or a pipe each finding stays on one line, for grep.
void print_findings(const std::string& text);

/// `status`, or `exit_unusable` with a diagnostic if standard output could not be written.
int status_after_output(int status);

/// For a command that writes a file: it goes on when the reader of its output, such as `head`, has left.
void ignore_closed_pipes();

/// Of `run` and `check`.
int exit_status(const diagnose::Verdict& verdict);

}  // namespace linksurvey::cli
