#include <sys/utsname.h>

#include <algorithm>

#include "kernel_files.hpp"
#include "linksurvey/hardware/evidence.hpp"
#include "nvml.hpp"
#include "pci_path.hpp"
#include "process_watch.hpp"

namespace linksurvey::hardware {
namespace {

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

/// A counter that has left a doubtful zero shows that it works.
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

  HostLink host_link() const {
    const HostLink told = nvml ? nvml->host_link() : HostLink::unknown;
    if (told == HostLink::c2c || told == HostLink::nvlink) return told;
    // For drivers too old to say: only a coherent link makes a GPU's memory a NUMA node.
    const std::string architecture = processor_architecture();
    if (count_in(field_of(read_attribute(driver_folder / "numa_status"), "Node")) != unknown_count) {
      return architecture.starts_with("ppc") ? HostLink::nvlink : HostLink::c2c;
    }
    return architecture == "x86_64" ? HostLink::pcie : told;
  }

  /// sysfs may show less than the GPU's own generation or more than the slot's, and a VM may show neither the
  /// link nor the slot.
  void complete_from_nvml(Hop& own) const {
    own.lower_supported.generation =
        first_known(nvml->supported_generation(), own.lower_supported.generation);
    if (own.lower_supported.known() && own.upper_supported.known() && own.generations_exact) return;
    const PcieLink best = nvml->best_link_in_slot();
    if (!own.generations_exact && best.generation > 0) {
      if (best.generation < std::min(own.lower_supported.generation, own.upper_supported.generation))
        own.upper_supported.generation = best.generation;
      own.generations_exact = true;
    }
    for (int PcieLink::*part : {&PcieLink::generation, &PcieLink::width}) {
      own.lower_supported.*part = first_known(own.lower_supported.*part, best.*part);
      if (best.*part < own.lower_supported.*part) {
        own.upper_supported.*part = first_known(own.upper_supported.*part, best.*part);
      }
    }
  }

  PcieLink completed_link(PcieLink own) const {
    if (own.known() || !nvml) return own;
    const PcieLink told = nvml->trained_link();
    return {first_known(told.generation, own.generation), first_known(told.width, own.width)};
  }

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
    gpu.replays_before = nvml->replays();
    sources_->complete_from_nvml(hops.front());
    sources_->count_processes(gpu, 0);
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
