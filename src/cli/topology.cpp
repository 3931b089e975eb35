#include "linksurvey/hardware/topology.hpp"

#include <fmt/format.h>

#include <memory>
#include <nlohmann/json.hpp>

#include "linksurvey/cli/command.hpp"
#include "linksurvey/output/topology_tree.hpp"
#include "linksurvey/support/error.hpp"

namespace linksurvey::cli {
namespace {

struct TopologyOptions {
  std::vector<std::string> input;  ///< A list, to tell an empty name from none
  bool json = false;
};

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

int show_topology(const TopologyOptions& options) {
  if (options.input.size() > 1) throw InputError("--input takes one file");
  const hardware::Topology topology = options.input.empty()
                                          ? hardware::Topology::of_this_machine()
                                          : hardware::Topology::from_file(options.input.front());
  const Layout layout = topology.layout();
  fmt::print("{}", options.json ? layout_json(layout) : output::topology_tree(layout));
  return 0;
}

Command topology_command() {
  const auto options = std::make_shared<TopologyOptions>();
  return {
      "topology",
      "Show the GPUs, their uplinks, and their near and far memory",
      {{"--input", &options->input, "HWLOC_XML", "An export from 'lstopo --of xml', instead of this machine"},
       {"--json", &options->json, "", "Print JSON instead of a tree"}},
      [options] { return show_topology(*options); }};
}

const Registration topology_registration(topology_command);

}  // namespace
}  // namespace linksurvey::cli
