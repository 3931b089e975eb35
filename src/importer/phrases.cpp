#include "phrases.hpp"

#include "linksurvey/support/text.hpp"
#include "words.hpp"

namespace linksurvey::importer {
namespace {

constexpr std::string_view wrong_data_phrase = "Invalid value when checking the pattern";

}  // namespace

std::size_t find_json_key(std::string_view line) {
  constexpr std::string_view key = "\"nvbandwidth\"";
  for (std::size_t at = line.find(key); at != line.npos; at = line.find(key, at + key.size())) {
    std::string_view rest = line.substr(at);
    take_prefix(rest, key);
    // The object may start on the next line.
    if (take_prefix(rest, ":") && (rest.empty() || rest.starts_with('{'))) return at;
  }
  return line.npos;
}

std::string_view started_test(std::string_view line) {
  if (!take_prefix(line, "Running ")) return {};
  const std::string_view test = line.substr(0, line.find_first_of(". "));
  // nvbandwidth ends the line with one dot. A script's own "Running x on n1" or "Running x..." does not
  // count.
  const std::string_view after = line.substr(test.size());
  if (after.starts_with(' ') || after.starts_with("..")) return {};
  // The name of each of nvbandwidth's tests contains one of these.
  const bool is_test = contains_any(test, {"_to_", "_latency_", "_copy", "multinode_"});
  return is_test ? test : std::string_view();
}

std::size_t find_error(std::string_view line) {
  std::size_t first = line.npos;
  for (const std::string_view phrase : {std::string_view("[CUDA_ERROR_"),
                                        {"[cudaError"},
                                        {"NVML_ERROR: ["},
                                        {"ASSERT in expression"},
                                        {"CUDA runtime version check failed"},
                                        {"CUDA driver version check failed"},
                                        wrong_data_phrase}) {
    if (line.size() >= phrase.size()) first = std::min(first, line.find(phrase));
  }
  return first;
}

// "h_errorFlag" is the variable in nvbandwidth's assertion that the copied data is right.
bool is_wrong_data(std::string_view error) { return contains_any(error, {wrong_data_phrase, "h_errorFlag"}); }

bool is_initialisation_error(std::string_view error) {
  return contains_any(error, {"cuInit", "nvmlInit", "version check failed"});
}

// "[CODE] text in expression cuInit(0) in main() : main.cpp:12" is cut before " in main()".
std::string error_summary(std::string_view error) {
  constexpr std::string_view marker = " in expression ";
  const std::size_t expression = error.find(marker);
  if (expression == error.npos) return excerpt(error);
  return excerpt(error.substr(0, error.find(" in ", expression + marker.size())));
}

std::string error_name(std::string_view error) {
  if (!starts_with_any(error, {"[", "NVML_ERROR"})) return "";
  take_until(error, "[");
  return excerpt(take_until(error, "]"));
}

bool is_launch_error(std::string_view line) {
  if (contains_any(line, {"ssh: connect to host", "ssh: Could not resolve", "ERROR: Invalid Arguments"}))
    return true;
  if (contains(line, "command not found: nvbandwidth")) return true;
  constexpr std::string_view program = "nvbandwidth: ";
  const std::size_t at = line.find(program);
  if (at == line.npos) return false;
  const std::string_view message = line.substr(at + program.size());
  return contains(message, "not found") ||
         starts_with_any(message, {"No such file", "Permission denied", "cannot execute",
                                   "symbol lookup error", "error while loading", "Exec format error"});
}

bool sounds_like_trouble(std::string_view line) {
  constexpr std::size_t examined_bytes = 200;
  return contains_any(lower_case(line.substr(0, examined_bytes)),
                      {"error", "failed ", "denied", " fault", "killed", "abort", "timed out", "illegal"});
}

}  // namespace linksurvey::importer
