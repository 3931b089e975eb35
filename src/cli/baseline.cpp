#include "linksurvey/check/baseline.hpp"
#include "linksurvey/support/staged_file.hpp"

#include <fmt/format.h>

#include <memory>

#include "linksurvey/cli/command.hpp"
#include "linksurvey/store/survey_file.hpp"
#include "linksurvey/support/error.hpp"
#include "read_fleet.hpp"

namespace linksurvey::cli {
namespace {

struct BaselineOptions {
  std::vector<std::string> files;
  std::string output;
  bool force = false;
};

int write_baseline(const BaselineOptions& options) {
  check_output_path(options.output, options.force);
  for (const std::string& file : options.files) {
    std::error_code absent;
    if (std::filesystem::equivalent(file, options.output, absent))
      throw InputError(
          fmt::format("{} is one of the surveys: name another file for the criteria", options.output));
  }
  const results::ResultSet fleet = read_fleet(options.files);
  const check::Baseline baseline = check::make_baseline(fleet);
  write_text_file(options.output, baseline.text, options.force);
  for (const std::string& note : baseline.notes) print_diagnostic(note);
  print_diagnostic(
      fmt::format("wrote {}{}", options.output, fleet.simulated() ? ", from simulated nodes" : ""));
  return 0;
}

Command define_baseline() {
  const auto options = std::make_shared<BaselineOptions>();
  return {"baseline",
          "Write a criteria file from the good nodes of surveys",
          {{"files", &options->files, "FILE", "Surveys or part files", true},
           {"-o,--output", &options->output, "CRITERIA", "The TOML file to write", true},
           {"--force", &options->force, "", "Replace the output file if it exists"}},
          [options] { return write_baseline(*options); }};
}

const Registration baseline_registration(define_baseline);

}  // namespace
}  // namespace linksurvey::cli
