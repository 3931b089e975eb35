#include "call_reader.hpp"

#include <fmt/format.h>

#include <utility>

#include "call_fields.hpp"
#include "counterparts.hpp"
#include "linksurvey/model/imported.hpp"
#include "linksurvey/support/text.hpp"
#include "phrases.hpp"
#include "words.hpp"

namespace linksurvey::importer {
namespace {

/// No line that the text reader needs is longer.
constexpr std::size_t max_line_bytes = 4 * kib;

/// Whether a cell of a matrix was printed to its end. nvbandwidth prints two decimals, so "55.21" and "N/A"
/// are whole, and "55.2" was cut off.
bool is_whole_value(std::string_view cell) {
  return cell == "N/A" || (cell.size() > 3 && cell[cell.size() - 3] == '.');
}

/// Whether the line is like "Device 3: NVIDIA H100".
bool is_device_line(std::string_view line) {
  return take_prefix(line, "Device ") && contains(line, ":") && is_number(take_until(line, ":"));
}

/// Whether the line starts with the key "nvbandwidth", with or without the brace before it.
bool starts_json(std::string_view line) {
  take_prefix(line, "{");
  return line.starts_with("\"nvbandwidth\"");
}

/// Whether anything shows that nvbandwidth was called: its version, a test or a failure. A list of devices is
/// not enough, because other programs print one too.
bool is_from_nvbandwidth(const Call& call) {
  return !call.version.empty() || call.test_count > 0 || call.outcome != Outcome::complete;
}

/// Whether the call is a lone error message, with no header and no test. The comparison selects
/// `not_started`, `error` and `wrong_data`, which are the outcomes that `add_error` sets.
bool is_only_an_error(const Call& call) {
  return call.version.empty() && call.test_count == 0 && call.outcome >= Outcome::not_started;
}

/// Whether the call's output is known to have reached its end. Text shows that by its closing note. A call is
/// marked as JSON only when its object has been read to the end, or has been found unreadable.
bool shows_its_end(const Call& call) { return call.has_closing_note || call.is_json; }

/// Sets the outcome of a call that started no test, unless it already has a more serious one. The outcome is
/// `cut_off` if the call listed its GPUs, because CUDA did start then. Otherwise it is `only_header`, and the
/// reason quotes `error_hint` if there is one. That is a line of the log that looks like an error message.
void mark_ended_before_tests(Call& call, const std::string& error_hint) {
  if (!call.gpus.empty()) {
    set_outcome(call, Outcome::cut_off, "its log ends before the first test");
    return;
  }
  const std::string cause =
      error_hint.empty() ? "its log ends after the header, with no error message" : error_hint;
  set_outcome(call, Outcome::only_header, fmt::format("{}: {}", not_started_reason, cause));
}

}  // namespace

void CallReader::read(std::string_view line, std::size_t number) {
  line_number_ = number;
  if (json_) {
    // If another call starts on this line, the unfinished JSON object was cut off, and `end_call` marks its
    // call as unreadable.
    if (const std::size_t version = line.find(version_phrase); version != line.npos) {
      line.remove_prefix(version);
      end_call();
    } else if (starts_json(line)) {
      end_call();
    }
  }
  // One line may hold several JSON objects, with text after the last.
  while (!line.empty()) {
    if (json_ && JsonObject::can_continue_with(line)) {
      read_json(line);
    } else if (const std::size_t key = find_json_key(line); key != line.npos) {
      end_call();
      json_.emplace();  // The next pass of the loop reads the object, which starts after the key's colon.
      line = line.substr(line.find(':', key) + 1);
    } else {
      read_text(line.substr(0, max_line_bytes));
      return;
    }
  }
}

/// Moves the start of the line into the JSON object that is being collected. If that completes the object, it
/// is parsed and the call ends. A damaged object ends the call too, as unreadable.
void CallReader::read_json(std::string_view& line) {
  try {
    const bool is_whole = json_->take(line);
    if (!is_whole) return;
    json_->parse(call_);
  } catch (const DamagedLog& damage) {
    mark_unreadable(damage.what(), line_number_);
  }
  json_.reset();
  call_.is_json = true;
  end_call();
}

/// Reads one line of nvbandwidth's text output. The line may be an error, the start of a test, a part of the
/// header or of a matrix, or something else. If it is damaged, the call is marked as unreadable.
void CallReader::read_text(std::string_view line) {
  // Output that was cut off in the middle of a line runs into the next error or log, as in
  // "0  55.nvbandwidth Version: v0.8". The two parts are read as two lines.
  const std::size_t error_or_version_at = std::min(find_error(line), line.find(version_phrase));
  const bool has_error_or_version = error_or_version_at != line.npos;
  if (has_error_or_version && error_or_version_at > 0) {
    const std::string_view before = line.substr(0, error_or_version_at);
    // After a quote, the line is a launcher's copy of the output, and not the output itself. It is ignored.
    if (contains(before, "\"")) return;
    read_text(trimmed(before));
    line.remove_prefix(error_or_version_at);
  }
  const bool is_error = has_error_or_version && !line.starts_with(version_phrase);
  try {
    if (is_error) {
      read_error(line);
    } else if (const std::string_view test = started_test(line); !test.empty()) {
      start_test(test);
    } else {
      const bool was_header = read_header(line);
      if (!was_header) {
        read_matrix(line);
        read_notes_and_other_errors(line);
      }
    }
  } catch (const DamagedLog& damage) {
    mark_unreadable(damage.what(), line_number_);
  }
  previous_line_ = line;
}

/// Reads a line of the header, which gives a device or the version of nvbandwidth, CUDA or the driver.
/// Returns false for any other line. nvbandwidth's own version ends the current call and starts the next. The
/// versions of CUDA and the driver count only before the call's first test.
bool CallReader::read_header(std::string_view line) {
  if (take_prefix(line, version_phrase)) {
    end_call();
    call_.version = line.empty() ? "unknown" : excerpt(line);
    // The log may show the command above its output, as in "$ nvbandwidth --version".
    is_info_request_ = previous_line_.ends_with("--version");
  } else if (is_device_line(line)) {
    take_prefix(line, "Device ");
    read_device(line);
  } else if (call_.test_count == 0 && take_prefix(line, "CUDA Runtime Version:")) {
    call_.cuda = cuda_version(line);
  } else if (call_.test_count == 0 && take_prefix(line, "Driver Version:")) {
    call_.driver = excerpt(line);
  } else {
    return false;
  }
  return true;
}

/// Adds a GPU to the call, unless the call has already started a test or failed. `text` is what follows
/// "Device ", such as "0: NVIDIA H100 (00000000:3b:00)". Device 0 may also start a new call, and set that
/// call's host.
void CallReader::read_device(std::string_view text) {
  if (text.starts_with("0:")) {
    // A second list of devices, or one after a test, belongs to the next call.
    if (!call_.gpus.empty() || call_.test_count > 0) end_call();
    // nvbandwidth prints the host's name by itself on the line above the list.
    const bool previous_line_is_one_word = previous_line_.find_first_of(": ") == previous_line_.npos;
    if (previous_line_is_one_word) call_.host = excerpt(previous_line_);
  }
  const bool has_failed = call_.outcome != Outcome::complete;
  if (call_.test_count > 0 || has_failed) return;
  // Under nvbandwidth's version line, a device out of order is damage, which add_gpu reports. Without that
  // line, the list may be another program's, and such a device is ignored.
  const bool is_in_order = text.starts_with(fmt::format("{}:", call_.gpus.size()));
  const bool has_version_line = !call_.version.empty();
  if (is_in_order || has_version_line) add_gpu(call_, text);
}

/// Ends the previous test and starts this one. It goes into a new call if the current call has already
/// printed its closing note, or already has this test. The further tests of an unreadable call are ignored.
void CallReader::start_test(std::string_view name) {
  end_test();
  if (call_.outcome == Outcome::unreadable) return;
  const bool belongs_to_another_call = call_.has_closing_note || call_.rates.contains(name);
  if (belongs_to_another_call) start_call_with_same_header();
  ++call_.test_count;
  test_.name = excerpt(name);
  error_hint_.clear();
}

/// Ends the current call, and starts another with the same versions, host and GPUs. `nvbandwidth -t 0 0` runs
/// a test twice under one header, and each time counts as a call.
///
/// Throws DamagedLog instead if an earlier call stopped without a proper end. The repeated test may then
/// belong to that earlier call, whose lines are mixed with these, and nothing shows whose rates are whose.
void CallReader::start_call_with_same_header() {
  if (has_unclosed_call_) {
    throw DamagedLog(
        "a test is repeated after an unfinished call, so the lines of several nodes may be mixed: collect "
        "them with srun --label, or in a file for each node");
  }
  Call next{.version = call_.version,
            .host = call_.host,
            .driver = call_.driver,
            .cuda = call_.cuda,
            .gpus = call_.gpus};
  end_call();
  // `end_call` may have taken the call for unclosed. It is not, because its further lines go to `next`.
  has_unclosed_call_ = false;
  call_ = std::move(next);
}

/// Reads a line of the current test's output into `test_`: its description, its column numbers, its first row
/// or its sum. `Test` shows an example. A line that says that the test was skipped drops the test. Other
/// lines are ignored.
void CallReader::read_matrix(std::string_view line) {
  if (test_.name.empty()) return;  // No test is being read.
  const bool has_columns = test_.columns > 0;
  const bool has_row = test_.first_row_line > 0;
  // Most descriptions name the rows and columns. The others are known by their closing "(GB/s)".
  const bool is_description = contains(line, "(column)") || (!has_columns && line.ends_with("/s)"));
  if (line.starts_with("Waiv")) {
    // "Waived" or "Waiving": nvbandwidth skipped the test, so it is forgotten and does not count as cut off.
    if (!has_columns) test_ = {};
  } else if (starts_with_any(line, {"SUM ", "&&&& PERF "})) {
    test_.has_sum = true;  // With --perfFormatter, nvbandwidth starts the sum with "&&&& PERF".
  } else if (is_description) {
    test_.description = line;
    test_.has_sum = false;  // Some tests between GPUs print three matrices, each with its own sum.
  } else if (!has_row && (line == "0" || starts_with_any(line, {"0 ", "0\t"}))) {
    read_columns_or_first_row(line);
  }
}

/// Reads one of the two lines of a matrix that start with 0. The first, such as "0 1", gives the number of
/// columns. The second, such as "0 55.21 55.19", is row 0, whose values are stored.
void CallReader::read_columns_or_first_row(std::string_view line) {
  const std::vector<std::string> cells = split(line, " \t");
  if (test_.columns > 0) {
    test_.first_row.assign(cells.begin() + 1, cells.end());
    test_.first_row_line = line_number_;
  } else if (std::ranges::all_of(cells, is_number)) {
    test_.columns = cells.size();
  }
}

/// Adds one of nvbandwidth's errors to the current call, or to a new one if the current call cannot have it.
void CallReader::read_error(std::string_view error) {
  const bool call_is_over = call_.has_closing_note || call_.outcome == Outcome::not_started;
  const bool cuda_has_started = call_.test_count > 0 || !call_.gpus.empty();
  // A call that has already started CUDA cannot fail to start it, so that error is the next call's.
  if (call_is_over || (cuda_has_started && is_initialisation_error(error))) end_call();
  const bool is_in_test = !test_.has_sum && !test_.name.empty();
  add_error(call_, error, is_in_test ? test_.name : "");
}

/// Reads a line that is neither in the header nor one of the errors that `find_error` knows. It looks for:
/// - the closing note, or the output of --list or --help;
/// - output that cannot be imported;
/// - an error in launching nvbandwidth, which fails the call;
/// - any other line that sounds like an error, which is only kept as a hint.
void CallReader::read_notes_and_other_errors(std::string_view line) {
  // Rows of a matrix and very short lines are none of these.
  if (line.size() < 6 || is_digit(line.front())) return;
  if (line.starts_with(closing_note)) {
    call_.has_closing_note = true;
  } else if (starts_with_any(line, {"Index, Name:", "nvbandwidth CLI"})) {
    is_info_request_ = true;  // These lines start the output of --list and --help.
  } else if (line.starts_with("Process ") && contains(line, "): device ")) {
    mark_unreadable("this is a run of several nodes under MPI: run nvbandwidth on each node by itself",
                    line_number_);
  } else if (line.starts_with("&&&& PERF nvbandwidth/")) {
    mark_unreadable("it is in nvbandwidth's perf format: import its text or JSON", line_number_);
  } else if (line.starts_with("SUM ")) {
    // Good logs have such lines too, but `unusable_output_reason_` is shown only if no call is found at all.
    unusable_output_reason_ =
        "it has only nvbandwidth's sums, and no rate for any single GPU: import the whole output";
  } else if (line.starts_with("[CUDA Bandwidth Test]")) {
    unusable_output_reason_ = "it is the output of CUDA's bandwidthTest, and import reads only nvbandwidth's";
  } else if (is_launch_error(line)) {
    // "ERROR:" is how nvbandwidth reports a wrong option, after the header of the same call. An error from a
    // shell, the loader or ssh belongs to a new call.
    if (!line.starts_with("ERROR:")) end_call();
    add_error(call_, line, /*test=*/"");
  } else if (error_hint_.empty() && sounds_like_trouble(line)) {
    error_hint_ = excerpt(line);
  }
}

/// Ends the current test, if there is one. Its rates are stored in the call if linksurvey has a counterpart
/// of the test. The call is marked as cut off if the test did not finish, and as unreadable if its row is
/// damaged.
void CallReader::end_test() {
  if (test_.name.empty()) return;
  const Test test = std::exchange(test_, {});
  const bool is_imported_test = counterpart_of(test.name) != nullptr;
  const bool has_row = test.first_row_line > 0;
  const bool has_whole_row =
      has_row && test.first_row.size() == test.columns && is_whole_value(test.first_row.back());
  // A test ends with its sum. The tests that are imported have only one row, so that row is enough for them.
  const bool is_finished = (has_row && test.has_sum) || (is_imported_test && has_whole_row);
  if (!is_finished) {
    set_outcome(
        call_, Outcome::cut_off,
        fmt::format("{} gave no result{}{}", test.name, error_hint_.empty() ? "" : ": ", error_hint_));
    return;
  }
  if (!is_imported_test) return;
  try {
    if (test.first_row.size() != test.columns)
      throw DamagedLog(
          fmt::format("{} has {} values for {} GPUs", test.name, test.first_row.size(), test.columns));
    add_rates(call_, test.name, test.description, test.first_row);
  } catch (const DamagedLog& damage) {
    mark_unreadable(damage.what(), test.first_row_line);
  }
}

/// Settles the current call's outcome, adds it to the list, and makes the reader ready for the next call. If
/// nothing of nvbandwidth's has been read since the last call, no call is added.
void CallReader::end_call() {
  end_test();
  if (json_) mark_unreadable("its JSON is cut off or damaged", line_number_);
  json_.reset();
  Call call = std::exchange(call_, {});
  const bool was_info_request = std::exchange(is_info_request_, false);
  if (!is_from_nvbandwidth(call)) return;

  adopt_earlier_error(call);
  const bool ended_as_planned = shows_its_end(call) || was_info_request;
  if (call.test_count == 0 && !ended_as_planned) {
    mark_ended_before_tests(call, error_hint_);
  } else if (call.rates.empty()) {
    set_outcome(call, Outcome::nothing,
                "it has no test between host and GPU, such as host_to_device_memcpy_ce");
  }
  // This selects a launcher's report, a damaged log and the three kinds of error, but not output that merely
  // stops.
  const bool has_known_failure = call.outcome > Outcome::only_header;
  // A call that shows neither its end nor a failure may go on further down, if nodes' lines are mixed.
  if (!ended_as_planned && !has_known_failure) has_unclosed_call_ = true;
  error_hint_.clear();
  add_call(std::move(call));
}

/// Moves a lone error message from the end of `calls_` into `call`, as its outcome and reason, if `call` ends
/// early. Standard error often overtakes standard output, so an error can come before the header of its own
/// call.
void CallReader::adopt_earlier_error(Call& call) {
  const bool stops_after_header =
      call.outcome == Outcome::complete && call.test_count == 0 && !shows_its_end(call);
  const bool ends_early = call.outcome == Outcome::cut_off || stops_after_header;
  if (!ends_early) return;
  if (calls_.empty() || !is_only_an_error(calls_.back())) return;
  const Call& error = calls_.back();
  set_outcome(call, error.outcome, error.reason);
  call.start_error = error.start_error;
  calls_.pop_back();
}

void CallReader::add_call(Call call) {
  limits_->count_call(call, host_count_);
  calls_.push_back(std::move(call));
}

/// Marks the current call as unreadable at that line of the file, and drops the test that was being read. If
/// the call is already unreadable or has an error, it keeps that outcome, with its reason and line.
void CallReader::mark_unreadable(std::string_view cause, std::size_t line) {
  if (call_.outcome < Outcome::unreadable) call_.line = line;
  set_outcome(call_, Outcome::unreadable, std::string(cause));
  test_ = {};
}

void CallReader::add_report(std::string_view message) {
  add_call({.outcome = Outcome::reported, .reason = "the command failed: " + excerpt(message)});
}

std::vector<Call> CallReader::finish() {
  end_call();
  // A launcher's report gives only the exit status, so a line that may explain the failure is added to it.
  const bool ends_with_report = !calls_.empty() && calls_.back().outcome == Outcome::reported;
  if (ends_with_report && !error_hint_.empty()) calls_.back().reason += "; " + error_hint_;
  return std::move(calls_);
}

std::string CallReader::why_there_is_no_call() const {
  if (!unusable_output_reason_.empty()) return std::string(unusable_output_reason_);
  if (!error_hint_.empty()) return "it has no output of nvbandwidth, but says: " + error_hint_;
  return line_number_ == 0 ? "it is empty, and so not nvbandwidth's output"
                           : "it is not nvbandwidth's text or JSON";
}

}  // namespace linksurvey::importer
