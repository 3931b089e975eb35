#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "linksurvey/support/units.hpp"

namespace linksurvey::importer {

inline constexpr std::size_t max_log_bytes = 16 * mib;
inline constexpr std::size_t max_log_lines = 1'000'000;
inline constexpr std::size_t max_log_gpus = 64;
inline constexpr std::size_t max_runs_in_a_file = 2'000;
inline constexpr std::size_t max_calls_in_a_file = 10'000;

/// What the label or the heading of a call says about where it ran.
enum class TagKind : std::uint8_t {
  none,
  rank,   ///< Such as "3" or "n1-0". It tells hosts apart within one file, but is not their name.
  guess,  ///< A word that may be a host's name, as in "=== n1 ===".
  host,   ///< A word in the place where a tool such as pdsh puts the host's name.
};

/// Names the source of a call, as far as its label or heading shows it.
struct Tag {
  TagKind kind = TagKind::none;
  std::string text;
};

/// How a call ended. The values are in order of seriousness, and the code compares them with < and >. Where a
/// call or a node has several outcomes, the one that is latest in this list is reported.
enum class Outcome : std::uint8_t {
  complete,     ///< Nothing has gone wrong. A call has this outcome from its first line on, until something
                ///< does.
  nothing,      ///< It shows neither a test between host and GPU, nor that something went wrong.
  cut_off,      ///< It ends early, with no error.
  only_header,  ///< It ends before it lists a GPU or starts a test. Its error was probably not collected.
  reported,     ///< The tool that launched it says that it failed.
  unreadable,   ///< Its log is damaged, or is in a form that cannot be imported.
  not_started,  ///< It printed an error before its first test, or could not be launched.
  error,        ///< It printed an error after its first test had begun.
  wrong_data,   ///< One of its copies delivered wrong data.
};

struct LoggedGpu {
  std::string model;
  std::string pci;
};

/// What one call of nvbandwidth printed. Whatever it did not print is empty.
struct Call {
  std::string file;
  Tag tag;

  std::string version;
  std::string host;
  std::string driver;
  std::string cuda;
  std::vector<LoggedGpu> gpus;  ///< By CUDA ordinal. Version 0.10 lists none.
  /// Bytes a second of each GPU, or NaN, by nvbandwidth's name of the test. Only the tests that have a
  /// counterpart in linksurvey are kept.
  std::map<std::string, std::vector<double>, std::less<>> rates;
  std::size_t test_count = 0;     ///< Counts every test that it started, imported or not
  bool has_closing_note = false;  ///< Recent versions end their text with a note.
  bool is_json = false;

  Outcome outcome = Outcome::complete;
  std::string reason;       ///< Why it is not complete
  std::size_t line = 0;     ///< The line of the file at which it became unreadable, or 0
  std::string start_error;  ///< CUDA's or NVML's name for the error that kept it from starting

  /// The number of GPUs that the call saw. Every test has one rate for each, so that number is known even if
  /// the log lists no GPUs.
  std::size_t gpu_count() const { return rates.empty() ? gpus.size() : rates.begin()->second.size(); }
};

/// Finds every call in a file, in text or JSON, with or without labels and headings. It returns at least
/// one: a file or a part of it that holds no result becomes a call that says why. Throws InputError if the
/// file is over a limit.
std::vector<Call> read_calls(std::string text, const std::string& file);

}  // namespace linksurvey::importer
