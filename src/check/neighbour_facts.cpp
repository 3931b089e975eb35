// Facts on the links of the NICs and drives that share an uplink with a GPU.

#include <set>
#include <utility>

#include "links.hpp"

namespace linksurvey::check {
namespace {

/// Whether the device is a NIC or a drive, its link and both ends of it are known, and its port is real.
bool can_judge_link(const Neighbour& device) {
  if (device.kind() == Variant::none) return false;
  if (!device.link.known() || !device.supported.known() || !device.port_supported.known()) return false;
  return !is_invented_port(device.port_supported, device.link);
}

/// "0000:1b:00" for "0000:1b:00.1". The functions of one card, such as a NIC's two ports, share one link.
std::string card_of(const Neighbour& device) { return device.pci.substr(0, device.pci.rfind('.')); }

/// Returns the GPUs that are under the same root port as the device.
GpuList gpus_beside(const NodeResult& node, const Neighbour& device) {
  GpuList gpus;
  for (const GpuRecord& gpu : node.gpus) {
    if (gpu.root_port == device.root_port) gpus.push_back(gpu.gpu);
  }
  return gpus;
}

}  // namespace

void add_neighbour_facts(const results::RunMetrics& run, std::vector<Check>& facts) {
  std::set<std::string> judged_cards;
  for (int index = 0; index < std::ssize(run.facts.neighbours); ++index) {
    const Neighbour& device = run.facts.neighbours[index];
    if (!can_judge_link(device) || judged_cards.contains(card_of(device))) continue;
    judged_cards.insert(card_of(device));
    const Part part{Part::neighbour, gpus_beside(run.facts, device), index};
    if (part.gpus.empty()) continue;

    const PcieLink both_ends = weaker_link(device.supported, device.port_supported);
    Check check = link_check(run, part, Quantity::neighbour_link, device.link, both_ends, Source::floor);
    // A slow NIC or drive does not slow the GPUs' copies, so it only warns. It needs no soak to clear.
    check.warn = check.fail;
    check.fail = {};
    if (check.status == Status::fail) check.status = Status::warn;
    check.soak = {};
    facts.push_back(std::move(check));
  }
}

}  // namespace linksurvey::check
