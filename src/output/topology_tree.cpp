#include "linksurvey/output/topology_tree.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "linksurvey/support/text.hpp"
#include "linksurvey/support/units.hpp"
#include "words.hpp"

namespace linksurvey::output {
namespace {

struct TreeBranch {
  std::string label;
  std::vector<TreeBranch> children;

  /// The child with that label, added if it is new.
  TreeBranch& child(const std::string& name) {
    const auto found = std::ranges::find(children, name, &TreeBranch::label);
    return found != children.end() ? *found : children.emplace_back(TreeBranch{name});
  }

  /// Appends a line for each branch below this one, at any depth. Each line starts with `indent`.
  void draw_children(const std::string& indent, std::string& out) const {
    for (const TreeBranch& branch : children) {
      const bool last = &branch == &children.back();
      out += indent + (last ? "`- " : "|- ") + printable(branch.label) + "\n";
      branch.draw_children(indent + (last ? "   " : "|  "), out);
    }
  }
};

/// Returns an amount of memory, rounded to whole GiB unless it is under 1 GiB.
std::string tree_memory(std::uint64_t bytes) {
  return bytes < gib ? size_text(bytes) : fmt::format("{} GiB", (bytes + gib / 2) / gib);
}

std::string tree_heading(const Layout& layout) {
  return fmt::format("{}: {}{}, {}, {}, {}", layout.system.empty() ? "Machine" : layout.system,
                     counted(layout.sockets, "socket"),
                     layout.cpu_model.empty() ? "" : " of " + layout.cpu_model,
                     counted(layout.numa_nodes.size(), "NUMA node"), tree_memory(layout.memory_bytes),
                     layout.gpus.empty() ? "no NVIDIA GPU" : counted(layout.gpus.size(), "NVIDIA GPU"));
}

TreeBranch& socket_branch(TreeBranch& machine, int socket) {
  return machine.child(fmt::format("Socket {}", socket));
}

/// Returns the NUMA node's branch under its socket, and adds either of them if it is new.
TreeBranch& numa_branch(TreeBranch& machine, const NumaNode& node) {
  std::string label = fmt::format("NUMA node {}: {}", node.os_index, tree_memory(node.memory_bytes));
  if (node.cores > 0) label += ", " + counted(node.cores, "core");
  if (node.allowed_cores < node.cores)
    label += fmt::format("; {} allowed", counted(node.allowed_cores, "core"));
  if (!node.memory_allowed && node.memory_bytes > 0) label += "; memory not allowed";
  return socket_branch(machine, node.socket).child(label);
}

/// Returns the branch of the smallest part that holds all of the GPU's near memory: a NUMA node, a socket or
/// the whole machine. If the near memory is not known, it is the branch "Locality hidden".
TreeBranch& locality_branch(TreeBranch& machine, const Layout& layout, const GpuSite& gpu) {
  if (gpu.near_numa.empty()) return machine.child("Locality hidden");
  std::set<int> sockets;
  for (const NumaNode& node : layout.numa_nodes) {
    if (gpu.near_numa == std::vector{node.os_index}) return numa_branch(machine, node);
    if (std::ranges::count(gpu.near_numa, node.os_index) > 0) sockets.insert(node.socket);
  }
  return sockets.size() == 1 ? socket_branch(machine, *sockets.begin()) : machine;
}

/// Returns the branch of the GPU's root port, and adds it if it is new. If the topology hides that port, it
/// is the branch "No root port shown".
TreeBranch& uplink_branch(TreeBranch& machine, const Layout& layout, const GpuSite& gpu) {
  TreeBranch& place = locality_branch(machine, layout, gpu);
  if (gpu.root_port.empty()) return place.child("No root port shown");
  const auto sharing = std::ranges::count(layout.gpus, gpu.root_port, &GpuSite::root_port);
  return place.child(fmt::format("Root port {}{}", gpu.root_port,
                                 sharing > 1 ? fmt::format(", shared by {} GPUs", sharing) : ""));
}

/// Returns a label such as "GPU 2  0000:1f:00.0  H200  slot 3  near NUMA 0, far NUMA 1", without the unknown
/// parts.
std::string gpu_leaf_label(std::size_t position, const GpuSite& gpu) {
  std::string label = fmt::format("GPU {}  {}", position, gpu.pci);
  if (!gpu.model.empty()) label += "  " + gpu.model;
  if (!gpu.slot.empty()) label += "  slot " + gpu.slot;
  if (gpu.near_numa.empty()) return label;
  label += fmt::format("  near NUMA {}", fmt::join(gpu.near_numa, "+"));
  if (!gpu.far_numa.empty()) label += fmt::format(", far NUMA {}", fmt::join(gpu.far_numa, "+"));
  return label;
}

}  // namespace

std::string topology_tree(const Layout& layout) {
  TreeBranch machine{tree_heading(layout)};
  std::vector<NumaNode> by_socket = layout.numa_nodes;
  std::ranges::stable_sort(by_socket, {}, &NumaNode::socket);
  // Add all NUMA nodes first, so that they are in order, and those without a GPU are shown too.
  for (const NumaNode& node : by_socket) numa_branch(machine, node);

  for (std::size_t position = 0; position < layout.gpus.size(); ++position) {
    const GpuSite& gpu = layout.gpus[position];
    TreeBranch* above = &uplink_branch(machine, layout, gpu);
    // Go down from the root port. Every link leads to a switch, except links[0], which is the GPU's own.
    for (std::size_t link = gpu.links.size(); link > 1; --link) {
      above = &above->child("Switch " + gpu.links[link - 1].lower_pci);
    }
    above->child(gpu_leaf_label(position, gpu));
  }
  // A NIC or drive is shown under the root port that it shares with a GPU.
  for (const Neighbour& device : layout.neighbours) {
    const auto gpu = std::ranges::find(layout.gpus, device.root_port, &GpuSite::root_port);
    if (gpu == layout.gpus.end()) continue;
    uplink_branch(machine, layout, *gpu)
        .child("Also on this uplink")
        .child(device.pci + "  " + device.description);
  }

  std::string text = printable(machine.label) + "\n";
  machine.draw_children("", text);
  return text;
}

std::string notes_text(const std::vector<std::string>& notes) {
  return notes.empty()
             ? ""
             : fmt::format("What cannot be seen or used from here:\n  {}\n", fmt::join(notes, "\n  "));
}

}  // namespace linksurvey::output
