#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "json.hpp"
#include "limits.hpp"
#include "linksurvey/importer/calls.hpp"

namespace linksurvey::importer {

/// Reads the output of one host, or of several hosts one after the other, as calls of nvbandwidth. It passes
/// over lines that it does not know, since every version, --verbose and the script around it add some.
class CallReader {
 public:
  /// `host_count` is the number of hosts that share this output, such as 3 under the heading "n[1-3]".
  CallReader(FileLimits& limits, std::size_t host_count) : limits_(&limits), host_count_(host_count) {}

  /// Reads the next line of the output, whether it is text or JSON. The line must be trimmed, not empty, and
  /// without a label. `number` is its line number in the file.
  void read(std::string_view line, std::size_t number);

  /// Whether nvbandwidth's JSON object has begun and is not yet closed.
  bool is_inside_json() const { return json_.has_value(); }

  /// Adds a call of its own, with the outcome `reported`, for a launcher's message that the command failed.
  /// The call that is being read is not affected.
  void add_report(std::string_view message);

  /// Ends the call that is being read, and returns all calls.
  std::vector<Call> finish();

  /// The reason to give the user if `finish` returned no call.
  std::string why_there_is_no_call() const;

 private:
  /// The test that is being read. nvbandwidth prints it like this:
  ///
  ///     Running host_to_device_memcpy_ce.                    <- name
  ///     memcpy CE CPU(row) -> GPU(column) bandwidth (GB/s)   <- description
  ///                0         1                               <- 2 columns
  ///      0     55.21     55.19                               <- first row
  ///     SUM host_to_device_memcpy_ce 110.40                  <- sum
  struct Test {
    std::string name;
    std::string description;
    std::size_t columns = 0;
    std::vector<std::string> first_row;  ///< A test between host and GPU has no other row.
    std::size_t first_row_line = 0;      ///< It is 0 until that row has been read.
    bool has_sum = false;
  };

  void read_json(std::string_view& line);
  void read_text(std::string_view line);
  bool read_header(std::string_view line);
  void read_device(std::string_view text);
  void read_matrix(std::string_view line);
  void read_columns_or_first_row(std::string_view line);
  void read_error(std::string_view error);
  void read_notes_and_other_errors(std::string_view line);
  void start_test(std::string_view name);
  void start_call_with_same_header();
  void end_test();
  void end_call();
  void adopt_earlier_error(Call& call);
  void add_call(Call call);
  void mark_unreadable(std::string_view cause, std::size_t line);

  FileLimits* limits_;
  std::size_t host_count_;
  std::vector<Call> calls_;
  Call call_;
  Test test_;
  std::optional<JsonObject> json_;
  std::size_t line_number_ = 0;
  std::string previous_line_;
  std::string error_hint_;  ///< The first line with a word like "error" since the last test began
  std::string_view unusable_output_reason_;  ///< Why the output cannot be imported, if a line has shown that
  bool is_info_request_ = false;             ///< The call is --version, --help or --list.
  /// Whether an earlier call stopped with neither its closing note nor an error. If the lines of several
  /// nodes are mixed, more lines of that call may still come.
  bool has_unclosed_call_ = false;
};

}  // namespace linksurvey::importer
