#include "linksurvey/model/host_link.hpp"

#include <algorithm>

namespace linksurvey::inline model {

bool copies_over_pcie(const GpuRecord& gpu) {
  return gpu.host_link != HostLink::c2c && gpu.host_link != HostLink::nvlink;
}

PcieLink bottleneck_link(const NodeResult& node, GpuPosition gpu) {
  const GpuRecord& record = node.gpus.at(gpu);
  if (!copies_over_pcie(record)) return {};  // The link is unknown.

  double fastest_copy = 0;
  for (const Measurement& row : node.measurements) {
    if (row.gpu == gpu && row.test == TestKind::copy && row.status == Status::ok) {
      fastest_copy = std::max(fastest_copy, row.bytes_per_second);
    }
  }
  PcieLink slowest;
  const auto consider = [&](PcieLink link) {
    const double rate = link_bytes_per_second(link);
    // This leaves out a link that is too slow for the fastest copy, and an unknown link, whose rate is 0.
    const bool is_plausible = rate > fastest_copy;
    const bool is_slowest_so_far = !slowest.known() || rate < link_bytes_per_second(slowest);
    if (is_plausible && is_slowest_so_far) slowest = link;
  };
  consider(record.supported);
  for (const Hop& hop : node.hops) {
    if (hop.gpu != gpu) continue;
    consider(hop.loaded.known() ? hop.loaded : weaker_link(hop.lower_supported, hop.upper_supported));
  }
  return slowest;
}

}  // namespace linksurvey::inline model
