#include "linksurvey/model/enums.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "linksurvey/support/error.hpp"
#include "linksurvey/support/text.hpp"

namespace linksurvey::inline model {

std::size_t choose_name(std::string_view text, std::span<const std::string_view> names,
                        std::string_view what) {
  std::string wanted = lower_case(trimmed(text));
  std::ranges::replace(wanted, '_', '-');
  std::string choices;
  for (std::size_t index = 0; index < names.size(); ++index) {
    if (names[index] == wanted) return index;
    if (!names[index].empty()) choices += fmt::format("{}{}", choices.empty() ? "" : ", ", names[index]);
  }
  throw InputError(fmt::format("unknown {} '{}': choose from {}", what, text, choices));
}

}  // namespace linksurvey::inline model
