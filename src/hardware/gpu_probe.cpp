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

/// Fills in the generations and widths of the GPU's own link that are still unknown. `best_in_slot` is the
/// most that the GPU and its port support together.
void fill_unknown_support(PcieLink best_in_slot, Hop& own) {
  PcieLink& gpu = own.lower_supported;
  PcieLink& port = own.upper_supported;
  gpu.generation = first_known(gpu.generation, best_in_slot.generation);
  gpu.width = first_known(gpu.width, best_in_slot.width);
  // If the two together support x8 and the GPU supports x16, the port must be x8. If they support x16, the
  // port may be wider, and so stays unknown. The same holds for the generation.
  if (best_in_slot.generation < gpu.generation)
    port.generation = first_known(port.generation, best_in_slot.generation);
  if (best_in_slot.width < gpu.width) port.width = first_known(port.width, best_in_slot.width);
}

/// Stores `now`, an error counter's value after the run, in `after`. If it is above zero, an unknown `before`
/// becomes 0. The reason is that `PciPath::errors` gives a zero as unknown where the counter might not work.
/// A counter that has risen does work, so its zero was real.
void record_count_after_run(std::int64_t now, std::int64_t& before, std::int64_t& after) {
  after = now;
  if (before == unknown_count && now > 0) before = 0;
}

}  // namespace

std::vector<Hop> read_hops(const std::string& pci, const std::filesystem::path& root) {
  return describe_hops(PciPath(pci, root));
}

/// Holds the places from which one GPU's evidence is read: procfs, sysfs and NVML.
struct GpuProbe::Sources {
  std::filesystem::path driver_folder;
  PciPath path;
  std::unique_ptr<NvmlGpu> nvml;  ///< Null where NVML does not have this GPU
  ProcessWatch watch;

  /// Returns how the GPU is joined to the host: by PCIe, C2C or NVLink. It is unknown on a processor other
  /// than x86, if NVML lacks the GPU and the GPU's memory is not a NUMA node.
  HostLink host_link() const {
    const HostLink from_nvml = nvml ? nvml->host_link() : HostLink::unknown;
    if (from_nvml == HostLink::c2c || from_nvml == HostLink::nvlink) return from_nvml;
    // NVML's answer `pcie` is not final, because old drivers give it for C2C too. A GPU whose memory is a
    // NUMA node is joined by NVLink on IBM POWER, and by C2C elsewhere.
    const std::string architecture = processor_architecture();
    const std::string numa_status = read_attribute(driver_folder / "numa_status");
    const bool memory_is_numa_node = count_in(field_of(numa_status, "Node")) != unknown_count;
    if (memory_is_numa_node) return architecture.starts_with("ppc") ? HostLink::nvlink : HostLink::c2c;
    // An x86 processor has no other link than PCIe.
    return architecture == "x86_64" ? HostLink::pcie : from_nvml;
  }

  /// Uses NVML to correct and complete what the two ends of the GPU's own link support. sysfs may understate
  /// the GPU's generation and overstate the port's, and in a virtual machine it may show neither. `nvml` must
  /// not be null.
  void correct_supported_links(Hop& own) const {
    PcieLink& gpu = own.lower_supported;
    PcieLink& port = own.upper_supported;
    gpu.generation = first_known(nvml->supported_generation(), gpu.generation);
    // `generations_exact` is false if sysfs may not show a cap that the board has set on the port.
    const bool is_known_and_exact = gpu.known() && port.known() && own.generations_exact;
    if (is_known_and_exact) return;

    // NVML gives the most that the GPU and its slot support together, which includes a cap by the board.
    const PcieLink best_in_slot = nvml->best_link_in_slot();
    if (!own.generations_exact && best_in_slot.generation > 0) {
      // If sysfs shows Gen5 at both ends and NVML says Gen4, then the board has capped the port at Gen4.
      const bool is_capped = best_in_slot.generation < std::min(gpu.generation, port.generation);
      if (is_capped) port.generation = best_in_slot.generation;
      own.generations_exact = true;
    }
    fill_unknown_support(best_in_slot, own);
  }

  /// Returns the trained speed and width of the GPU's own link. That is `from_sysfs` if it has both.
  /// Otherwise NVML is asked, and `from_sysfs` supplies only what NVML does not know.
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
    // The rest of `health` is read after the run. This rate is needed earlier: the limit for rates over C2C
    // is derived from it, and the run measures a rate again if it is under that limit.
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
    record_count_after_run(errors.correctable, hop.correctable_before, hop.correctable_after);
    record_count_after_run(errors.uncorrectable, hop.uncorrectable_before, hop.uncorrectable_after);
  }
}

}  // namespace linksurvey::hardware
