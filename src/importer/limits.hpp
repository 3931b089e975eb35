#pragma once

#include <fmt/format.h>

#include "linksurvey/importer/calls.hpp"
#include "linksurvey/support/error.hpp"

namespace linksurvey::importer {

/// Throws InputError if `count` is over the limit on calls in one file. The same limit holds for hosts and
/// labels.
inline void check_call_count(std::size_t count) {
  if (count > max_calls_in_a_file)
    throw InputError(
        fmt::format("it is over the limit of {} calls or hosts in one file", max_calls_in_a_file));
}

inline void check_line_count(std::size_t lines) {
  if (lines > max_log_lines) throw InputError(fmt::format("it is over the limit of {} lines", max_log_lines));
}

/// Counts what a file holds while it is read, and throws InputError as soon as that is over a limit.
class FileLimits {
 public:
  /// Counts one JSON string in which a tool quotes the output. Each holds at least one line, so these strings
  /// count against the limit on lines.
  void count_quoted_string() { check_line_count(++quoted_strings_); }

  void count_hosts(std::size_t hosts) {
    hosts_ += hosts;
    check_call_count(hosts_);
  }

  /// Counts a call and its tests, once for each of the `host_count` hosts that share the output.
  void count_call(const Call& call, std::size_t host_count) {
    calls_ += host_count;
    check_call_count(calls_);
    // A run has each test once, so the number of times that a test appears is the number of runs.
    for (const auto& [test, rates] : call.rates) {
      runs_[test] += host_count;
      if (runs_[test] > max_runs_in_a_file)
        throw InputError(fmt::format("it is over the limit of {} runs in one file", max_runs_in_a_file));
    }
  }

 private:
  std::size_t quoted_strings_ = 0;
  std::size_t hosts_ = 0;
  std::size_t calls_ = 0;
  std::map<std::string, std::size_t> runs_;
};

}  // namespace linksurvey::importer
