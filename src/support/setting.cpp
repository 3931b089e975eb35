#include "linksurvey/support/setting.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "linksurvey/support/text.hpp"
#include "toml_screen.hpp"

namespace linksurvey::inline support {
namespace {

/// In the order of Setting::Value.
constexpr auto type_names = std::to_array<std::string_view>(
    {"true or false", "a number", "a number", "text", "a list", "a table", "a date or time"});

std::size_t edit_distance(std::string_view first, std::string_view second) {
  std::vector<std::size_t> row(second.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : first) {
    std::size_t diagonal = row[0]++;
    for (std::size_t index = 1; index < row.size(); ++index) {
      const std::size_t replaced = diagonal + (letter == second[index - 1] ? 0 : 1);
      diagonal = row[index];
      row[index] = std::min({replaced, row[index] + 1, row[index - 1] + 1});
    }
  }
  return row.back();
}

std::string advice_on_key(std::string_view key, const std::vector<std::string_view>& known) {
  const std::string lower = lower_case(key);
  const auto distance = [&](std::string_view other) { return edit_distance(lower, other); };
  const auto nearest = std::ranges::min_element(known, {}, distance);
  if (nearest != known.end() && distance(*nearest) <= std::max<std::size_t>(2, key.size() / 3)) {
    return fmt::format("did you mean '{}'?", *nearest);
  }
  return fmt::format("the keys here are {}", fmt::join(known, ", "));
}

}  // namespace

Setting::Setting(std::shared_ptr<const std::string> file, int line, std::string key, Value value)
    : file_(std::move(file)), line_(line), key_(std::move(key)), value_(std::move(value)) {}

void Setting::refuse(std::string_view cause) const { refuse_at(*file_, line_, cause); }

template <class Wanted>
const Wanted& Setting::as(std::string_view wanted) const {
  if (const auto* value = std::get_if<Wanted>(&value_)) return *value;
  refuse(fmt::format("'{}' needs {}, not {}", key_, wanted, type_names.at(value_.index())));
}

bool Setting::boolean() const { return as<bool>("true or false"); }

std::int64_t Setting::integer(std::int64_t lowest, std::int64_t highest) const {
  std::int64_t value = 0;
  if (const auto* real = std::get_if<double>(&value_)) {
    constexpr double largest_exact = 0x1p53;
    if (*real != std::floor(*real) || std::abs(*real) > largest_exact) {
      refuse(fmt::format("'{}' needs a whole number from {} to {}, not {}", key_, lowest, highest, *real));
    }
    value = static_cast<std::int64_t>(*real);
  } else {
    value = as<std::int64_t>("a whole number");
  }
  if (value < lowest || value > highest) {
    refuse(fmt::format("'{}' must be from {} to {}, not {}", key_, lowest, highest, value));
  }
  return value;
}

double Setting::number(double lowest, double highest) const {
  const auto* whole = std::get_if<std::int64_t>(&value_);
  const double value = whole != nullptr ? static_cast<double>(*whole) : as<double>("a number");
  if (!std::isfinite(value) || value < lowest || value > highest) {
    refuse(fmt::format("'{}' must be from {} to {}, not {}", key_, lowest, highest, value));
  }
  return value;
}

const std::string& Setting::text(std::size_t max_bytes) const {
  const auto& value = as<std::string>("text in quotes");
  if (value.size() > max_bytes) refuse(fmt::format("'{}' is over the limit of {} bytes", key_, max_bytes));
  if (value.find('\0') != std::string::npos) refuse(fmt::format("'{}' holds a zero byte", key_));
  return value;
}

const std::vector<Setting>& Setting::list() const { return as<List>("a list in [brackets]").items; }

std::vector<const Setting*> Setting::one_or_more() const {
  if (!is_list()) return {this};
  std::vector<const Setting*> items;
  for (const Setting& item : list()) items.push_back(&item);
  return items;
}

const std::vector<Setting>& Setting::members() const { return as<Table>("a table").members; }

const Setting* Setting::find(std::string_view key) const {
  const auto found = std::ranges::find(members(), key, &Setting::key);
  return found == members().end() ? nullptr : &*found;
}

const Setting& Setting::require(std::string_view key) const {
  if (const Setting* found = find(key)) return *found;
  refuse(key_.empty() ? fmt::format("'{}' is missing", key)
                      : fmt::format("'{}' is missing from this '{}' table", key, key_));
}

void Setting::allow_keys(const std::vector<std::string_view>& known) const {
  for (const Setting& member : members()) {
    if (std::ranges::find(known, member.key()) == known.end()) {
      member.refuse(fmt::format("unknown key '{}': {}", member.key(), advice_on_key(member.key(), known)));
    }
  }
}

}  // namespace linksurvey::inline support
