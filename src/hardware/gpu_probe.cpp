#include <sys/utsname.h>

#include <algorithm>

#include "kernel_files.hpp"
#include "linksurvey/hardware/evidence.hpp"
#include "nvml.hpp"
#include "pci_path.hpp"
#include "process_watch.hpp"

namespace linksurvey::hardware {
namespace {

/// Returns `preferred`, unless it is 0, which stands for an unknown PCIe generation or width.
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

  /// Corrects what sysfs says that the two ends of the GPU's own link support. sysfs may understate the GPU's
  /// generation and overstate the port's, and in a virtual machine it may show neither. `nvml` must not be
  /// null.
  void correct_supported_links(Hop& own) const {
    PcieLink& gpu = own.lower_supported;
    PcieLink& port = own.upper_supported;
    gpu.generation = first_known(nvml->supported_generation(), gpu.generation);
    // `generations_exact` is false if sysfs may not show a cap that the board has set on the port.
    if (gpu.known() && port.known() && own.generations_exact) return;

    // NVML gives the most that the GPU and its slot support together, which includes a cap by the board.
    const PcieLink best_in_slot = nvml->best_link_in_slot();
    if (!own.generations_exact && best_in_slot.generation > 0) {
      // If sysfs shows Gen5 at both ends and NVML says Gen4, then the board has capped the port at Gen4.
      const bool is_capped = best_in_slot.generation < std::min(gpu.generation, port.generation);
      if (is_capped) port.generation = best_in_slot.generation;
      own.generations_exact = true;
    }

    // The rest only fills in what sysfs does not show.
    gpu.generation = first_known(gpu.generation, best_in_slot.generation);
    gpu.width = first_known(gpu.width, best_in_slot.width);
    // If NVML gives x8 for an x16 GPU, the port must be x8. If it gives x16, the port may be wider, and so
    // stays unknown. The same holds for the generation.
    if (best_in_slot.generation < gpu.generation)
      port.generation = first_known(port.generation, best_in_slot.generation);
    if (best_in_slot.width < gpu.width) port.width = first_known(port.width, best_in_slot.width);
  }

  /// The present state of the GPU's own link. It is taken from NVML if sysfs does not show all of it.
  PcieLink own_trained_link(PcieLink from_sysfs) const {
    if (from_sysfs.known() || !nvml) return from_sysfs;
    const PcieLink from_nvml = nvml->trained_link();
    return {first_known(from_nvml.generation, from_sysfs.generation),
            first_known(from_nvml.width, from_sysfs.width)};
  }

  /// Notes which processes use the GPU now. It then stores in `gpu` the highest number of other people's
  /// processes that any call has seen, and their names. `nvml` must not be null.
  void count_processes(GpuRecord& gpu, int own_ranks) {
    if (auto listed = nvml->processes()) watch.note(std::move(*listed), own_ranks);
    watch.report(gpu);
  }
};

GpuProbe::GpuProbe(const std::string& pci, const std::filesystem::path& root)
    : sources_(new Sources{.driver_folder = root / "proc/driver/nvidia/gpus" / pci,
                           .path = PciPath(pci, root),
                           .nvml = look_up_in_nvml(pci).gpu}) {}

GpuProbe::~GpuProbe() = default;

void GpuProbe::read_before(GpuRecord& gpu, std::vector<Hop>& hops) {
  hops = describe_hops(sources_->path);
  for (Hop& hop : hops) hop.gpu = gpu.gpu;
  hops.front().idle = sources_->own_trained_link(hops.front().idle);
  if (NvmlGpu* nvml = sources_->nvml.get()) {
    nvml->read_identity(gpu);
    nvml->watch_health();
    // This is read now because the lowest acceptable rate over C2C is derived from it, and the run needs that
    // limit to choose which rates to measure again.
    gpu.health.c2c_bytes_per_second = nvml->c2c_bytes_per_second();
    gpu.replays_before = nvml->replays();
    sources_->correct_supported_links(hops.front());
    sources_->count_processes(gpu, /*own_ranks=*/0);
  }
  gpu.supported = hops.front().lower_supported;
  gpu.host_link = sources_->host_link();
  if (gpu.slot.empty()) gpu.slot = sources_->path.slot();
}

std::vector<PcieLink> GpuProbe::links_now() const {
  std::vector<PcieLink> links(sources_->path.hop_count());
  for (int depth = 0; depth < std::ssize(links); ++depth) links[depth] = sources_->path.trained_link(depth);
  links.front() = sources_->own_trained_link(links.front());
  return links;
}

Sensors GpuProbe::sensors_now() { return sources_->nvml ? sources_->nvml->sensors() : Sensors{}; }

void GpuProbe::read_after(GpuRecord& gpu, std::vector<Hop>& hops, int own_ranks) {
  if (NvmlGpu* nvml = sources_->nvml.get()) {
    // The clocks come first, because reading them also updates the highest temperature and power in `health`.
    nvml->read_clocks(gpu);
    gpu.health = nvml->health();
    gpu.replays_after = nvml->replays();
    sources_->count_processes(gpu, own_ranks);
  }
  for (Hop& hop : hops) {
    // The hops come from the caller, and one that is not on this GPU's path has no counters to read.
    if (hop.depth < 0 || hop.depth >= sources_->path.hop_count()) continue;
    const AerCounts errors = sources_->path.errors(hop.depth);
    record_count(errors.correctable, hop.correctable_before, hop.correctable_after);
    record_count(errors.uncorrectable, hop.uncorrectable_before, hop.uncorrectable_after);
  }
}

}  // namespace linksurvey::hardware
