#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>
#include <sstream>

#include "linksurvey/model/test_spec.hpp"
#include "linksurvey/store/nvbandwidth.hpp"
#include "linksurvey/support/error.hpp"
#include "linksurvey/support/text.hpp"

namespace linksurvey::store {
namespace {

/// No link or memory comes near it.
constexpr double max_gb_per_s = 1e6;
constexpr std::size_t max_excerpt_bytes = 80;

std::string_view excerpt(std::string_view text) { return text.substr(0, max_excerpt_bytes); }

bool is_digits(std::string_view word) {
  return !word.empty() && word.find_first_not_of("0123456789") == word.npos;
}

/// Takes `prefix` off the text, if it starts with that.
bool take_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text = trimmed(text.substr(prefix.size()));
  return true;
}

/// Takes " (inside)" off the end of the text.
std::string_view take_bracket(std::string_view& text) {
  const std::size_t open = text.rfind(" (");
  if (open == text.npos || !text.ends_with(')')) return {};
  const std::string_view inside = text.substr(open + 2, text.size() - open - 3);
  text = text.substr(0, open);
  return inside;
}

/// "N/A", or in the first version 0, stands for a GPU that was not measured.
double parse_rate(std::string_view cell, bool is_latency) {
  double rate = 0;
  const auto [end, error] = std::from_chars(cell.data(), cell.data() + cell.size(), rate);
  if (cell != "N/A" && (error != std::errc{} || end != cell.data() + cell.size() || std::isnan(rate) ||
                        rate < 0 || rate > max_gb_per_s))
    throw InputError(
        fmt::format("'{}' is not {}", excerpt(cell), is_latency ? "a time in ns" : "a rate in GB/s"));
  if (rate == 0) return unknown_quantity;
  return is_latency ? chase_read_bytes / (rate * 1e-9) : rate * gigabyte;
}

void require_unit(std::string_view test, std::string_view heading) {
  const std::string_view unit = test == latency_test ? "ns" : "GB/s";
  if (!heading.ends_with(fmt::format("({})", unit)))
    throw InputError(fmt::format("{} is not given in {}", test, unit));
}

/// "12080" is 12.8.
std::string cuda_version(std::string_view number) {
  int version = 0;
  std::from_chars(number.data(), number.data() + number.size(), version);
  return version > 0 ? fmt::format("{}.{}", version / 1000, version % 1000 / 10) : "";
}

/// "3: NVIDIA H100 (00000000:3b:00)". Early versions print no address.
void add_gpu(NvbandwidthLog& log, std::string_view text) {
  if (!take_prefix(text, fmt::format("{}:", log.gpus.size())))
    throw InputError(fmt::format("'{}' is not device {}", excerpt(text), log.gpus.size()));
  if (!log.rates.empty()) throw InputError("a device is listed after the figures");
  if (log.gpus.size() == max_log_gpus)
    throw InputError(fmt::format("over the limit of {} GPUs", max_log_gpus));
  std::string_view model = text;
  const std::string_view address = take_bracket(model);
  const bool has_address = std::ranges::count(address, ':') == 2;
  log.gpus.push_back({std::string(has_address ? model : text),
                      has_address ? canonical_pci(std::string(address) + ".0") : ""});
}

void add_rates(NvbandwidthLog& log, const std::string& test, const std::vector<std::string>& cells) {
  if (cells.empty() || cells.size() > max_log_gpus)
    throw InputError(
        fmt::format("{} has {} figures, and the limit is {} GPUs", test, cells.size(), max_log_gpus));
  if (log.gpus.empty()) log.gpus.resize(cells.size());
  if (cells.size() != log.gpus.size())
    throw InputError(fmt::format("{} has {} figures for {} GPUs", test, cells.size(), log.gpus.size()));
  std::vector<double>& rates = log.rates[test] = {};
  for (const std::string& cell : cells) rates.push_back(parse_rate(cell, test == latency_test));
}

NvbandwidthLog& add_log(std::vector<NvbandwidthLog>& logs, NvbandwidthLog log = {}) {
  if (logs.size() == max_logs_in_a_file)
    throw InputError(fmt::format("over the limit of {} runs in one file", max_logs_in_a_file));
  return logs.emplace_back(std::move(log));
}

/// A test that comes again starts another run of the same machine.
NvbandwidthLog& log_for(std::vector<NvbandwidthLog>& logs, const std::string& test) {
  const NvbandwidthLog& last = logs.back();
  if (!last.rates.contains(test)) return logs.back();
  return add_log(logs, {last.version, last.host, last.driver, last.cuda, last.gpus});
}

/// Lines that it does not know are passed over, since every version and --verbose add some.
class TextReader {
 public:
  /// A last line with no end may have lost digits.
  void read(std::string_view line, bool is_whole) {
    std::string_view rest = line;
    if (take_prefix(rest, "nvbandwidth Version:")) {
      start_log();
      logs_.back().version = rest;
    } else if (take_prefix(rest, "CUDA Runtime Version:")) {
      logs_.back().cuda = cuda_version(rest);
    } else if (take_prefix(rest, "Driver Version:")) {
      logs_.back().driver = rest;
    } else if (take_prefix(rest, "Device ") && is_digits(rest.substr(0, rest.find(':'))) &&
               rest.find(':') != rest.npos) {
      read_device(rest);
    } else if (line.starts_with("Process ") && line.find("): device ") != line.npos) {
      throw InputError("this is a run of several nodes under MPI: run nvbandwidth on each node by itself");
    } else if (line.starts_with("Running ") && line.find_first_of(' ', line.find(' ') + 1) == line.npos &&
               line.find('_') != line.npos) {
      end_test();
      test_ = line.substr(line.find(' ') + 1, line.find('.') - line.find(' ') - 1);
    } else if (line.starts_with("Waiv")) {
      test_.clear();
    } else if (!test_.empty() && is_whole) {
      read_in_test(line);
    }
    if (error_.empty() && (lower_case(line).find("error") != line.npos || line.starts_with("Invalid value")))
      error_ = excerpt(line);
    previous_ = line;
  }

  std::vector<NvbandwidthLog> finish() {
    end_test();
    return std::move(logs_);
  }

 private:
  void start_log() {
    end_test();
    const NvbandwidthLog& last = logs_.back();
    if (!last.version.empty() || !last.gpus.empty()) add_log(logs_);
  }

  void read_device(std::string_view text) {
    if (text.starts_with("0:")) {
      if (!logs_.back().gpus.empty()) start_log();
      if (previous_.find_first_of(": ") == previous_.npos) logs_.back().host = previous_;
    }
    add_gpu(logs_.back(), text);
  }

  /// A matrix has a line that ends in its unit, a line of GPU numbers, and for host tests one row.
  void read_in_test(std::string_view line) {
    std::vector<std::string> cells = split(line, " \t");
    if (line.ends_with(')') && columns_ == 0) unit_ = line.substr(std::min(line.rfind('('), line.size()));
    if (cells.empty() || cells.front() != "0") return;
    if (columns_ == 0) {
      if (std::ranges::all_of(cells, is_digits)) columns_ = cells.size();
      return;
    }
    if (has_counterpart(test_)) {
      require_unit(test_, unit_);
      cells.erase(cells.begin());
      if (cells.size() != columns_)
        throw InputError(fmt::format("{} has {} figures under {} GPUs", test_, cells.size(), columns_));
      add_rates(log_for(logs_, test_), test_, cells);
    }
    test_.clear();
  }

  void end_test() {
    std::string& failure = logs_.back().failure;
    if (!test_.empty() && failure.empty())
      failure = fmt::format("{} gave no result{}{}", excerpt(test_), error_.empty() ? "" : ": ", error_);
    test_.clear();
    error_ = unit_ = {};
    columns_ = 0;
  }

  std::vector<NvbandwidthLog> logs_ = std::vector<NvbandwidthLog>(1);
  std::string test_;  ///< Has started, and has given no figures yet
  std::string_view previous_;
  std::string_view error_;
  std::string_view unit_;
  std::size_t columns_ = 0;
};

std::vector<NvbandwidthLog> parse_text(std::string_view text, const std::string& file) {
  TextReader reader;
  std::size_t number = 1;
  try {
    for (; !text.empty(); ++number) {
      const std::size_t end = std::min(text.find_first_of("\r\n"), text.size());
      const std::string_view line = trimmed(text.substr(0, end));
      // nvbandwidth prints two decimals.
      reader.read(line, end < text.size() || line.rfind('.') + 3 == line.size());
      text.remove_prefix(std::min(text.size(), end + (text.substr(end).starts_with("\r\n") ? 2 : 1)));
    }
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}:{}: {}", file, number, error.what()));
  }
  return reader.finish();
}

using Json = nlohmann::json;

/// Numbers too, since nvbandwidth writes some as text and some not.
std::string json_text(const Json& value) {
  if (value.is_structured()) throw InputError("it has a list or an object where nvbandwidth writes a value");
  return value.is_string() ? value.get<std::string>() : value.is_null() ? "" : value.dump();
}

const Json& member(const Json& object, const char* name) {
  static const Json absent;
  return object.contains(name) ? object.at(name) : absent;
}

void add_json_test(std::vector<NvbandwidthLog>& logs, const Json& test) {
  const std::string name = json_text(member(test, "name"));
  const std::string status = json_text(member(test, "status"));
  const Json& matrix = member(test, "bandwidth_matrix");
  if ((status == "Running" || status == "Error") && logs.back().failure.empty())
    logs.back().failure = fmt::format("{} gave no result", excerpt(name));
  if (matrix.is_null() || !has_counterpart(name)) return;
  require_unit(name, json_text(member(test, "bandwidth_description")));
  if (!matrix.is_array() || matrix.size() != 1 || !matrix.front().is_array())
    throw InputError(fmt::format("{} is not one row of figures", name));
  std::vector<std::string> cells;
  for (const Json& cell : matrix.front()) cells.push_back(json_text(cell));
  add_rates(log_for(logs, name), name, cells);
}

void add_json_log(std::vector<NvbandwidthLog>& logs, const Json& top) {
  if (!top.is_object()) throw InputError("it is JSON, but has no object 'nvbandwidth'");
  NvbandwidthLog& log = add_log(logs);
  log.version = json_text(member(top, top.contains("version") ? "version" : "git_version"));
  log.driver = json_text(member(top, "Driver Version"));
  log.cuda = cuda_version(json_text(member(top, "CUDA Runtime Version")));
  log.failure = excerpt(json_text(member(top, "error")));
  for (const Json& device : member(top, "GPU Device list")) {
    // From 0.8 the host follows: "0: NVIDIA H100 (00000000:3b:00): (node1)".
    const std::string whole = json_text(device);
    std::string_view text = whole;
    const std::string_view host = take_bracket(text);
    const bool has_host = text.ends_with(':');
    if (has_host) log.host = host;
    add_gpu(log, has_host ? text.substr(0, text.size() - 1) : std::string_view(whole));
  }
  for (const Json& test : member(top, "testcases")) add_json_test(logs, test);
}

std::vector<NvbandwidthLog> parse_json(std::string_view text, const std::string& file) {
  std::vector<NvbandwidthLog> logs;
  try {
    for (std::istringstream stream{std::string(text)}; !(stream >> std::ws).eof();) {
      Json document;
      stream >> document;
      add_json_log(logs, member(document, "nvbandwidth"));
    }
  } catch (const Json::exception& error) {
    throw InputError(fmt::format("{}: its JSON is cut off or damaged ({:.200})", file, error.what()));
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", file, error.what()));
  }
  return logs;
}

}  // namespace

std::vector<NvbandwidthLog> parse_nvbandwidth(std::string_view text, const std::string& file) {
  std::vector<NvbandwidthLog> logs =
      trimmed(text).starts_with('{') ? parse_json(text, file) : parse_text(text, file);
  const bool is_nvbandwidth = !logs.front().version.empty() || !logs.front().gpus.empty();
  std::erase_if(logs, [&](const NvbandwidthLog& log) {
    return log.rates.empty() && (log.failure.empty() || !is_nvbandwidth);
  });
  if (!logs.empty()) return logs;
  const char* cause = "it is not nvbandwidth's text or JSON";
  if (text.find("SUM ") != text.npos && text.find("Running ") == text.npos) {
    cause = "it has only nvbandwidth's sums, and no figure for any single GPU: import the whole output";
  } else if (is_nvbandwidth) {
    cause = "it has no test between host and GPU, such as host_to_device_memcpy_ce";
  }
  throw InputError(fmt::format("{}: {}", file, cause));
}

}  // namespace linksurvey::store
