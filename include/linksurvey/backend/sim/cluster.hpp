#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "linksurvey/measure/device.hpp"

namespace linksurvey::sim {

struct SimulatedNode {
  std::string name;
  std::string partition;
  int gpus = 0;  ///< On the PCI bus, missing ones included
};

enum class SimMode {
  /// For `simulate`: nothing sleeps, a hang throws StepError(timeout) and a crash StepError(rank_died).
  recorded,
  /// For `run --simulate`: a hang blocks, a crash kills the process, and CUDA_VISIBLE_DEVICES is honoured.
  live,
};

/// The nodes of a scenario. Its machines and their devices must not outlive it.
class SimulatedCluster {
 public:
  /// Reads a scenario file. Throws InputError, naming file, line and cause.
  explicit SimulatedCluster(const std::filesystem::path& scenario);
  /// Reads the scenario from `text`. The file `scenario` is not opened: messages name it, and paths in the
  /// text are relative to its folder.
  SimulatedCluster(std::string_view text, const std::filesystem::path& scenario);
  ~SimulatedCluster();

  /// In the scenario's order.
  const std::vector<SimulatedNode>& nodes() const;

  /// Returns a new simulated machine for the node of that name. It is safe to call from several threads.
  /// Throws InputError for a name that the scenario lacks.
  std::unique_ptr<measure::Machine> machine(const std::string& name, SimMode mode) const;

 private:
  struct Contents;
  std::unique_ptr<Contents> contents_;
};

}  // namespace linksurvey::sim
