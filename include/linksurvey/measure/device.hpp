#pragma once

#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "linksurvey/measure/contenders.hpp"
#include "linksurvey/measure/round.hpp"
#include "linksurvey/measure/settings.hpp"
#include "linksurvey/model/layout.hpp"
#include "linksurvey/model/result.hpp"

namespace linksurvey::measure {

/// Thrown by a step that cannot give a rate. After `timeout`, `gpu_error` or `rank_died` the GPU is not used
/// again.
class StepError : public std::runtime_error {
 public:
  StepError(Cause cause, const std::string& reason) : std::runtime_error(reason), cause_(cause) {}
  Cause cause() const { return cause_; }

 private:
  Cause cause_;
};

/// What a rank has read about its GPU and the links above it.
struct GpuEvidence {
  GpuRecord gpu;
  std::vector<Hop> hops;  ///< From the GPU upwards. The caller fills `loaded` in, from the rounds' outcomes
};

/// One GPU, driven by one rank. Any call may throw StepError, or never return.
class Device {
 public:
  virtual ~Device() = default;

  /// Returns `gpu` with its properties and error counters filled in, and the hops above it. It is called on
  /// every GPU before any has a CUDA context.
  virtual GpuEvidence inspect(GpuRecord gpu) = 0;

  /// Sets up the load, so that no slow work falls into the window. That covers the CUDA context, binding the
  /// thread, pinning the buffers, writing the patterns and calibrating a kernel.
  virtual void prepare(const Round& round, const Load& load) = 0;

  /// Runs the prepared load around a window that opens at `opens_at` (monotonic_seconds), then verifies it.
  virtual Outcome run(const Round& round, const Load& load, double opens_at) = 0;

  /// Reads the counters again after the tests, and returns `evidence` with the changes added. `own_ranks` is
  /// how many of the survey's processes use this GPU.
  virtual GpuEvidence inspect_again(GpuEvidence evidence, int own_ranks) = 0;
};

struct VisibleGpu {
  std::string pci;
  std::string uuid;
  bool mig = false;
};

/// The GPUs that one rank can see, or the reason why it sees none.
struct Visibility {
  std::vector<VisibleGpu> gpus;
  std::string problem;      ///< Why there are none
  std::string start_error;  ///< The name of CUDA's error, if CUDA cannot start and the node is at fault
};

/// What is known about a node without asking the GPU driver.
struct Inventory {
  Layout layout;
  NodeRecord node;  ///< Hardware and versions only
  std::string hwloc_xml;
  /// By socket, the processor time that all processes have used up to `now`. Empty where it is not known.
  std::function<std::vector<double>(double now)> busy_seconds = [](double /*now*/) {
    return std::vector<double>();
  };
  /// Empty where the machine has no way to load its NICs and drives.
  std::function<std::unique_ptr<Contenders>(const Settings&)> open_contenders;
};

/// Why no rank sees a GPU that is on the PCI bus.
struct Absence {
  GpuState state = GpuState::hidden;  ///< `missing`, `hidden` or `mig`
  std::string reason;
  bool withheld = false;  ///< This rank may not open the GPU, so it cannot tell whether the GPU is healthy
};

/// A node, as one rank sees it.
class Machine {
 public:
  virtual ~Machine() = default;

  /// Describes the node. It never touches the GPU driver, so it answers on a node where the driver hangs.
  virtual Inventory inventory() = 0;
  virtual Visibility visible_gpus() = 0;
  /// Returns why the GPU at this address is on the bus, but not among `visible_gpus`.
  virtual Absence explain_absence(const std::string& pci) = 0;
  /// Returns the device through which this rank drives one of its visible GPUs.
  virtual std::unique_ptr<Device> attach(const VisibleGpu& gpu) = 0;
};

}  // namespace linksurvey::measure
