#include "touch_plan.hpp"

#include <algorithm>

#include "kernel_files.hpp"
#include "linksurvey/support/units.hpp"

namespace linksurvey::hardware {
namespace {

/// For a kernel without transparent huge pages, where any multiple of the page size will do.
constexpr std::int64_t usual_huge_page_bytes = 2 * mib;
/// Touching this much takes a few milliseconds, so the 0.1 ms check of free memory before it costs little.
constexpr std::size_t least_step_bytes = 16 * mib;
/// About as many as it takes to fill a NUMA node's memory channels with zeros.
constexpr std::size_t max_threads = 8;

}  // namespace

TouchPlan plan_touch(std::size_t bytes, const std::filesystem::path& root) {
  TouchPlan plan;
  // Without transparent huge pages, the file is absent and gives unknown_count (-1), so the usual size wins.
  plan.huge_page_bytes =
      std::max(usual_huge_page_bytes,
               count_in(read_attribute(root / "sys/kernel/mm/transparent_hugepage/hpage_pmd_size")));
  // A step cannot be smaller than a huge page, because one write makes the kernel allocate all of that page.
  plan.step_bytes = std::max(least_step_bytes, plan.huge_page_bytes);
  plan.threads = std::clamp<std::size_t>(bytes / plan.step_bytes, 1, max_threads);
  plan.unchecked_bytes = std::min(bytes, plan.threads * plan.step_bytes);
  return plan;
}

}  // namespace linksurvey::hardware
