#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <string>
#include <vector>

// Pieces of hwloc 2 exports of invented machines. Sets of processors and of NUMA nodes are bit masks.

namespace linksurvey::hardware::machine_xml {

inline std::string sets(unsigned cpus, std::uint64_t nodes) {
  const std::string nodeset = fmt::format("{:#010x},{:#010x}", nodes >> 32U, nodes & 0xffffffffU);
  return fmt::format(R"(cpuset="{0:#x}" complete_cpuset="{0:#x}" nodeset="{1}" complete_nodeset="{1}")", cpus,
                     nodeset);
}

inline std::string numa(int index, unsigned cpus,
                        const std::string& attributes = R"(local_memory="1073741824")") {
  return fmt::format("<object type=\"NUMANode\" os_index=\"{}\" {} {}/>\n", index, sets(cpus, 1ULL << index),
                     attributes);
}

inline std::string holder(const std::string& type, unsigned cpus, std::uint64_t nodes,
                          const std::string& inside) {
  return fmt::format("<object type=\"{}\" {}>\n{}</object>\n", type, sets(cpus, nodes), inside);
}

/// NUMA node `index`, whose one core has the processors 2 index and 2 index + 1.
inline std::string domain(int index, const std::string& inside = "", bool has_memory = true) {
  const unsigned cpus = 3U << (2 * index);
  std::string threads;
  for (const int cpu : {2 * index, 2 * index + 1}) {
    threads += fmt::format("<object type=\"PU\" os_index=\"{}\" {}/>\n", cpu, sets(1U << cpu, 1U << index));
  }
  const std::string node = has_memory ? numa(index, cpus) : numa(index, cpus, "");
  return holder("Group", cpus, 1U << index, node + holder("Core", cpus, 1U << index, threads) + inside);
}

inline unsigned cpus_of(int first_domain, int domains) {
  return ((1U << (2 * domains)) - 1) << (2 * first_domain);
}

inline std::string package(int first_domain, int domains, const std::string& inside) {
  return holder("Package", cpus_of(first_domain, domains), ((1U << domains) - 1) << first_domain, inside);
}

inline std::string machine(int domains, const std::string& inside, std::uint64_t allowed_nodes = ~0ULL,
                           const std::string& distances = "") {
  const unsigned cpus = cpus_of(0, domains);
  return fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<topology version=\"2.0\">\n"
      "<object type=\"Machine\" {} allowed_cpuset=\"{:#x}\" "
      "allowed_nodeset=\"{:#x}\">\n{}</object>\n{}</topology>\n",
      sets(cpus, (1U << domains) - 1), cpus, allowed_nodes, inside, distances);
}

inline std::string device(const std::string& pci, const std::string& type = "0302 [10de:2330]") {
  return fmt::format("<object type=\"PCIDev\" pci_busid=\"{}\" pci_type=\"{} [0000:0000] a1\"/>\n", pci,
                     type);
}

inline std::string port(const std::string& pci, const std::string& inside) {
  return fmt::format(R"(<object type="Bridge" bridge_type="1-1" bridge_pci="{}:[01-ff]" pci_busid="{}" )"
                     "pci_type=\"0604 [8086:2030] [0000:0000] 04\">\n{}</object>\n",
                     pci.substr(0, pci.find(':')), pci, inside);
}

inline std::string host_bridge(const std::string& inside) {
  return "<object type=\"Bridge\" bridge_type=\"0-1\" bridge_pci=\"0000:[00-ff]\">\n" + inside +
         "</object>\n";
}

/// A GPU at 0000:`bus`:00.0, on a root port of its own.
inline std::string gpu_on_bus(int bus) {
  return host_bridge(
      port(fmt::format("0000:{:02x}:01.0", bus - 1), device(fmt::format("0000:{:02x}:00.0", bus))));
}

inline std::string two_sockets(const std::string& on_first = gpu_on_bus(0x10),
                               const std::string& on_machine = "") {
  return machine(2, package(0, 1, domain(0, on_first)) + package(1, 1, domain(1)) + on_machine);
}

}  // namespace linksurvey::hardware::machine_xml
