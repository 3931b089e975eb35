#include "linksurvey/compare/compare.hpp"

#include <fmt/format.h>

#include <memory>

#include "linksurvey/cli/command.hpp"
#include "linksurvey/output/comparison_output.hpp"
#include "linksurvey/store/survey_file.hpp"

namespace linksurvey::cli {
namespace {

struct CompareArguments {
  std::vector<std::string> files;
  std::string by = "partition";
  bool json = false;
};

int run_compare(const CompareArguments& arguments) {
  compare::Comparer comparer(parse_enum<compare::CompareBy>(arguments.by, "grouping"));
  for (const std::string& file : arguments.files)
    store::read_survey(file, store::Detail::figures,
                       [&](NodeResult&& result) { comparer.add(std::move(result)); });
  const compare::Comparison comparison = comparer.finish();
  fmt::print("{}", arguments.json ? output::comparison_json(comparison)
                                  : output::groups_text(comparison) + output::history_text(comparison));
  return 0;
}

Command define_compare() {
  const auto arguments = std::make_shared<CompareArguments>();
  return {"compare",
          "Set partitions, hardware classes or runs side by side",
          {{"files", &arguments->files, "FILE", "Surveys or part files", true},
           {"--by", &arguments->by, "partition|class|run",
            "partition by default; run adds each node's before and after, and whether faults follow cards"},
           {"--json", &arguments->json, "", "Print JSON"}},
          [arguments] { return run_compare(*arguments); }};
}

const Registration compare_registration(define_compare);

}  // namespace
}  // namespace linksurvey::cli
