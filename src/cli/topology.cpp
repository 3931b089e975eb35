#include "linksurvey/hardware/topology.hpp"

#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "commands.hpp"
#include "linksurvey/backend/sim/cluster.hpp"
#include "linksurvey/hardware/evidence.hpp"
#include "linksurvey/measure/blind_spots.hpp"
#include "linksurvey/output/topology_tree.hpp"

namespace linksurvey::cli {
namespace {

/// Returns a note for each thing that a survey could not see or use. `is_this_machine` is false if the
/// topology was read from an hwloc XML file (--input). The states and error counters of PCIe links come from
/// sysfs and not from such a file, so they are then not checked.
measure::Notes notes_on(const hardware::Topology& topology, const Layout& layout, bool is_this_machine) {
  measure::Notes notes = measure::blind_spots(layout);
  if (const std::vector<NumaId> unused = topology.memory_only_nodes(); !unused.empty()) {
    notes.push_back(fmt::format("NUMA node{} {}: no processors, so never used as near or far",
                                unused.size() == 1 ? "" : "s", fmt::join(unused, ", ")));
  }
  std::vector<Hop> hops;  // This stays empty for a topology from a file
  if (is_this_machine) {
    for (GpuPosition gpu{}; gpu < std::ssize(layout.gpus); ++gpu) {
      for (Hop& hop : hardware::read_hops(layout.gpus[gpu].pci)) {
        hop.gpu = gpu;
        hops.push_back(std::move(hop));
      }
    }
  }
  std::ranges::move(measure::blind_spots(hops), std::back_inserter(notes));
  return notes;
}

/// Returns what `topology --json` prints: the machine's GPUs, NUMA nodes and neighbours, and the notes.
std::string layout_json(const Layout& layout, const measure::Notes& notes) {
  using Json = nlohmann::ordered_json;
  const auto or_null = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  Json gpus = Json::array();
  for (const GpuSite& gpu : layout.gpus) {
    Json links = Json::array();
    for (const LinkEnds& link : gpu.links) {
      links.push_back({{"lower", link.lower_pci}, {"upper", or_null(link.upper_pci)}});
    }
    gpus.push_back({{"pci", gpu.pci},
                    {"near_numa", gpu.near_numa},
                    {"far_numa", gpu.far_numa},
                    {"root_port", or_null(gpu.root_port)},
                    {"model", or_null(gpu.model)},
                    {"slot", or_null(gpu.slot)},
                    {"links", links}});
  }
  Json nodes = Json::array();
  for (const NumaNode& node : layout.numa_nodes) {
    nodes.push_back({{"os_index", node.os_index},
                     {"socket", node.socket},
                     {"cores", node.cores},
                     {"allowed_cores", node.allowed_cores},
                     {"memory_bytes", node.memory_bytes},
                     {"memory_allowed", node.memory_allowed}});
  }
  Json neighbours = Json::array();
  for (const Neighbour& device : layout.neighbours) {
    neighbours.push_back(
        {{"pci", device.pci}, {"root_port", device.root_port}, {"description", device.description}});
  }
  const Json machine{{"system", or_null(layout.system)},
                     {"cpu_model", or_null(layout.cpu_model)},
                     {"sockets", layout.sockets},
                     {"gpus", gpus},
                     {"numa_nodes", nodes},
                     {"neighbours", neighbours},
                     {"notes", notes}};
  return machine.dump(/*indent=*/2, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + "\n";
}

void print_layout(const Layout& layout, const measure::Notes& notes, bool as_json) {
  fmt::print(
      "{}", as_json ? layout_json(layout, notes) : output::topology_tree(layout) + output::notes_text(notes));
}

}  // namespace

int show_topology(const TopologyOptions& options) {
  if (!options.scenario.empty()) {
    const sim::SimulatedCluster cluster(options.scenario);
    Layout layout = cluster.machine(cluster.nodes().front().name, sim::SimMode::live)->inventory().layout;
    layout.system = "SIMULATED " + layout.system;
    print_layout(layout, measure::blind_spots(layout), options.json);
    return 0;
  }
  const hardware::Topology topology =
      options.input ? hardware::Topology::from_file(*options.input) : hardware::Topology::of_this_machine();
  const Layout layout = topology.layout();
  const bool is_this_machine = !options.input.has_value();
  print_layout(layout, notes_on(topology, layout, is_this_machine), options.json);
  return 0;
}

}  // namespace linksurvey::cli
