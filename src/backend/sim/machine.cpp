#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>

#include "device.hpp"
#include "linksurvey/hardware/topology.hpp"
#include "linksurvey/support/text.hpp"

namespace linksurvey::sim {
namespace {

using GpuList = std::vector<const GpuModel*>;

/// Returns the GPU that an entry of CUDA_VISIBLE_DEVICES names, or null if it names none. The entry is an
/// index into `gpus`, a UUID, or the start of a UUID that only one GPU has.
const GpuModel* named_gpu(const GpuList& gpus, std::string_view entry) {
  if (entry.starts_with("GPU-")) {
    const std::string prefix = "GPU-" + lower_case(entry.substr(4));
    const auto matches = [&](const GpuModel* gpu) { return gpu->uuid.starts_with(prefix); };
    return std::ranges::count_if(gpus, matches) == 1 ? *std::ranges::find_if(gpus, matches) : nullptr;
  }
  std::size_t index = 0;
  const bool is_number = std::from_chars(entry.data(), entry.data() + entry.size(), index).ec == std::errc{};
  return is_number && index < gpus.size() ? gpus[index] : nullptr;
}

/// Returns the GPUs that `list`, the value of CUDA_VISIBLE_DEVICES, leaves visible. As in CUDA, the list ends
/// at the first entry that names no GPU, and a list that names a GPU twice leaves no GPU visible.
GpuList chosen_gpus(const GpuList& gpus, std::string_view list) {
  GpuList chosen;
  while (!list.empty()) {
    const std::size_t end = std::min(list.find(','), list.size());
    const GpuModel* gpu = named_gpu(gpus, trimmed(list.substr(0, end)));
    if (gpu == nullptr) break;
    if (std::ranges::count(chosen, gpu) > 0) return {};
    chosen.push_back(gpu);
    list.remove_prefix(std::min(end + 1, list.size()));
  }
  return chosen;
}

class SimulatedMachine : public measure::Machine {
 public:
  explicit SimulatedMachine(std::shared_ptr<const NodeModel> node) : node_(std::move(node)) {}

  measure::Inventory inventory() override {
    Layout layout = reported_layout();
    NodeRecord node;
    node.simulated = true;
    node.system = layout.system;
    node.cpu_model = layout.cpu_model;
    node.sockets = layout.sockets;
    node.memory_bytes = layout.memory_bytes;
    node.bios = layout.bios;
    node.serial = fmt::format("SIM{:016X}", node_->identity.bits());
    node.kernel = node.cuda_version = "simulated";
    node.boot_id = node_->group.boot == 0 ? "simulated" : fmt::format("simulated-{}", node_->group.boot);
    node.iommu = "passthrough";
    node.driver_version = node_->group.driver;
    node.hwloc_version = hardware::hwloc_version();
    node.governor = node_->group.governor;
    node.aspm = node_->group.aspm;
    node.huge_pages = node_->group.huge_pages;
    node.numa_balancing = node_->group.numa_balancing;
    node.dimms = node_->group.dimms;
    // Returns the processor time that other programs have used on each socket by `now`. Their load is
    // constant, so 3 busy processors have used 30 s after 10 s.
    const auto busy_seconds = [model = node_](double now) {
      std::vector<double> seconds = model->foreign_cores;
      for (double& busy : seconds) busy *= now;
      return seconds;
    };
    const auto open_contenders = [model = node_](const measure::Settings& /*settings*/) {
      return simulated_contenders(model);
    };
    return {std::move(layout), std::move(node), node_->group.chassis->hwloc_xml, busy_seconds,
            open_contenders};
  }

  /// Returns the GPUs that have no `missing` fault. Under `run --simulate`, CUDA_VISIBLE_DEVICES chooses
  /// among them.
  measure::Visibility visible_gpus() override {
    GpuList gpus;
    for (const GpuModel& gpu : node_->gpus) {
      if (gpu.fault(FaultKind::missing) == nullptr) gpus.push_back(&gpu);
    }
    if (gpus.empty()) return {.problem = "the driver lists no GPU (simulated)"};
    // If the variable is not set, all GPUs are visible. If it is set but empty, none is.
    const char* list = node_->mode == SimMode::live ? std::getenv("CUDA_VISIBLE_DEVICES") : nullptr;
    if (list != nullptr) {
      gpus = chosen_gpus(gpus, list);
      if (gpus.empty()) return {.problem = fmt::format("CUDA_VISIBLE_DEVICES='{}' leaves no GPU", list)};
    }
    measure::Visibility visibility;
    for (const GpuModel* gpu : gpus) visibility.gpus.push_back({gpu->site->pci, gpu->uuid, gpu->mig});
    return visibility;
  }

  /// Says why no rank tests this GPU. If it is neither missing nor in MIG mode, it can only have been hidden.
  measure::Absence explain_absence(const std::string& pci) override {
    const GpuModel& gpu = node_->gpu_at(pci);
    if (gpu.fault(FaultKind::missing) != nullptr) {
      return {GpuState::missing, "it is on the PCI bus, but the driver does not list it (simulated)"};
    }
    if (gpu.mig) return {GpuState::mig, "it is in MIG mode"};
    return {GpuState::hidden, "CUDA_VISIBLE_DEVICES hides it from every rank"};
  }

  std::unique_ptr<measure::Device> attach(const measure::VisibleGpu& gpu) override {
    return simulated_device(node_, gpu.pci);
  }

 private:
  /// Returns the layout that the survey gets to see. It has the scenario's system, BIOS and GPU model.
  /// For a GPU with a `swapped-locality` fault, near and far memory are swapped.
  Layout reported_layout() const {
    Layout layout = node_->group.chassis->layout;
    layout.system = node_->group.system;
    layout.bios = node_->group.bios;
    for (const GpuModel& gpu : node_->gpus) {
      GpuSite& site = layout.gpus[gpu.position];
      site.model = node_->group.model;
      if (gpu.fault(FaultKind::swapped_locality) != nullptr) std::swap(site.near_numa, site.far_numa);
    }
    return layout;
  }

  std::shared_ptr<const NodeModel> node_;
};

}  // namespace

std::unique_ptr<measure::Machine> simulated_machine(std::shared_ptr<const NodeModel> node) {
  return std::make_unique<SimulatedMachine>(std::move(node));
}

}  // namespace linksurvey::sim
