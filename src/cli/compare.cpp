#include "linksurvey/compare/compare.hpp"

#include <fmt/format.h>

#include "commands.hpp"
#include "linksurvey/output/comparison_output.hpp"
#include "linksurvey/store/survey_file.hpp"

namespace linksurvey::cli {

int compare_surveys(const CompareOptions& options) {
  compare::Comparer comparer(parse_enum<compare::CompareBy>(options.by, "grouping"));
  for (const std::string& file : options.files)
    store::read_survey(file, store::Detail::figures,
                       [&](NodeResult&& result) { comparer.add(std::move(result)); });
  const compare::Comparison comparison = comparer.finish();
  fmt::print("{}", options.json ? output::comparison_json(comparison)
                                : output::groups_text(comparison) + output::history_text(comparison));
  return 0;
}

}  // namespace linksurvey::cli
