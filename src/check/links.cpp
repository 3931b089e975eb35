#include "links.hpp"

#include <algorithm>

namespace linksurvey::check {
namespace {

constexpr int widest_real_port = 16;

}  // namespace

Check link_check(const results::RunMetrics& run, Part part, Quantity quantity, PcieLink link, PcieLink wanted,
                 Source source) {
  const double wanted_rate = link_bytes_per_second(wanted);
  Check check{.part = std::move(part),
              .quantity = quantity,
              .value = link_bytes_per_second(link),
              .fail = {.value = wanted_rate, .reference = wanted_rate, .source = source},
              .value_text = link_name(link),
              .limit_text = link_name(wanted),
              .wanted_link = wanted,
              .run = &run};
  if (check.is_low()) check.status = Status::fail;
  // A GPU that copied faster than this link can carry had a faster link earlier in the run.
  const bool dropped_during_run = run.gpus[check.part.gpus.front()].fastest > check.value;
  // The run's soak, if any, may have caused the drop. So only a run with as hard a soak can clear the check.
  if (dropped_during_run) check.soak = soak_of(run);
  return check;
}

PcieLink declared_link(const Context& context, GpuPosition gpu) {
  if (context.criteria == nullptr) return {};
  return context.criteria->link.at(gpu).value_or(PcieLink{});
}

bool is_invented_port(PcieLink supported, PcieLink running) {
  if (supported.width > widest_real_port) return true;
  const bool claims_less_than_it_runs =
      supported.generation < running.generation || supported.width < running.width;
  return supported.known() && claims_less_than_it_runs;
}

bool has_real_ends(const Hop& hop) {
  return hop.upper_supported != PcieLink{} && !is_invented_port(hop.upper_supported, hop.loaded);
}

PcieLink supported_by_both_ends(const Hop& hop) {
  if (!has_real_ends(hop)) return hop.loaded;
  const int generation = std::min(hop.lower_supported.generation, hop.upper_supported.generation);
  const int width = std::min(hop.lower_supported.width, hop.upper_supported.width);
  return {generation > 0 ? generation : hop.loaded.generation, width > 0 ? width : hop.loaded.width};
}

bool may_be_capped_by_design(const Hop& hop) {
  const PcieLink ends = supported_by_both_ends(hop);
  const bool lacks_only_speed = hop.loaded.generation < ends.generation && hop.loaded.width >= ends.width;
  return lacks_only_speed && !hop.generations_exact;
}

bool is_in_guest(const NodeResult& node, const GpuRecord& gpu) {
  if (gpu.is_in_guest()) return true;
  // A GPU's first hop is its own link. A guest sees no port above it, or an invented one with 32 lanes.
  const auto own_hop = std::ranges::find(node.hops, gpu.gpu, &Hop::gpu);
  if (own_hop == node.hops.end()) return false;
  return own_hop->upper_pci.empty() || own_hop->upper_supported.width > widest_real_port;
}

Part part_of(const NodeResult& node, const Hop& hop) {
  if (hop.depth == 0) return {Part::hop, {hop.gpu}, hop.depth};
  // Collect the GPUs below this hop. The run lists the hop once for each of them, with the same address.
  Part part{Part::hop, {}, hop.depth};
  for (const Hop& other : node.hops) {
    const bool is_same_uplink = other.depth != 0 && other.lower_pci == hop.lower_pci;
    if (!is_same_uplink || part.has(other.gpu)) continue;
    if (part.gpus.empty()) part.number = other.depth;  // The depth above the first of its GPUs
    part.gpus.push_back(other.gpu);
  }
  return part;
}

}  // namespace linksurvey::check
