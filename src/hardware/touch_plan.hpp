#pragma once

#include <cstddef>
#include <filesystem>

namespace linksurvey::hardware {

/// Says how a new buffer is touched, which means writing to each page so that the kernel allocates it.
/// Several threads each touch `step_bytes` at a time, and check the free memory before each step.
struct TouchPlan {
  std::size_t huge_page_bytes = 0;  ///< 2 MiB on x86-64, and 512 MiB on Arm with 64 KiB pages
  std::size_t step_bytes = 0;
  std::size_t threads = 0;
  std::size_t unchecked_bytes = 0;  ///< The most that a rank takes between two checks
};

/// Chooses the step size and the number of threads for a buffer of `bytes`. With huge pages of 2 MiB, a step
/// is 16 MiB, so 64 MiB gets 4 threads, and 128 MiB or more gets 8. `root` is the folder that holds sys/.
TouchPlan plan_touch(std::size_t bytes, const std::filesystem::path& root = "/");

}  // namespace linksurvey::hardware
