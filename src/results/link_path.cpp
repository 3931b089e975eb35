#include "linksurvey/results/link_path.hpp"
#include "linksurvey/model/host_link.hpp"

namespace linksurvey::results {

bool could_carry(PcieLink link, double bytes_per_second) {
  return measuring_margin * link_bytes_per_second(link) > bytes_per_second;
}

bool carries_less(PcieLink first, PcieLink second) {
  // Rates within 1% count as equal. An unknown `second` has a rate of 0, so nothing is slower than it.
  constexpr double equal_share = 0.99;
  return first.known() && link_bytes_per_second(first) < equal_share * link_bytes_per_second(second);
}

LinkPath link_path(const RunMetrics& run, GpuPosition gpu) {
  LinkPath path;
  const GpuRecord& record = run.facts.gpus[gpu];
  if (!copies_over_pcie(record)) return path;
  const GpuMetrics& metrics = run.gpus[gpu];
  const auto keep_if_slowest_supported = [&](PcieLink link) {
    if (!could_carry(link, metrics.fastest)) return;  // The link is unknown, or was reported wrongly.
    if (!path.supported.known() || carries_less(link, path.supported)) path.supported = link;
  };
  keep_if_slowest_supported(record.supported);
  for (const Hop& hop : run.facts.hops) {
    if (hop.gpu != gpu) continue;
    keep_if_slowest_supported(weaker_link(hop.lower_supported, hop.upper_supported));
    // Skip the hop if its state under load is unknown, or too slow for a rate that the GPU reached. The GPU's
    // own link may have slowed down during the run, for example when it got hot. So for that link, only the
    // rates in its lowest state count, if there are any.
    const bool is_own_link = hop.depth == 0;
    const bool has_rate_in_lowest_state = is_own_link && metrics.fastest_on_lowest_link > 0;
    const double rate = has_rate_in_lowest_state ? metrics.fastest_on_lowest_link : metrics.fastest;
    if (!could_carry(hop.loaded, rate)) continue;
    path.hops.push_back(&hop);
    if (path.slowest == nullptr || carries_less(hop.loaded, path.trained)) {
      path.slowest = &hop;
      path.trained = hop.loaded;
    }
  }
  return path;
}

}  // namespace linksurvey::results
