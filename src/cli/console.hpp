#pragma once

#include <string>
#include <string_view>

#include "linksurvey/runner/process.hpp"

namespace linksurvey::diagnose {
struct Verdict;
}

namespace linksurvey::cli {

using runner::exit_node_failed, runner::exit_unusable, runner::exit_incomplete;

/// Prints one line on standard error, made safe for a terminal. A line that cannot be written is dropped.
void print_diagnostic(std::string_view message);

/// Prints text for people on standard output. It is wrapped at 100 columns, and coloured on a terminal.
void print_text(std::string_view text);

/// Prints like `print_text` on a terminal. In a file or a pipe it does not wrap the lines, so that grep finds
/// each finding on one line.
void print_findings(const std::string& text);

/// Flushes standard output and returns `status`. If the output could not be written, it prints why and
/// returns `exit_unusable` instead. A pipe whose reader has left, as `head` does, is not an error.
int status_after_output(int status);

/// Ignores SIGPIPE, so that a command still finishes its work when the reader of its output, such as `head`,
/// has left.
void ignore_closed_pipes();

/// Returns the exit status of `run` and `check`: 1 if a node failed, else 3 if one is incomplete, else 0.
int exit_status(const diagnose::Verdict& verdict);

}  // namespace linksurvey::cli
