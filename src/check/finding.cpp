#include "linksurvey/check/finding.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "linksurvey/support/units.hpp"

namespace linksurvey::check {

void Shortfall::keep_worse(const Shortfall& other) {
  // Of two rates that are about as short, the earlier is the simpler to reproduce.
  constexpr double clearly_worse = 0.9;
  if (other.severity > severity ||
      (other.is_short() && other.severity == severity && other.ratio() < clearly_worse * ratio()))
    *this = other;
}

std::string Shortfall::words() const {
  const double percent = 100 * (1 - ratio());
  return fmt::format("{}{} is {}, {} under the {} {}",
                     numa == no_numa ? "" : fmt::format("on NUMA node {}, ", numa),
                     metric_name(all_metrics()[metric]), rate_words(measured),
                     percent < 1 ? "just" : fmt::format("{:.0f}%", percent), rate_words(expected), source);
}

std::string rate_words(double bytes_per_second) {
  const double rate = bytes_per_second / gigabyte;
  return fmt::format("{:.{}f} GB/s", rate, rate < 10 ? 2 : 1);
}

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
