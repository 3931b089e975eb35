#include <sys/utsname.h>

#include <algorithm>

#include "kernel_files.hpp"
#include "linksurvey/hardware/evidence.hpp"
#include "nvml.hpp"
#include "pci_path.hpp"
#include "process_watch.hpp"

namespace linksurvey::hardware {
namespace {

/// For a PCIe generation or width, which is 0 if it is unknown.
int first_known(int preferred, int fallback) { return preferred > 0 ? preferred : fallback; }

std::string processor_architecture() {
  utsname system{};
  uname(&system);
  return system.machine;
}

std::vector<Hop> describe_hops(const PciPath& path) {
  std::vector<Hop> hops(path.hop_count());
  for (int depth = 0; depth < std::ssize(hops); ++depth) hops[depth] = path.describe(depth);
  return hops;
}

/// Stores an error counter's value after the run. A zero before the run may have been stored as unknown,
/// since the counter might not work. If the counter has now risen, it does work, and so that zero was real.
void record_count(std::int64_t now, std::int64_t& before, std::int64_t& after) {
  after = now;
  if (before == unknown_count && now > 0) before = 0;
}

}  // namespace

std::vector<Hop> read_hops(const std::string& pci, const std::filesystem::path& root) {
  return describe_hops(PciPath(pci, root));
}

struct GpuProbe::Sources {
  std::filesystem::path driver_folder;
  PciPath path;
  std::unique_ptr<NvmlGpu> nvml;  ///< Null where NVML does not have this GPU
  ProcessWatch watch;

  /// Whether the GPU is joined to the host by PCIe, C2C or NVLink.
  HostLink host_link() const {
    const HostLink from_nvml = nvml ? nvml->host_link() : HostLink::unknown;
    if (from_nvml == HostLink::c2c || from_nvml == HostLink::nvlink) return from_nvml;
    // Old drivers do not report the link. But a GPU's memory is a NUMA node only over C2C or NVLink.
    const std::string architecture = processor_architecture();
    const std::string numa_status = read_attribute(driver_folder / "numa_status");
    const bool memory_is_numa_node = count_in(field_of(numa_status, "Node")) != unknown_count;
    if (memory_is_numa_node) return architecture.starts_with("ppc") ? HostLink::nvlink : HostLink::c2c;
    // An x86 processor has no other link than PCIe.
    return architecture == "x86_64" ? HostLink::pcie : from_nvml;
  }

  /// Corrects what sysfs says about the two ends of the GPU's own link. sysfs may understate the GPU's
  /// generation and overstate the slot's, and in a virtual machine it may show neither.
  void complete_from_nvml(Hop& own) const {
    PcieLink& gpu = own.lower_supported;
    PcieLink& port = own.upper_supported;
    gpu.generation = first_known(nvml->supported_generation(), gpu.generation);
    if (gpu.known() && port.known() && own.generations_exact) return;

    // NVML gives the most that the GPU and its slot support together, which includes a cap by the board.
    const PcieLink together = nvml->best_link_in_slot();
    if (!own.generations_exact && together.generation > 0) {
      // If sysfs shows Gen5 at both ends and NVML says Gen4, then the board has capped the port at Gen4.
      const bool is_capped = together.generation < std::min(gpu.generation, port.generation);
      if (is_capped) port.generation = together.generation;
      own.generations_exact = true;
    }

    // The rest only fills in what sysfs does not show.
    gpu = {first_known(gpu.generation, together.generation), first_known(gpu.width, together.width)};
    // If the two together support less than the GPU, that must be the limit of the port.
    if (together.generation < gpu.generation)
      port.generation = first_known(port.generation, together.generation);
    if (together.width < gpu.width) port.width = first_known(port.width, together.width);
  }

  /// The present state of the GPU's own link. It is taken from NVML if sysfs does not show all of it.
  PcieLink completed_link(PcieLink own) const {
    if (own.known() || !nvml) return own;
    const PcieLink from_nvml = nvml->trained_link();
    return {first_known(from_nvml.generation, own.generation), first_known(from_nvml.width, own.width)};
  }

  /// Looks at the GPU's processes now, and stores the most that were foreign at any look so far.
  void count_processes(GpuRecord& gpu, int own_ranks) {
    if (auto listed = nvml->processes()) watch.note(std::move(*listed), own_ranks);
    watch.report(gpu);
  }
};

GpuProbe::GpuProbe(const std::string& pci, const std::filesystem::path& root)
    : sources_(new Sources{root / "proc/driver/nvidia/gpus" / pci, PciPath(pci, root),
                           look_up_in_nvml(pci).gpu}) {}

GpuProbe::~GpuProbe() = default;

void GpuProbe::read_before(GpuRecord& gpu, std::vector<Hop>& hops) {
  hops = describe_hops(sources_->path);
  for (Hop& hop : hops) hop.gpu = gpu.gpu;
  hops.front().idle = sources_->completed_link(hops.front().idle);
  if (NvmlGpu* nvml = sources_->nvml.get()) {
    nvml->read_identity(gpu);
    nvml->watch_health();
    // This is read now because the lowest acceptable rate over C2C is derived from it, and the run needs that
    // limit to choose which rates to measure again.
    gpu.health.c2c_bytes_per_second = nvml->c2c_bytes_per_second();
    gpu.replays_before = nvml->replays();
    sources_->complete_from_nvml(hops.front());
    sources_->count_processes(gpu, /*own_ranks=*/0);
  }
  gpu.supported = hops.front().lower_supported;
  gpu.host_link = sources_->host_link();
  if (gpu.slot.empty()) gpu.slot = sources_->path.slot();
}

std::vector<PcieLink> GpuProbe::links_now() const {
  std::vector<PcieLink> links(sources_->path.hop_count());
  for (int depth = 0; depth < std::ssize(links); ++depth) links[depth] = sources_->path.trained_link(depth);
  links.front() = sources_->completed_link(links.front());
  return links;
}

Sensors GpuProbe::sensors_now() { return sources_->nvml ? sources_->nvml->sensors() : Sensors{}; }

void GpuProbe::read_after(GpuRecord& gpu, std::vector<Hop>& hops, int own_ranks) {
  if (NvmlGpu* nvml = sources_->nvml.get()) {
    nvml->read_clocks(gpu);
    gpu.health = nvml->health();
    gpu.replays_after = nvml->replays();
    sources_->count_processes(gpu, own_ranks);
  }
  for (Hop& hop : hops) {
    if (hop.depth < 0 || hop.depth >= sources_->path.hop_count()) continue;
    const AerCounts errors = sources_->path.errors(hop.depth);
    record_count(errors.correctable, hop.correctable_before, hop.correctable_after);
    record_count(errors.uncorrectable, hop.uncorrectable_before, hop.uncorrectable_after);
  }
}

}  // namespace linksurvey::hardware
