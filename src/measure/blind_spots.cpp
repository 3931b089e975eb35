#include "linksurvey/measure/blind_spots.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "linksurvey/measure/locality.hpp"
#include "linksurvey/model/host_link.hpp"

namespace linksurvey::measure {
namespace {

/// Returns a text such as "GPU 3" or "GPUs 0, 1".
std::string numbered(std::string_view noun, const std::set<int>& numbers) {
  return fmt::format("{}{} {}", noun, numbers.size() == 1 ? "" : "s", fmt::join(numbers, ", "));
}

/// Merges equal notes about several GPUs or NUMA nodes into one line, such as "GPUs 0, 1: ...".
class NoteList {
 public:
  explicit NoteList(std::string_view noun) : noun_(noun) {}

  /// Notes `text` for the GPU or NUMA node with that number.
  void add(int number, const std::string& text) {
    if (!numbers_.contains(text)) texts_.push_back(text);
    numbers_[text].insert(number);
  }

  /// Appends one line for each different text, in the order in which the texts were first added.
  void append_to(Notes& notes) const {
    for (const std::string& text : texts_) notes.push_back(numbered(noun_, numbers_.at(text)) + ": " + text);
  }

  Notes lines() const {
    Notes notes;
    append_to(notes);
    return notes;
  }

 private:
  std::string_view noun_;
  std::vector<std::string> texts_;
  std::map<std::string, std::set<int>> numbers_;
};

/// Whether the node has memory, even if that is outside the allocation.
bool has_memory(const NumaNode& node) { return node.memory_allowed || node.memory_bytes > 0; }

/// Returns the note for a GPU whose near NUMA node is hidden. It says how much a survey can find out by
/// measuring.
std::string hidden_locality_text(const std::vector<NumaNode>& nodes) {
  if (!can_find_locality(nodes))
    return "the near NUMA node is hidden, and too few nodes can be used to find it by measuring";
  // With several sockets, only one NUMA node of each is tried. A node without memory cannot be the near one.
  const bool tries_only_some_nodes =
      std::ssize(locality_candidates(nodes)) < std::ranges::count_if(nodes, has_memory);
  return tries_only_some_nodes
             ? "the near NUMA node is hidden; a survey finds the near socket by measuring, but not the node "
               "in it"
             : "the near NUMA node is hidden; a survey finds it by measuring";
}

}  // namespace

Notes blind_spots(const Layout& layout) {
  NoteList gpus("GPU");
  for (int position = 0; position < std::ssize(layout.gpus); ++position) {
    const GpuSite& site = layout.gpus[position];
    if (site.near_numa.empty()) {
      gpus.add(position, hidden_locality_text(layout.numa_nodes));
    } else if (find_numa(layout.numa_nodes, site.near_numa.front()) == nullptr) {
      gpus.add(position, "the near NUMA node has no processor here, so nothing can be measured from it");
    }
    if (site.root_port.empty())
      gpus.add(position, "no root port or switch is shown; only measuring finds a shared uplink");
  }
  NoteList nodes("NUMA node");
  for (const NumaNode& node : layout.numa_nodes) {
    if (!has_memory(node)) {
      nodes.add(node.os_index, "no memory");
    } else if (!node.memory_allowed || !has_usable_cores(node)) {
      nodes.add(node.os_index, fmt::format("the {} outside this allocation, so nothing is measured there",
                                           node.memory_allowed ? "cores are" : "memory is"));
    }
  }
  Notes notes = gpus.lines();
  nodes.append_to(notes);
  return notes;
}

Notes blind_spots(const std::vector<Hop>& hops) {
  NoteList gpus("GPU");
  for (const Hop& hop : hops) {
    if (!hop.idle.known()) gpus.add(hop.gpu, "the state of a link cannot be read");
    if (hop.correctable_before == unknown_count)
      gpus.add(hop.gpu, "the kernel does not count PCIe errors (AER) on every link");
    if (!hop.generations_exact) {
      gpus.add(hop.gpu,
               "without root, a kernel before 6.13 does not tell a port that is capped by design from "
               "one that trained slow");
    }
  }
  return gpus.lines();
}

Notes blind_spots(const Layout& layout, const NodeResult& node) {
  Notes notes = blind_spots(layout);
  NoteList gpus("GPU");
  std::vector<Hop> pcie_hops = node.hops;
  for (const GpuRecord& gpu : node.gpus) {
    if (gpu.state != GpuState::ready) continue;
    if (std::ranges::count(layout.gpus, gpu.pci, &GpuSite::pci) == 0)
      gpus.add(gpu.gpu, "CUDA has it, but the PCI bus does not show it");
    if (gpu.foreign_processes == unknown_count) gpus.add(gpu.gpu, "NVML does not list other processes");
    if (!copies_over_pcie(gpu)) {
      // This GPU's copies do not cross its PCIe links, so what those links hide does not matter.
      std::erase_if(pcie_hops, [&](const Hop& hop) { return hop.gpu == gpu.gpu; });
    } else if (gpu.replays_before == unknown_count) {
      gpus.add(gpu.gpu, "NVML does not count replays");
    }
  }
  std::ranges::move(blind_spots(pcie_hops), std::back_inserter(notes));
  gpus.append_to(notes);
  return notes;
}

Notes placement_notes(const NodeResult& node) {
  NoteList gpus("GPU");
  for (const GpuRecord& gpu : node.gpus) {
    if (gpu.state != GpuState::ready || gpu.locality != Locality::topology) continue;
    gpus.add(gpu.gpu, fmt::format("near is NUMA node {}, and {}", gpu.near_numa,
                                  gpu.far_numa == no_numa ? "there is no far one"
                                                          : fmt::format("far is {}", gpu.far_numa)));
  }
  return gpus.lines();
}

}  // namespace linksurvey::measure
