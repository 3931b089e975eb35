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

/// No link or memory comes near these.
constexpr double largest_value = 1e6;
constexpr double smallest_value = 1e-6;

/// Takes " (inside)" off the end of the text, and returns the inside.
std::string_view take_bracket(std::string_view& text) {
  const std::size_t open = text.rfind(" (");
  if (open == text.npos || !text.ends_with(')')) return {};
  const std::string_view inside = text.substr(open + 2, text.size() - open - 3);
  text = text.substr(0, open);
  return inside;
}

/// "N/A", or in the first version 0, stands for a GPU that was not measured.
double parse_rate(std::string_view cell, bool is_latency) {
  if (cell == "N/A") return unknown_quantity;
  double value = 0;
  const auto [end, error] = std::from_chars(cell.data(), cell.data() + cell.size(), value);
  const bool is_plausible = value == 0 || (value >= smallest_value && value <= largest_value);
  if (error != std::errc{} || end != cell.data() + cell.size() || !is_plausible)
    throw DamagedLog(
        fmt::format("'{}' is not {}", excerpt(cell), is_latency ? "a time in ns" : "a rate in GB/s"));
  if (value == 0) return unknown_quantity;
  return is_latency ? chase_read_bytes / (value * 1e-9) : value * gigabyte;
}

std::string pci_address(std::string_view address) {
  try {
    return canonical_pci(excerpt(address) + (contains(address, ".") ? "" : ".0"));
  } catch (const InputError& error) {
    throw DamagedLog(error.what());
  }
}

}  // namespace

std::string cuda_version(std::string_view text) {
  if (const std::string_view code = take_bracket(text); !code.empty()) text = code;
  if (contains(text, ".")) return excerpt(text);
  int code = 0;
  std::from_chars(text.data(), text.data() + text.size(), code);
  return code >= 1000 ? fmt::format("{}.{}", code / 1000, code % 1000 / 10) : "";
}

void add_gpu(Call& call, std::string_view text) {
  if (!take_prefix(text, fmt::format("{}:", call.gpus.size())))
    throw DamagedLog(fmt::format("'{}' is not device {}", excerpt(text), call.gpus.size()));
  if (call.gpus.size() == max_log_gpus)
    throw DamagedLog(fmt::format("it is over the limit of {} GPUs", max_log_gpus));

  std::string_view before_host = text;
  const std::string_view host = take_bracket(before_host);
  if (before_host.size() < text.size() && before_host.ends_with(':')) {
    call.host = excerpt(host);
    text = before_host.substr(0, before_host.size() - 1);
  }
  std::string_view model = text;
  const std::string_view address = take_bracket(model);
  const bool has_address = std::ranges::count(address, ':') == 2;
  call.gpus.push_back({excerpt(has_address ? model : text), has_address ? pci_address(address) : ""});
}

void add_rates(Call& call, const std::string& test, std::string_view description,
               std::span<const std::string> cells) {
  const bool is_latency = test == latency_test;
  const std::string_view unit = is_latency ? "ns" : "GB/s";
  if (!contains(description, fmt::format("({})", unit)))
    throw DamagedLog(fmt::format("{} is not given in {}", test, unit));
  if (cells.size() > max_log_gpus)
    throw DamagedLog(fmt::format("it is over the limit of {} GPUs", max_log_gpus));
  if (cells.empty() || (call.gpu_count() > 0 && cells.size() != call.gpu_count()))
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
  if (outcome <= call.outcome) return;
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
