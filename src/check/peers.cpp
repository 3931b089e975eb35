#include "linksurvey/check/peers.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace linksurvey::check {
namespace {

/// A negative count is unknown, and gives empty text.
std::string count_text(int count) { return count < 0 ? "" : std::to_string(count); }

std::string layout_text(const std::vector<NumaNode>& nodes) {
  if (nodes.empty()) return "";
  int cores = 0;
  for (const NumaNode& node : nodes) cores += node.cores;
  return fmt::format("{} NUMA node{} and {} cores", nodes.size(), nodes.size() == 1 ? "" : "s", cores);
}

}  // namespace

Shape shape_of(const results::RunMetrics& run, Part::Kind kind) {
  if (kind == Part::memory) return {.numa_nodes = run.memories.size()};
  return {.gpus = run.gpus.size(), .share_gpu = run.facts.node.share_gpu};
}

std::vector<HostSetting> settings_of(const results::RunMetrics& run) {
  const NodeRecord& node = run.facts.node;
  const GpuRecord no_record;
  const GpuRecord& first_gpu = run.facts.gpus.empty() ? no_record : run.facts.gpus.front();
  return {{"the driver", node.driver_version, /*is_version=*/true, Quantity::driver},
          {"the BIOS", node.bios, /*is_version=*/true, Quantity::bios},
          {"the kernel", node.kernel, /*is_version=*/true},
          {"the VBIOS", first_gpu.vbios, /*is_version=*/true},
          {"the IOMMU mode", node.iommu, /*is_version=*/true, Quantity::iommu},
          {"the layout", layout_text(run.facts.numa_nodes), /*is_version=*/true, Quantity::layout},
          {"the governor", node.governor},
          {"the ASPM policy", node.aspm},
          {"transparent_hugepage", node.huge_pages},
          {"numa_balancing", count_text(node.numa_balancing)},
          {"persistence mode", count_text(first_gpu.persistence_mode)},
          {"the number of DIMMs", count_text(node.dimms)}};
}

std::pair<Shape, GpuPosition> Peers::counterpart_of(const results::RunMetrics& hardware,
                                                    GpuPosition gpu) const {
  const Shape own = shape_of(hardware);
  const auto alike = gpus.find(own);
  const bool has_peers_of_own_shape = alike != gpus.end() && alike->second[gpu].nodes > 1;
  if (has_peers_of_own_shape || own.share_gpu) return {own, gpu};

  // The node may have lost a card. Look for this GPU's address on the nodes that have more GPUs.
  for (const auto& [shape, usual] : gpus) {
    if (shape.gpus <= own.gpus || shape.share_gpu) continue;
    const auto same = std::ranges::find(usual, hardware.facts.gpus[gpu].pci, &UsualGpu::pci);
    if (same != usual.end() && same->nodes > 1)
      return {shape, static_cast<GpuPosition>(same - usual.begin())};
  }
  return {own, gpu};
}

const Levels* Peers::levels_of(const results::RunMetrics& hardware, const Part& part) const {
  Shape shape = shape_of(hardware, part.kind);
  Part counterpart = part;
  if (part.kind == Part::gpu)
    std::tie(shape, counterpart.gpus.front()) = counterpart_of(hardware, part.gpus.front());
  const auto found = levels.find({shape, std::move(counterpart)});
  return found == levels.end() ? nullptr : &found->second;
}

const UsualGpu* Peers::usual_gpu(const results::RunMetrics& hardware, GpuPosition gpu) const {
  const auto [shape, position] = counterpart_of(hardware, gpu);
  const auto found = gpus.find(shape);
  return found == gpus.end() ? nullptr : &found->second[position];
}

}  // namespace linksurvey::check
