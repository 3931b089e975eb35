#include "linksurvey/diagnose/finding.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "linksurvey/support/units.hpp"

namespace linksurvey::diagnose {

std::string rate_words(double bytes_per_second) {
  const double rate = bytes_per_second / gigabyte;
  return fmt::format("{:.{}f} GB/s", rate, rate < 10 ? 2 : 1);
}

std::string_view direction_word(Direction direction) {
  return direction == Direction::d2h ? "downloads" : "uploads";
}

std::string finding_subject(const Finding& finding) {
  const std::vector<std::string>& pci = finding.pci;
  if (finding.gpus.empty()) return "";
  if (pci.size() > 2)
    return fmt::format("{} ({} to {})", check::gpu_list_text(finding.gpus), pci.front(), pci.back());
  return fmt::format("{} ({})", check::gpu_list_text(finding.gpus), fmt::join(pci, ", "));
}

std::string finding_message(const Finding& finding) {
  std::string message = finding_subject(finding);
  message += fmt::format("{}{}.", message.empty() ? "" : ": ", finding.seen);
  if (!finding.suspected.empty()) message += fmt::format(" Suspected: {}.", finding.suspected);
  if (!finding.waiver.empty()) message += fmt::format(" Waived: {}.", finding.waiver);
  if (!finding.next_step.empty()) message += fmt::format(" Next: {}.", finding.next_step);
  return message;
}

}  // namespace linksurvey::diagnose
