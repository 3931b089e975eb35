// The rule on slow copies that experiments trace to the host.

#include "diagnosis.hpp"
#include "finding_specs.hpp"
#include "shortfall.hpp"

namespace linksurvey::check {
namespace {

void find_slow_hosts(RuleContext& context) {
  for (const ExaminedGpu& gpu : context.gpus()) {
    Shortfall worst;
    for (const MetricId id : metric_sets().solo_near_copies) {
      if (!gpu.explained[id]) worst.keep_worse(against_all(context, gpu, id));
    }
    if (worst.fails() && diagnose(context, gpu).limit == Limit::memory)
      context.report(finding_of_shortfall(FindingCode::host_slow, {gpu.position}, worst),
                     slow_memory_covers());
  }
}

}  // namespace

std::vector<FindingSpec> host_findings() {
  return {{.code = FindingCode::host_slow,
           .title = "Host too slow",
           .rule = find_slow_hosts,
           .covers = {{Effect::explains, Reach::its_gpus, metric_sets().host_link},
                      {Effect::implies, Reach::their_uplinks, metric_sets().together}},
           .may_be_noise = true,
           .screens_peers = true,
           .diagnosed = true,
           .suspected = "host memory, or other work that competes for it",
           .next_step = "check that socket's DIMMs, memory channels and the BIOS's power settings"}};
}

}  // namespace linksurvey::check
