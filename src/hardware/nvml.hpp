#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "linksurvey/model/gpu.hpp"

namespace linksurvey::hardware {

struct GpuProcess {
  unsigned pid = 0;  ///< In a container, NVML may give the id that the process has on the host.
  std::string name;  ///< Without its folder; empty where unknown
  bool mps_client = false;
};

/// Reads one GPU through NVML. If NVML does not answer a query, the value is unknown. For a PCIe generation
/// or width, that is 0.
class NvmlGpu {
 public:
  virtual ~NvmlGpu() = default;

  /// Fills the serial, VBIOS, displays and modes, and the UUID and model if they are empty.
  virtual void read_identity(GpuRecord& gpu) const = 0;
  /// Fills the SM clock, the memory clock and the throttle reasons. The reasons are all that `sensors` has
  /// seen so far, plus the slowdowns that the driver has timed since `watch_health`. This function calls
  /// `sensors` once itself.
  virtual void read_clocks(GpuRecord& gpu) = 0;
  /// Reads the temperature, power and clock. It also remembers the throttle reasons for `read_clocks`, and
  /// the highest temperature and power for `health`.
  virtual Sensors sensors() = 0;

  /// Begins to watch for Xid events, which are the driver's error reports. It also notes the present link
  /// errors and slowdown times, so that `health` and `read_clocks` can report what was added since.
  virtual void watch_health() = 0;
  /// Returns the GPU's health. The Xid events and link counters are those since `watch_health`, and the
  /// temperature and power are the highest that `sensors` has read.
  virtual GpuHealth health() = 0;

  /// Returns `pcie` unless NVML reports C2C or an NVLink to the processor. So an old driver may wrongly give
  /// `pcie`.
  virtual HostLink host_link() const = 0;
  /// The rate of all its active C2C links together.
  virtual double c2c_bytes_per_second() const = 0;
  /// The PCIe generation of the GPU itself, whatever its slot supports.
  virtual int supported_generation() const = 0;
  /// The most that the GPU and its slot can do together.
  virtual PcieLink best_link_in_slot() const = 0;
  virtual PcieLink trained_link() const = 0;
  /// The driver's count of PCIe packets that had to be sent again.
  virtual std::int64_t replays() const = 0;
  /// The processes that have a compute context on it. Nothing if NVML does not say.
  virtual std::optional<std::vector<GpuProcess>> processes() const = 0;
  virtual bool in_mig_mode() const = 0;
};

/// Holds either the GPU that NVML found, or NVML's error. If both `gpu` and `failure` are empty, NVML is
/// absent, does not list the GPU, or may not use it.
struct NvmlLookup {
  std::unique_ptr<NvmlGpu> gpu;
  std::string failure;        ///< What NVML says is wrong
  bool gpu_at_fault = false;  ///< The failure is one that no allocation or container can cause
};

/// Finds the GPU with this PCI address in NVML, which is started if it is not yet running.
NvmlLookup look_up_in_nvml(const std::string& pci);

}  // namespace linksurvey::hardware
