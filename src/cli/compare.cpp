#include "linksurvey/judge/compare.hpp"

#include <fmt/format.h>

#include <memory>

#include "compare_output.hpp"
#include "linksurvey/cli/command.hpp"
#include "linksurvey/store/survey_file.hpp"

namespace linksurvey {
namespace {

struct CompareArguments {
  std::vector<std::string> files;
  std::string by = "partition";
  bool json = false;
};

int run_compare(const CompareArguments& arguments) {
  Comparer comparer(parse_enum<CompareBy>(arguments.by, "grouping"));
  for (const std::string& file : arguments.files)
    read_survey(file, Detail::figures, [&](NodeResult&& result) { comparer.add(std::move(result)); });
  const Comparison comparison = comparer.finish();
  fmt::print("{}", arguments.json ? comparison_json(comparison)
                                  : groups_text(comparison) + history_text(comparison));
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
}  // namespace linksurvey
