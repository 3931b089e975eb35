#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "linksurvey/model/result.hpp"

namespace linksurvey::measure {

/// What the user asked to have measured. Empty lists leave the choice to the profile.
struct Settings {
  Profile profile = Profile::standard;
  std::vector<TestKind> tests;
  std::vector<Placement> placements;
  double soak_seconds = 0;
  bool heat = false;  ///< A compute load runs beside the soak
  bool share_gpu = false;
  double timeout_seconds = 60;
  double dram_peak_bytes_per_second = unknown_quantity;
  std::string scratch_folder;      ///< Its drives make the load of `beside drive`
  std::string beside_command;      ///< A shell command that makes the load of `beside command`
  double beside_wait_seconds = 5;  ///< How long that command gets to start its load
};

/// Whether the profile is quick, and --tests names nothing but `copy` and `duplex`, if it is given at all.
/// Such a run uses shorter windows and less memory.
bool is_brief(const Settings& settings);

/// How many of CUDA's work queues the run needs, which is one for each stream that is busy at a time.
int work_queues(const Settings& settings);

/// The usual length of a round's window. On a quiet host, a copy's rate over it repeats within 0.2%.
double window_seconds(const Settings& settings);

/// The size of the host buffer of each direction. Successive copies use successive parts of it.
std::uint64_t buffer_bytes(const Settings& settings);

/// The most host memory that one rank pins at a time, with buffers of that size.
std::uint64_t pinned_bytes(std::uint64_t buffer_bytes);

/// Stores the settings in the node's record, with the tests and placements that they lead to. Call
/// `Contenders::describe` first, because `beside` is listed if a NIC or drive can make a load.
void record_settings(const Settings& settings, NodeResult& result);

}  // namespace linksurvey::measure
