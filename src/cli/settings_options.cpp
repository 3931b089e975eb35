#include "settings_options.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "linksurvey/measure/test_table.hpp"
#include "linksurvey/support/error.hpp"
#include "linksurvey/support/text.hpp"
#include "linksurvey/support/units.hpp"

namespace linksurvey::cli {
namespace {

template <class Enum>
std::vector<Enum> parse_enum_list(const std::string& text, std::string_view what) {
  std::vector<Enum> values;
  for (const std::string& name : split(text, ", ")) values.push_back(parse_enum<Enum>(name, what));
  return values;
}

double parse_dram_peak(const std::string& text) {
  char* end = nullptr;
  const double rate = std::strtod(text.c_str(), &end);
  const std::string unit = lower_case(trimmed(end));
  if (std::isfinite(rate) && rate > 0 && (unit.empty() || unit == "gb/s")) return rate * gigabyte;
  throw InputError(fmt::format("--dram-peak '{}' is not a rate: give GB/s of one socket, like 307.2", text));
}

void check_something_to_run(const measure::Settings& settings) {
  if (settings.soak_seconds > 0) return;
  if (std::ranges::count(settings.tests, TestKind::soak) > 0)
    throw InputError("the soak test needs its length: add --soak SECONDS");
  if (measure::rows_to_run(settings, Placement::near).empty() &&
      measure::rows_to_run(settings, Placement::far).empty()) {
    throw InputError("none of those tests has a far form: add near to --placement");
  }
}

}  // namespace

std::vector<Argument> SettingsOptions::arguments() {
  return {
      {"--force", &force, "", "Replace the output file if it exists"},
      {"--profile", &profile, "NAME", "quick, standard (the default) or full"},
      {"--tests", &tests, "LIST",
       "Only these: copy, duplex, pipeline, pageable, kernel-copy, device-copy, host-memory, sweep, "
       "loaded-copy, soak"},
      {"--placement", &placement, "LIST", "near, far or both"},
      {"--soak", &soak, "SECONDS", "End with the whole node in duplex for this long"},
      {"--dram-peak", &dram_peak, "GB/S",
       "One socket's peak DRAM rate, to show host-memory as a share of it"},
      {"--label", &label, "TEXT", "A note to store with the results"},
  };
}

runner::NodeTask SettingsOptions::node_task() const {
  measure::Settings settings{parse_enum<Profile>(profile, "profile"),
                             parse_enum_list<TestKind>(tests, "test"),
                             parse_enum_list<Placement>(placement, "placement")};
  if (!soak.empty()) settings.soak_seconds = parse_seconds(soak);
  if (!soak.empty() && settings.soak_seconds < 0.1) throw InputError("--soak must be at least 0.1 s");
  if (!dram_peak.empty()) settings.dram_peak_bytes_per_second = parse_dram_peak(dram_peak);
  check_something_to_run(settings);
  if (label.size() >= max_label_bytes)
    throw InputError(fmt::format("--label is over the limit of {} bytes", max_label_bytes - 1));

  runner::NodeTask task{.identity = {.run = runner::new_run_id(), .label = label}, .settings = settings};
  task.identity.linksurvey_version = program_version();
  return task;
}

}  // namespace linksurvey::cli
