#include "call_fields.hpp"

#include <fmt/format.h>

#include <charconv>
#include <cmath>

#include "counterparts.hpp"
#include "linksurvey/model/imported.hpp"
#include "linksurvey/model/pcie.hpp"
#include "linksurvey/model/test_spec.hpp"
#include "linksurvey/support/error.hpp"
#include "phrases.hpp"
#include "words.hpp"

namespace linksurvey::importer {
namespace {

/// A rate in GB/s or a latency in ns outside this range comes from a damaged log, and not from hardware.
constexpr double largest_value = 1e6;
constexpr double smallest_value = 1e-6;

/// Takes the round brackets at the end of the text off it, and returns what was inside them. "12.8 (12080)"
/// becomes "12.8", and gives "12080". A text that does not end in brackets stays as it is, and gives an empty
/// result.
std::string_view take_trailing_brackets(std::string_view& text) {
  const std::size_t open = text.rfind(" (");
  if (open == text.npos || !text.ends_with(')')) return {};
  std::string_view inside = text.substr(open + std::string_view(" (").size());
  inside.remove_suffix(1);  // The closing bracket
  text = text.substr(0, open);
  return inside;
}

/// Converts one cell of a matrix to bytes a second. The cell is in GB/s, or for a latency in ns for each read
/// of 8 bytes, so 800 ns gives 1e7. "N/A", or 0 in nvbandwidth's first version, stands for a GPU that was not
/// measured, and gives NaN. Throws DamagedLog for a cell that is not a plausible number.
double parse_rate(std::string_view cell, bool is_latency) {
  if (cell == "N/A") return unknown_quantity;
  double value = 0;
  const auto [end, error] = std::from_chars(cell.data(), cell.data() + cell.size(), value);
  const bool is_plausible = value == 0 || (value >= smallest_value && value <= largest_value);
  const bool is_numeric = error == std::errc{} && end == cell.data() + cell.size();
  if (!is_numeric || !is_plausible)
    throw DamagedLog(
        fmt::format("'{}' is not {}", excerpt(cell), is_latency ? "a time in ns" : "a rate in GB/s"));
  if (value == 0) return unknown_quantity;
  return is_latency ? chase_read_bytes / (value * 1e-9) : value * gigabyte;
}

/// Turns an address as nvbandwidth prints it, without the function, into the usual form: "00000000:3b:00"
/// gives "0000:3b:00.0". Throws DamagedLog if it is not an address.
std::string pci_address(std::string_view address) {
  try {
    return canonical_pci(excerpt(address) + (contains(address, ".") ? "" : ".0"));
  } catch (const InputError& error) {
    throw DamagedLog(error.what());
  }
}

}  // namespace

std::string cuda_version(std::string_view text) {
  if (const std::string_view code = take_trailing_brackets(text); !code.empty()) text = code;
  if (contains(text, ".")) return excerpt(text);
  // CUDA codes its version as 1000 * major + 10 * minor.
  int code = 0;
  std::from_chars(text.data(), text.data() + text.size(), code);
  return code >= 1000 ? fmt::format("{}.{}", code / 1000, code % 1000 / 10) : "";
}

void add_gpu(Call& call, std::string_view text) {
  const bool has_next_number = take_prefix(text, fmt::format("{}:", call.gpus.size()));
  if (!has_next_number)
    throw DamagedLog(fmt::format("'{}' is not device {}", excerpt(text), call.gpus.size()));
  if (call.gpus.size() == max_log_gpus)
    throw DamagedLog(fmt::format("it is over the limit of {} GPUs", max_log_gpus));

  // In the JSON the text ends with the host, as in "NVIDIA H100 (00000000:3b:00): (n1)".
  std::string_view before_host = text;
  const std::string_view host = take_trailing_brackets(before_host);
  const bool has_host = before_host != text && before_host.ends_with(':');
  if (has_host) {
    call.host = excerpt(host);
    text = before_host.substr(0, before_host.size() - 1);
  }

  // Brackets that hold no address are part of the model's name.
  std::string_view model = text;
  const std::string_view address = take_trailing_brackets(model);
  const bool has_address = std::ranges::count(address, ':') == 2;
  if (has_address) {
    call.gpus.push_back({.model = excerpt(model), .pci = pci_address(address)});
  } else {
    call.gpus.push_back({.model = excerpt(text)});
  }
}

void add_rates(Call& call, const std::string& test, std::string_view description,
               std::span<const std::string> cells) {
  const bool is_latency = test == latency_test;
  const std::string_view unit = is_latency ? "ns" : "GB/s";
  if (!contains(description, fmt::format("({})", unit)))
    throw DamagedLog(fmt::format("{} is not given in {}", test, unit));
  if (cells.size() > max_log_gpus)
    throw DamagedLog(fmt::format("it is over the limit of {} GPUs", max_log_gpus));
  // The count is 0, and so unknown, at the first test of a log that lists no GPUs.
  const bool contradicts_gpu_count = call.gpu_count() > 0 && cells.size() != call.gpu_count();
  if (cells.empty() || contradicts_gpu_count)
    throw DamagedLog(fmt::format("{} has {} values for {} GPUs", test, cells.size(), call.gpu_count()));
  std::vector<double> rates;
  rates.reserve(cells.size());
  for (const std::string& cell : cells) rates.push_back(parse_rate(cell, is_latency));
  call.rates[test] = std::move(rates);
}

void set_outcome(Call& call, Outcome outcome, std::string reason) {
  if (outcome <= call.outcome) return;
  call.outcome = outcome;
  call.reason = std::move(reason);
}

void add_error(Call& call, std::string_view error, std::string_view test) {
  Outcome outcome = call.test_count > 0 ? Outcome::error : Outcome::not_started;
  if (is_wrong_data(error)) outcome = Outcome::wrong_data;
  if (outcome <= call.outcome) return;  // The call already has an outcome that is at least as serious.
  call.outcome = outcome;
  const std::string place = test.empty() ? "" : " in " + excerpt(test);
  if (outcome == Outcome::wrong_data) {
    call.reason = fmt::format("{}{}", wrong_data_reason, place);
  } else if (outcome == Outcome::error) {
    call.reason = fmt::format("{}{}: {}", gpu_error_reason, place, error_summary(error));
  } else {
    call.reason = fmt::format("{}: {}", not_started_reason, error_summary(error));
    call.start_error = error_name(error);
  }
}

}  // namespace linksurvey::importer
