#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "linksurvey/model/gpu.hpp"
#include "linksurvey/model/node.hpp"

// Nothing here needs root or throws: what cannot be read stays unknown. `root` holds sys/, proc/ and dev/.

namespace linksurvey::hardware {

/// Fills system, serial, boot_id, the versions and the host's settings, without calling the GPU driver.
void describe_host(NodeRecord& node, const std::filesystem::path& root = "/");

/// Starts NVML now, so that its start can overlap CUDA's. Safe from any thread.
void preload_nvml();

struct DriverView {
  GpuState state = GpuState::hidden;  ///< `missing`, `hidden` or `mig`
  std::string reason;
  bool withheld = false;  ///< On purpose: by this process's device cgroup, or for a virtual machine
};

/// For a GPU on the PCI bus that CUDA lists to no rank.
DriverView driver_view_of(const std::string& pci, const std::filesystem::path& root = "/");

/// The links from a GPU up to its root port as sysfs shows them now, without calling the GPU driver.
std::vector<Hop> read_hops(const std::string& pci, const std::filesystem::path& root = "/");

/// Reads one GPU's sysfs and NVML evidence.
class GpuProbe {
 public:
  explicit GpuProbe(const std::string& pci, const std::filesystem::path& root = "/");
  ~GpuProbe();

  /// Inventory, idle links, counters and other processes. Call it before making a CUDA context.
  void read_before(GpuRecord& gpu, std::vector<Hop>& hops);

  /// Each hop's link at this moment, by depth. Quick enough to call in every round.
  std::vector<PcieLink> links_now() const;

  /// Also kept for `read_after`, which stores the highest readings and every reason for a slowdown.
  Sensors sensors_now();

  /// Counters, health and other processes. `own_ranks` of the survey's processes have a context on it.
  void read_after(GpuRecord& gpu, std::vector<Hop>& hops, int own_ranks);

 private:
  struct Sources;
  std::unique_ptr<Sources> sources_;
};

}  // namespace linksurvey::hardware
