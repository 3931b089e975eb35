#include "constraint.hpp"

#include <fmt/format.h>

#include <vector>

#include "linksurvey/support/error.hpp"

namespace linksurvey::site {
namespace {

/// The value of an expression as far as it has been read. As in Slurm, & and | have the same precedence and
/// apply from the left, and a comma means &.
struct Expression {
  bool value = true;
  char next_operator = '&';

  /// Combines the value so far with the next operand, by the operator that was read last.
  void take(bool operand) { value = next_operator == '|' ? value || operand : value && operand; }
};

}  // namespace

bool meets_constraint(const std::set<std::string>& features, std::string_view constraint) {
  if (constraint.empty()) return true;
  if (constraint.find_first_of("[]*") != std::string_view::npos) {
    throw InputError(
        fmt::format("the constraint '{}' has counts or square brackets, which cannot select single nodes: "
                    "use only &, | and ()",
                    constraint));
  }
  // One entry for the whole constraint, and one for each parenthesis that is still open.
  std::vector<Expression> nested(1);
  bool wants_operand = true;
  std::string_view rest = constraint;
  while (!rest.empty()) {
    const std::size_t name_length = std::min(rest.find_first_of("&,|()"), rest.size());
    if (wants_operand && name_length > 0) {
      nested.back().take(features.contains(std::string(rest.substr(0, name_length))));
      wants_operand = false;
    } else if (wants_operand && rest.front() == '(') {
      nested.emplace_back();
    } else if (!wants_operand && rest.front() == ')' && nested.size() > 1) {
      const bool value = nested.back().value;
      nested.pop_back();
      nested.back().take(value);
    } else if (!wants_operand && std::string_view("&,|").find(rest.front()) != std::string_view::npos) {
      nested.back().next_operator = rest.front();
      wants_operand = true;
    } else {
      break;  // This token is not allowed here, which is reported below
    }
    // A token is either a feature's name, or one character.
    rest.remove_prefix(std::max<std::size_t>(name_length, 1));
  }
  const bool is_well_formed = rest.empty() && !wants_operand && nested.size() == 1;
  if (!is_well_formed)
    throw InputError(
        fmt::format("cannot read the constraint '{}': write it like 'a100&(rack1|rack2)'", constraint));
  return nested.front().value;
}

}  // namespace linksurvey::site
