#include "linksurvey/check/baseline.hpp"

#include <fmt/format.h>

#include "commands.hpp"
#include "console.hpp"
#include "linksurvey/support/staged_file.hpp"

namespace linksurvey::cli {

int write_baseline(const BaselineOptions& options) {
  ignore_closed_pipes();
  check_output_path(options.output, options.force);
  for (const std::string& file : options.files) check_not_input(options.output, file, "one of the surveys");
  const results::ResultSet fleet = results::read_results(options.files);
  const check::Baseline baseline = check::make_baseline(fleet);
  write_text_file(options.output, baseline.text, options.force);
  for (const std::string& note : baseline.notes) print_diagnostic(note);
  print_diagnostic(
      fmt::format("wrote {}{}", options.output, fleet.simulated() ? ", from simulated nodes" : ""));
  return 0;
}

}  // namespace linksurvey::cli
