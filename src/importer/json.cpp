#include "json.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "call_fields.hpp"
#include "counterparts.hpp"
#include "phrases.hpp"
#include "words.hpp"

namespace linksurvey::importer {
namespace {

using Json = nlohmann::json;

/// nvbandwidth nests five deep, and all its tests on 64 GPUs give about 125,000 values.
constexpr int max_depth = 16;
constexpr std::size_t max_values = 200'000;
constexpr std::size_t max_object_bytes = 4 * mib;

/// The position just after the JSON string that opens at `quote`. It is the end of the line if the string is
/// not closed.
std::size_t end_of_string(std::string_view line, std::size_t quote) {
  for (std::size_t at = quote + 1; at < line.size(); ++at) {
    if (line[at] == '"') return at + 1;
    if (line[at] == '\\') ++at;  // The escaped character may be a quote.
  }
  return line.size();
}

/// A value as text. Numbers are accepted too, since nvbandwidth writes some in quotes and some without.
std::string text_of(const Json& value) {
  if (value.is_structured())
    throw DamagedLog("its JSON has a list or an object where nvbandwidth writes a value");
  if (value.is_null()) return "";
  return value.is_string() ? value.get<std::string>() : value.dump();
}

/// The object's member of that name, or JSON's null if it has none.
const Json& member(const Json& object, const char* name) {
  static const Json absent;
  return object.contains(name) ? object.at(name) : absent;
}

/// Reads one entry of "testcases". Unless the test never ran, it is counted in the call, and its error and
/// its rates are stored there. Returns the test's name if it began and did not finish, and otherwise an empty
/// text.
std::string add_test(Call& call, const Json& test) {
  std::string name = text_of(member(test, "name"));
  const std::string status = text_of(member(test, "status"));
  // The status "ERROR", in capitals, means that nvbandwidth has no test of that name. The status "Error",
  // below, means that the test ran and failed.
  const bool never_ran = is_one_of(status, {"Waived", "ERROR", "Not Found"});
  if (never_ran) return "";
  ++call.test_count;
  if (const std::string error = text_of(member(test, "error")); !error.empty()) add_error(call, error, name);
  if (status == "Running" || status == "Error") return name;

  const Json& matrix = member(test, "bandwidth_matrix");
  if (matrix.is_null() || counterpart_of(name) == nullptr) return "";
  if (!matrix.is_array() || matrix.size() != 1 || !matrix.front().is_array())
    throw DamagedLog(fmt::format("{} is not one row of values", name));
  std::vector<std::string> cells;
  for (const Json& cell : matrix.front()) cells.push_back(text_of(cell));
  add_rates(call, name, text_of(member(test, "bandwidth_description")), cells);
  return "";
}

}  // namespace

bool JsonObject::can_continue_with(std::string_view line) {
  // A line that starts with a letter is a message, unless it starts with one of the three words that JSON has
  // outside quotes.
  if (is_letter(line.front())) return starts_with_any(line, {"true", "false", "null"});
  const bool is_message_in_brackets =
      line.size() > 1 && line[0] == '[' && is_letter(line[1]);  // "[WARN] ..."
  return !is_message_in_brackets;
}

bool JsonObject::take(std::string_view& line) {
  std::size_t at = 0;
  bool is_whole = false;
  while (at < line.size() && !is_whole && depth_ <= max_depth && values_ <= max_values) {
    const char letter = line[at];
    // A string is passed over in one step, because the brackets and commas inside it mean nothing.
    at = letter == '"' ? end_of_string(line, at) : at + 1;
    // The values are estimated as one for each opening bracket and one for each comma.
    if (letter == '{' || letter == '[') {
      ++depth_;
      ++values_;
    } else if (letter == ',') {
      ++values_;
    } else if (letter == '}' || letter == ']') {
      --depth_;
      is_whole = depth_ <= 0;
    }
  }
  const std::string_view taken = line.substr(0, at);
  line.remove_prefix(at);
  if (depth_ > max_depth)
    throw DamagedLog(fmt::format("its JSON is over the limit of {} levels of nesting", max_depth));
  if (values_ > max_values)
    throw DamagedLog(fmt::format("its JSON is over the limit of {} values", max_values));
  if (text_.size() + taken.size() > max_object_bytes)
    throw DamagedLog(
        fmt::format("its JSON is over the limit of {} for one call", size_text(max_object_bytes)));
  text_.append(taken).push_back('\n');
  return is_whole;
}

void JsonObject::parse(Call& call) const {
  const Json top = Json::parse(text_, nullptr, /*allow_exceptions=*/false);
  if (!top.is_object()) throw DamagedLog("its JSON is cut off or damaged");
  call.version = excerpt(text_of(member(top, top.contains("version") ? "version" : "git_version")));
  call.driver = excerpt(text_of(member(top, "Driver Version")));
  call.cuda = cuda_version(text_of(member(top, "CUDA Runtime Version")));
  for (const Json& device : member(top, "GPU Device list")) add_gpu(call, text_of(device));

  std::string unfinished;  // The first test that did not finish
  for (const Json& test : member(top, "testcases")) {
    const std::string name = add_test(call, test);
    if (unfinished.empty()) unfinished = name;
  }
  if (const std::string error = text_of(member(top, "error")); !error.empty())
    add_error(call, error, unfinished);
  if (!unfinished.empty()) set_outcome(call, Outcome::cut_off, excerpt(unfinished) + " gave no result");
}

std::string take_json_string(std::string_view& line) {
  for (std::size_t quote = line.find('"'); quote != line.npos; quote = line.find('"')) {
    const std::string_view literal = line.substr(quote, end_of_string(line, quote) - quote);
    line.remove_prefix(quote + literal.size());
    const bool is_key = line.starts_with(':');
    const bool is_empty = literal.size() <= 2;  // The literal includes its quotes.
    if (is_key || is_empty) continue;
    // The parser decodes escapes, and rejects a string that was cut off. Other strings do not need it.
    const bool is_plain = !contains(literal, "\\") && literal.ends_with('"');
    if (is_plain) return std::string(literal.substr(1, literal.size() - 2));
    const Json value = Json::parse(literal, nullptr, /*allow_exceptions=*/false);
    if (value.is_string()) return value.get<std::string>();
  }
  line = {};
  return "";
}

}  // namespace linksurvey::importer
