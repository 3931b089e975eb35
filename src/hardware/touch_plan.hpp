#pragma once

#include <cstddef>
#include <filesystem>

namespace linksurvey::hardware {

/// How a buffer's pages are faulted in: by several threads, which check the free memory before each step.
struct TouchPlan {
  std::size_t huge_page_bytes = 0;  ///< 2 MiB on x86-64, and 512 MiB on Arm with 64 KiB pages
  std::size_t step_bytes = 0;
  std::size_t threads = 0;
  std::size_t unchecked_bytes = 0;  ///< The most that a rank takes between two checks
};

/// `root` holds sys/.
TouchPlan plan_touch(std::size_t bytes, const std::filesystem::path& root = "/");

}  // namespace linksurvey::hardware
