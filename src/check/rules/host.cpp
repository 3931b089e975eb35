// The rule on slow copies that a follow-up has traced to the host.

#include <fmt/format.h>

#include "circumstances.hpp"
#include "finding_specs.hpp"
#include "shortfall.hpp"

namespace linksurvey::check {
namespace {

void find_slow_hosts(RuleContext& context) {
  const auto copies = metric_sets().solo_near_copies;
  for (const ExaminedGpu& gpu : context.gpus()) {
    if (!cache_clears_link(gpu)) continue;
    Shortfall worst;
    for (const MetricId id : copies) {
      if (!gpu.explained[id]) worst.keep_worse(against_all(context, gpu, id));
    }
    if (!worst.fails()) continue;
    Finding finding = finding_of_shortfall(FindingCode::host_slow, {gpu.position}, worst);
    finding.seen += fmt::format(
        ", but its link is sound: it downloads {} into a buffer that fits the processor's cache, and {} into "
        "memory",
        rate_words(gpu.metrics->cached[1]), rate_words(gpu.rates[copies[1]]));
    context.report(std::move(finding), slow_memory_covers());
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
           .suspected = "host memory, or other work that competes for it",
           .next_step = "check that socket's DIMMs, memory channels and the BIOS's power settings"}};
}

}  // namespace linksurvey::check
