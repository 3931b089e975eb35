#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "linksurvey/model/gpu.hpp"
#include "linksurvey/model/node.hpp"

// Nothing here needs root or throws: what cannot be read stays unknown. `root` holds sys/, proc/ and dev/.

namespace linksurvey::hardware {

/// Returns "/". The stand-in GPUs of the tests replace this function at link time, to replay other machines.
std::filesystem::path system_root();

/// Fills the chassis name, the serial, the boot id, the versions of BIOS, kernel and driver, and the host's
/// settings. It reads only sysfs and procfs, and does not call the GPU driver.
void describe_host(NodeRecord& node, const std::filesystem::path& root = system_root());

/// Starts NVML now, so that its start can overlap CUDA's. Safe from any thread.
void preload_nvml();

/// Says why CUDA does not list a GPU.
struct DriverView {
  GpuState state = GpuState::hidden;  ///< `missing`, `hidden` or `mig`
  std::string reason;
  bool withheld = false;  ///< Hidden on purpose, by a device cgroup or for a virtual machine
};

/// Finds out why CUDA shows this GPU to no rank. The state is `missing` if the GPU or its driver is at fault,
/// `mig` if it is in MIG mode, and otherwise `hidden`.
DriverView driver_view_of(const std::string& pci, const std::filesystem::path& root = system_root());

/// The links from a GPU up to its root port as sysfs shows them now, without calling the GPU driver.
std::vector<Hop> read_hops(const std::string& pci, const std::filesystem::path& root = system_root());

/// Reads one GPU's sysfs and NVML evidence.
class GpuProbe {
 public:
  explicit GpuProbe(const std::string& pci, const std::filesystem::path& root = system_root());
  ~GpuProbe();

  /// Reads the GPU's state before the run. It fills the identity, the slot, the kind of host link, the
  /// supported link, the C2C rate, the replay count and the other processes. It replaces `hops` with the
  /// GPU's links as they are when idle. It also starts the health watch that `read_after` reports on. Call it
  /// before making a CUDA context.
  void read_before(GpuRecord& gpu, std::vector<Hop>& hops);

  /// Returns the trained link of each hop at this moment, starting with the GPU's own. It is quick enough to
  /// call in every round.
  std::vector<PcieLink> links_now() const;

  /// Reads the temperature, power and clock, which are unknown without NVML. The probe also remembers the
  /// highest temperature and power, and every reason for a slowdown, for `read_after` to store.
  Sensors sensors_now();

  /// Reads the GPU's state after the run. It fills the clocks, the health, the replay count and the other
  /// processes in `gpu`, and the error counts in `hops`. `own_ranks` is the number of the survey's processes
  /// that have a context on the GPU.
  void read_after(GpuRecord& gpu, std::vector<Hop>& hops, int own_ranks);

 private:
  struct Sources;
  std::unique_ptr<Sources> sources_;
};

}  // namespace linksurvey::hardware
