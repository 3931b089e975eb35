#include "linksurvey/store/export.hpp"

#include <array>
#include <iostream>
#include <memory>

#include "linksurvey/cli/command.hpp"
#include "linksurvey/model/enums.hpp"

namespace linksurvey::cli {
namespace {

struct ExportArguments {
  std::vector<std::string> files;
  std::string format = "csv";
};

int run_export(const ExportArguments& arguments) {
  constexpr auto formats = std::to_array<std::string_view>({"csv", "json"});
  const bool csv = formats.at(choose_name(arguments.format, formats, "format")) == "csv";
  (csv ? store::export_csv : store::export_json)({arguments.files.begin(), arguments.files.end()}, std::cout);
  return 0;
}

Command define_export() {
  const auto arguments = std::make_shared<ExportArguments>();
  return {"export",
          "Print the measurements of surveys as CSV or JSON",
          {{"files", &arguments->files, "FILE", "Surveys or part files", true},
           {"--format", &arguments->format, "csv|json", "csv by default; json adds the nodes' hardware"}},
          [arguments] { return run_export(*arguments); }};
}

const Registration export_registration(define_export);

}  // namespace
}  // namespace linksurvey::cli
