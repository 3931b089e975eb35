#pragma once

#include <cstdint>
#include <vector>

#include "linksurvey/model/node.hpp"

namespace linksurvey::measure {

/// What the user asked to have measured. Empty lists leave the choice to the profile.
struct Settings {
  Profile profile = Profile::standard;
  std::vector<TestKind> tests;
  std::vector<Placement> placements;
  double soak_seconds = 0;
  bool share_gpu = false;
  double timeout_seconds = 60;
  double dram_peak_bytes_per_second = unknown_quantity;
};

/// The shortest common window. A median over it repeats within 0.2% on a quiet host.
inline constexpr double base_window_seconds = 0.032;

/// Host memory that each direction rotates through.
std::uint64_t buffer_bytes(const Settings& settings);

/// The most that one rank pins at a time.
std::uint64_t pinned_bytes(std::uint64_t buffer_bytes);

/// Stores the settings in a node's record.
void record_settings(const Settings& settings, NodeRecord& node);

}  // namespace linksurvey::measure
