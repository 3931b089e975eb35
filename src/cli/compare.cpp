#include "linksurvey/compare/comparison.hpp"

#include <fmt/format.h>

#include "commands.hpp"
#include "linksurvey/output/comparison_output.hpp"

namespace linksurvey::cli {

int compare_surveys(const CompareOptions& options) {
  const auto by = parse_enum<compare::CompareBy>(options.by, "grouping");
  const compare::Comparison comparison = compare::compare_results(results::read_results(options.files), by);
  fmt::print("{}", options.json ? output::comparison_json(comparison)
                                : output::groups_text(comparison) + output::history_text(comparison));
  return 0;
}

}  // namespace linksurvey::cli
