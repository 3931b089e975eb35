#include "chassis.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "linksurvey/hardware/topology.hpp"
#include "linksurvey/support/error.hpp"

namespace linksurvey::sim {
namespace {

/// Returns the domains, which are the sets of NUMA nodes that a GPU can be near. With several sockets, the
/// NUMA nodes of each socket form a domain. With one socket, each NUMA node is a domain by itself.
std::vector<std::vector<NumaId>> near_domains(const Layout& layout) {
  const bool one_socket = std::ranges::all_of(
      layout.numa_nodes, [&](const NumaNode& node) { return node.socket == layout.numa_nodes[0].socket; });
  std::map<int, std::vector<NumaId>> by_domain;
  for (const NumaNode& node : layout.numa_nodes) {
    by_domain[one_socket ? node.os_index : node.socket].push_back(node.os_index);
  }
  std::vector<std::vector<NumaId>> domains;
  domains.reserve(by_domain.size());
  for (auto& [domain, nodes] : by_domain) domains.push_back(std::move(nodes));
  return domains;
}

/// Fills in each GPU's real socket, near memory and uplink. If the topology does not say which memory is
/// near, the GPUs are spread evenly over the domains, in order of position.
void wire_gpus(Chassis& chassis) {
  const std::vector<GpuSite>& sites = chassis.layout.gpus;
  const std::vector<std::vector<NumaId>> domains = near_domains(chassis.layout);
  for (const GpuSite& site : sites) {
    const std::size_t position = chassis.wirings.size();
    GpuWiring wiring;
    // With 8 GPUs and 2 domains, GPUs 0-3 fall in the first and GPUs 4-7 in the second.
    const std::size_t domain_by_position = position * domains.size() / sites.size();
    wiring.near_numa = site.near_numa.empty() ? domains[domain_by_position] : site.near_numa;
    wiring.socket = chassis.socket_of(wiring.near_numa.front());
    // An uplink is numbered by the position of the first GPU under its root port. A GPU whose root port is
    // unknown gets an uplink of its own.
    const auto first_sharer = std::ranges::find(sites, site.root_port, &GpuSite::root_port);
    wiring.uplink = static_cast<int>(site.root_port.empty() ? position : first_sharer - sites.begin());
    chassis.wirings.push_back(std::move(wiring));
  }
}

}  // namespace

int Chassis::socket_of(NumaId numa) const {
  const auto node = std::ranges::find(layout.numa_nodes, numa, &NumaNode::os_index);
  return node == layout.numa_nodes.end() ? 0 : std::max(node->socket, 0);
}

int Chassis::sockets() const {
  int count = std::max(layout.sockets, 1);
  for (const NumaNode& node : layout.numa_nodes) count = std::max(count, node.socket + 1);
  return count;
}

Chassis chassis_of_shape(const Shape& shape) {
  Chassis chassis;
  chassis.hwloc_xml = shape_xml(shape);
  chassis.layout = hardware::Topology::from_xml(chassis.hwloc_xml).layout();
  chassis.layout.system = fmt::format("Simulated {}-socket {}-GPU node, {} to an uplink", shape.sockets,
                                      shape.gpus, shape.gpus_per_uplink);
  if (shape.numa_per_socket > 1) chassis.layout.system += fmt::format(", NPS{}", shape.numa_per_socket);
  wire_gpus(chassis);
  return chassis;
}

Chassis chassis_of_topology_file(const std::filesystem::path& path) {
  const hardware::Topology topology = hardware::Topology::from_file(path);
  Chassis chassis{topology.layout(), topology.xml()};
  Layout& layout = chassis.layout;
  if (layout.gpus.empty()) throw InputError(fmt::format("{} has no NVIDIA GPU", path.string()));
  if (layout.gpus.size() > max_simulated_gpus) {
    throw InputError(fmt::format("{} is over the limit of {} GPUs", path.string(), max_simulated_gpus));
  }
  if (layout.numa_nodes.empty()) {
    throw InputError(fmt::format("{} has no NUMA node with processors", path.string()));
  }
  if (layout.system.empty()) {
    layout.system = fmt::format("Simulated {}-socket {}-GPU node", chassis.sockets(), layout.gpus.size());
  }
  wire_gpus(chassis);
  return chassis;
}

}  // namespace linksurvey::sim
