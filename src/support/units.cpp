#include "linksurvey/support/units.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <span>

#include "linksurvey/support/error.hpp"
#include "linksurvey/support/text.hpp"

namespace linksurvey::inline support {
namespace {

struct Unit {
  std::string_view name;
  double factor;
};

constexpr auto size_units = std::to_array<Unit>({{"", 1},
                                                 {"b", 1},
                                                 {"k", kib},
                                                 {"ki", kib},
                                                 {"kib", kib},
                                                 {"kb", 1e3},
                                                 {"m", mib},
                                                 {"mi", mib},
                                                 {"mib", mib},
                                                 {"mb", 1e6},
                                                 {"g", gib},
                                                 {"gi", gib},
                                                 {"gib", gib},
                                                 {"gb", 1e9},
                                                 {"t", 1024 * gib},
                                                 {"ti", 1024 * gib},
                                                 {"tib", 1024 * gib},
                                                 {"tb", 1e12}});
constexpr auto time_units = std::to_array<Unit>({{"", 1},
                                                 {"ns", 1e-9},
                                                 {"us", 1e-6},
                                                 {"µs", 1e-6},
                                                 {"μs", 1e-6},
                                                 {"ms", 1e-3},
                                                 {"s", 1},
                                                 {"sec", 1},
                                                 {"min", 60},
                                                 {"h", 3600}});

constexpr double max_size_bytes = 1024.0 * 1024 * gib;
constexpr double max_seconds = 366 * 86400.0;

/// Reads a number that is not negative, with one of `units` after it, and returns it in bytes or seconds.
/// `kind` and `examples` are for the error message.
double parse_quantity(std::string_view text, std::span<const Unit> units, std::string_view kind,
                      std::string_view examples) {
  const std::string_view word = trimmed(text);
  double number = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
  if (word.find(',') != std::string_view::npos) {
    throw InputError(
        fmt::format("the comma in '{}' is ambiguous: use a decimal point and no thousands separator", text));
  }
  const std::string suffix = lower_case(trimmed(word.substr(end - word.data())));
  const auto unit = std::ranges::find(units, suffix, &Unit::name);
  const bool is_valid_number = error == std::errc{} && std::isfinite(number) && !std::signbit(number);
  if (!is_valid_number || unit == units.end()) {
    throw InputError(fmt::format("'{}' is not a {}: write it like {}", text, kind, examples));
  }
  return number * unit->factor;
}

}  // namespace

std::uint64_t parse_size(std::string_view text) {
  const double bytes = parse_quantity(text, size_units, "size", "64M, 64MiB or 64 MB");
  if (bytes > max_size_bytes)
    throw InputError(fmt::format("the size '{}' is over the limit of 1024 TiB", text));
  // A size such as "0.1K" is rounded to whole bytes. But "1.5" or "1.5B" has probably lost its unit.
  const bool has_prefix = lower_case(text).find_first_of("kmgt") != std::string::npos;
  if (!has_prefix && bytes != std::floor(bytes)) {
    throw InputError(fmt::format("'{}' is not a whole number of bytes: add a unit, like 1.5GiB", text));
  }
  return static_cast<std::uint64_t>(std::llround(bytes));
}

double parse_seconds(std::string_view text) {
  const double seconds = parse_quantity(text, time_units, "time", "250us, 5ms, 30s, 10min or 2h");
  if (seconds > max_seconds) throw InputError(fmt::format("the time '{}' is over the limit of a year", text));
  return seconds;
}

std::string size_text(std::uint64_t bytes) {
  constexpr std::array names{"B", "KiB", "MiB", "GiB", "TiB"};
  auto value = static_cast<double>(bytes);
  std::size_t unit = 0;
  for (; value >= kib && unit + 1 < names.size(); ++unit) value /= kib;
  return fmt::format("{:.4g} {}", value, names[unit]);
}

std::string checked_number_text(double number) {
  return fmt::format("{:.{}f}", number, number < 1000 ? 2 : 0);
}

std::string seconds_text(double seconds) {
  if (seconds < 1e-3) return fmt::format("{:.1f} us", seconds * 1e6);
  if (seconds < 1) return fmt::format("{:.2f} ms", seconds * 1e3);
  return fmt::format("{:.2f} s", seconds);
}

}  // namespace linksurvey::inline support
