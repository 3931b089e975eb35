#include "linksurvey/check/finding.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace linksurvey::check {

std::string gpu_list_text(const GpuList& gpus) {
  std::string text = gpus.size() == 1 ? "GPU " : "GPUs ";
  for (std::size_t first = 0; first < gpus.size();) {
    std::size_t last = first;
    while (last + 1 < gpus.size() && gpus[last + 1] == gpus[last] + 1) ++last;
    text += fmt::format("{}{}", first == 0 ? "" : ",", gpus[first]);
    if (last > first) text += fmt::format("{}{}", last == first + 1 ? ',' : '-', gpus[last]);
    first = last + 1;
  }
  return text;
}

std::string finding_subject(const Finding& finding) {
  const std::vector<std::string>& pci = finding.pci;
  if (finding.gpus.empty()) return "";
  if (pci.size() > 2)
    return fmt::format("{} ({} to {})", gpu_list_text(finding.gpus), pci.front(), pci.back());
  return fmt::format("{} ({})", gpu_list_text(finding.gpus), fmt::join(pci, ", "));
}

std::string finding_message(const Finding& finding) {
  std::string message = finding_subject(finding);
  message += fmt::format("{}{}.", message.empty() ? "" : ": ", finding.seen);
  if (!finding.suspected.empty()) message += fmt::format(" Suspected: {}.", finding.suspected);
  if (!finding.waiver.empty()) message += fmt::format(" Waived: {}.", finding.waiver);
  if (!finding.next_step.empty()) message += fmt::format(" Next: {}.", finding.next_step);
  return message;
}

}  // namespace linksurvey::check
