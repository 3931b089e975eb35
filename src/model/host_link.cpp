#include "linksurvey/model/host_link.hpp"

#include <algorithm>

namespace linksurvey::inline model {

bool copies_over_pcie(const GpuRecord& gpu) {
  return gpu.host_link != HostLink::c2c && gpu.host_link != HostLink::nvlink;
}

PcieLink bottleneck_link(const NodeResult& node, GpuPosition gpu) {
  const GpuRecord& record = node.gpus.at(gpu);
  if (!copies_over_pcie(record)) return {};

  double fastest = 0;
  for (const Measurement& row : node.measurements) {
    if (row.gpu == gpu && row.test == TestKind::copy && row.status == Status::ok) {
      fastest = std::max(fastest, row.bytes_per_second);
    }
  }
  // Ignore any link that is slower than a copy which crossed it. Such a link was reported wrongly.
  PcieLink slowest;
  const auto consider = [&](PcieLink link) {
    const double rate = link_bytes_per_second(link);
    if (rate > fastest && (!slowest.known() || rate < link_bytes_per_second(slowest))) slowest = link;
  };
  consider(record.supported);
  for (const Hop& hop : node.hops) {
    if (hop.gpu != gpu) continue;
    consider(hop.loaded.known() ? hop.loaded : weaker_link(hop.lower_supported, hop.upper_supported));
  }
  return slowest;
}

}  // namespace linksurvey::inline model
