#include "rate_causes.hpp"

#include <set>

#include "causes.hpp"

namespace linksurvey::diagnose {

using check::Check;
using check::Part;
using check::Source;

bool may_be_fault_of_this_node(const Check& check) {
  // A rate can also fail against the past, as in a soak. That is the node's own fault.
  const bool only_warns_against_past = !check.is_low() && check.ordinary_limit().source == Source::past;
  return !only_warns_against_past;
}

FindingCode outlier_or_below_criteria(const Check& lead) {
  return lead.ordinary_limit().source == Source::criteria ? FindingCode::below_criteria
                                                          : FindingCode::outlier;
}

const Check* gpu_rate_check(const Troubles& troubles, GpuPosition gpu, const MetricKey& key) {
  const std::optional<MetricId> id = find_metric(key);
  return id ? troubles.row({Part::gpu, {gpu}}, *id) : nullptr;
}

Rows unexplained_near_copies(const Troubles& troubles, GpuPosition gpu) {
  return troubles.find([&](const Check& check) {
    return is_near_copy(check) && check.part.has(gpu) && may_be_fault_of_this_node(check);
  });
}

Finding& report_worst(Troubles& troubles, FindingCode code, Rows rows, GpuList gpus) {
  put_worst_first(rows);
  return troubles.report(code, rows, std::move(gpus));
}

void take_totals_of(Troubles& troubles, const GpuList& gpus) {
  troubles.add_to_last(
      troubles.take([&](const Check& check) { return is_total(check) && is_about_any_of(check, gpus); }));
}

// The order matters, because each cause takes the checks that it explains, and later causes do not see them.
void find_slow_parts(Troubles& troubles) {
  const NodeResult& node = troubles.hardware().facts;
  // 1. Rates that are low only beside a NIC, a drive or a command.
  for (const Variant load : spec_of(TestKind::beside).variants()) find_slow_beside_load(troubles, load);
  // 2. Each socket's memory, which all copies of its GPUs depend on.
  std::set<int> sockets;
  for (const NumaNode& numa : node.numa_nodes) sockets.insert(numa.socket);
  for (const int socket : sockets) find_slow_memory(troubles, socket);
  // 3. Faults of one GPU that have a symptom of their own, so that no shared link is blamed for them.
  for (const GpuRecord& gpu : node.gpus) find_unsteady_gpu(troubles, gpu);
  for (const GpuRecord& gpu : node.gpus) find_swapped_locality(troubles, gpu);
  // 4. The shared links. Each is blamed only if no normal rate over it rules it out.
  find_slow_uplinks(troubles);
  find_slow_socket_link(troubles);
  // 5. Each GPU's own parts, and then the totals that nothing above explains.
  for (const GpuRecord& gpu : node.gpus) {
    find_no_overlap(troubles, gpu);
    find_gpu_slow_over_link(troubles, gpu);
    find_slow_gpu_memory(troubles, gpu);
  }
  find_remaining_low_rates(troubles);

  // The only rates still open are warnings that the whole class used to be faster. No part of this node is
  // to blame for those.
  const Rows rest = troubles.take([](const Check& check) { return check::is_measured(check.quantity); });
  if (rest.empty()) return;
  Finding& finding = report_worst(troubles, FindingCode::class_slow, rest, /*gpus=*/{});
  finding.class_wide = true;
}

}  // namespace linksurvey::diagnose
