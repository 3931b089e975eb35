#include "linksurvey/hardware/topology.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "commands.hpp"
#include "linksurvey/output/topology_tree.hpp"

namespace linksurvey::cli {
namespace {

std::string layout_json(const Layout& layout) {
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
                     {"neighbours", neighbours}};
  return machine.dump(2, ' ', true, Json::error_handler_t::replace) + "\n";
}

}  // namespace

int show_topology(const TopologyOptions& options) {
  const hardware::Topology topology =
      options.input ? hardware::Topology::from_file(*options.input) : hardware::Topology::of_this_machine();
  const Layout layout = topology.layout();
  fmt::print("{}", options.json ? layout_json(layout) : output::topology_tree(layout));
  return 0;
}

}  // namespace linksurvey::cli
