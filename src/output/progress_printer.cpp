#include "linksurvey/output/progress_printer.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <utility>

#include "linksurvey/support/clock.hpp"
#include "linksurvey/support/text.hpp"

namespace linksurvey::output {
namespace {

constexpr const char* erase_line = "\r\x1b[K";

}  // namespace

ProgressPrinter::ProgressPrinter(std::string node)
    : node_(std::move(node)),
      on_terminal_(isatty(STDERR_FILENO) != 0 && environment("TERM") != "dumb"),
      began_(monotonic_seconds()) {}

void ProgressPrinter::show(const measure::Plan& plan, std::size_t step) {
  std::string stage = measure::stage_name(plan.steps[step]);
  if (!on_terminal_ && stage == stage_) return;
  stage_ = std::move(stage);
  // Unlike fmt::print, fputs does not throw, so a closed log cannot end the survey.
  std::fputs(fmt::format("{}[{:5.1f} s] {}: step {} of {}: {}{}", on_terminal_ ? erase_line : "",
                         monotonic_seconds() - began_, printable(node_), step + 1, plan.steps.size(), stage_,
                         on_terminal_ ? "" : "\n")
                 .c_str(),
             stderr);
}

void ProgressPrinter::clear() {
  if (on_terminal_ && !std::exchange(stage_, "").empty()) std::fputs(erase_line, stderr);
}

}  // namespace linksurvey::output
