#include "linksurvey/compare/comparison.hpp"

#include <fmt/format.h>

#include "commands.hpp"
#include "console.hpp"
#include "linksurvey/output/comparison_output.hpp"

namespace linksurvey::cli {

int compare_surveys(const CompareOptions& options) {
  const auto by = parse_enum<compare::CompareBy>(options.by, "grouping");
  const compare::Comparison comparison = compare::compare_results(results::read_results(options.files), by);
  if (options.json) {
    fmt::print("{}", output::comparison_json(comparison));
  } else {
    print_text(output::comparison_text(comparison, options.all));
  }
  return 0;
}

}  // namespace linksurvey::cli
