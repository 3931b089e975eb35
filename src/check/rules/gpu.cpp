// Rules on one GPU's solo figures, which need no peers.

#include <fmt/format.h>

#include <algorithm>

#include "diagnosis.hpp"
#include "finding_specs.hpp"
#include "linksurvey/support/statistics.hpp"
#include "shortfall.hpp"

namespace linksurvey::check {
namespace {

/// The most lopsided healthy platforms move about as much both ways as one way.
constexpr double duplex_collapse_share = 0.7;
/// Three equal stages promise nearly 3. Under 1.5 the link itself leaves too little to tell.
constexpr double least_promised_gain = 1.5;
constexpr double next_to_no_gain = 1.15;
/// Healthy cards reach about 80% of their memory's peak.
constexpr double device_copy_floor_share = 0.5;

/// A stray slow sample is normal: it takes several, in half of the windows.
bool samples_disagree(const results::Steadiness& seen) {
  return seen.with_slow_samples >= 2 && 2 * seen.with_slow_samples >= seen.windows &&
         seen.slow_samples >= 3 && seen.slow_samples >= 0.06 * seen.samples;
}

/// When nearly all samples are slow, the few fast ones show only as strays.
bool has_strays_throughout(const results::Steadiness& seen) {
  const int unsteady = seen.with_strays + seen.mostly_slow;
  return unsteady >= 2 && 3 * unsteady >= seen.windows;
}

double far_over_near(const ExaminedGpu& gpu) {
  std::vector<double> ratios;
  for (const MetricId id : metric_sets().locality) {
    if (const double ratio = gpu.rates[far_counterpart(id)] / gpu.rates[id]; ratio > 0)
      ratios.push_back(ratio);
  }
  return ratios.size() < 2 ? unknown_quantity : median(std::move(ratios));
}

std::string unsteadiness_words(const results::Steadiness& seen, const Shortfall& copy) {
  std::string words =
      samples_disagree(seen)
          ? fmt::format(
                "{} of {} solo samples were slow, in {} of {} windows, and those of {} spread over {:.0f}%",
                seen.slow_samples, seen.samples, seen.with_slow_samples, seen.windows,
                metric_name(all_metrics()[seen.widest_metric]), 100 * seen.widest_spread)
          : fmt::format("the samples disagreed in {} of {} solo windows",
                        seen.with_strays + seen.with_slow_samples, seen.windows);
  if (copy.is_short()) words += "; " + copy.words();
  return words;
}

/// A link that keeps retraining counts its recoveries. A healthy one has the odd one, as it changes speed.
void suspect_by_counters(const ExaminedGpu& gpu, Finding& finding) {
  constexpr int stray_recoveries = 2;
  const GpuRecord& record = *gpu.record;
  const std::int64_t recoveries = record.health.recoveries;
  if (recoveries >= 0 && recoveries <= stray_recoveries && record.replays_after == record.replays_before) {
    finding.seen += "; its link had no replays, and did not keep retraining";
    finding.suspected = "other traffic on the host";
    return;
  }
  finding.hop = gpu.own_hop();
  if (recoveries <= stray_recoveries) return;
  finding.seen += fmt::format("; its link retrained {} times", recoveries);
  finding.suspected = "a link that keeps retraining";
}

void find_wrong_locality(RuleContext& context) {
  for (const ExaminedGpu& gpu : context.gpus()) {
    const double ratio = far_over_near(gpu);
    // Medians that jump, or starved near memory, also let far win.
    if (!(ratio >= far_beats_near) || diagnose(context, gpu).limit == Limit::memory ||
        samples_disagree(gpu.metrics->steadiness) || has_strays_throughout(gpu.metrics->steadiness) ||
        has_slow_memory(context, gpu.record->socket))
      continue;
    const MetricId copy = metric_sets().solo_near_copies[0];
    const double far = gpu.rates[far_counterpart(copy)];
    context.report(
        {.code = FindingCode::locality_wrong,
         .gpus = {gpu.position},
         .seen = fmt::format("far (NUMA {}) is {:.0f}% faster than near (NUMA {}): copy h2d is {} against {}",
                             gpu.record->far_numa, 100 * (ratio - 1), gpu.record->near_numa, rate_words(far),
                             rate_words(gpu.rates[copy])),
         .figure = all_metrics()[copy],
         .measured = gpu.rates[copy],
         .expected = far,
         .reference = Reference::physics,
         .confirmed = true});
  }
}

void find_unstable_gpus(RuleContext& context) {
  const auto is_disturbed = [&](GpuPosition gpu) { return context.gpus()[gpu].has(FindingCode::disturbed); };
  for (const ExaminedGpu& gpu : context.gpus()) {
    const results::Steadiness& seen = gpu.metrics->steadiness;
    if (std::ranges::any_of(context.group_of(gpu), is_disturbed) || gpu.has(FindingCode::host_slow) ||
        (!samples_disagree(seen) && !has_strays_throughout(seen)))
      continue;
    const bool medians_hold = seen.mostly_slow + seen.with_strays == 0;
    const Shortfall copy = medians_hold ? Shortfall{} : worst_solo_copy(context, gpu);
    if (!samples_disagree(seen) && !copy.is_short()) continue;

    const double share_lost = std::min(1.0, seen.widest_spread) * seen.slow_samples / seen.samples;
    const bool gross = 2 * seen.widely_spread > seen.windows &&
                       (seen.slow_samples >= 0.2 * seen.samples || share_lost >= context.tolerance.fail);
    Finding finding = copy.is_short() ? finding_of_shortfall(FindingCode::unstable, {gpu.position}, copy)
                                      : Finding{.code = FindingCode::unstable,
                                                .gpus = {gpu.position},
                                                .figure = all_metrics()[seen.widest_metric]};
    finding.severity = gross || copy.fails() ? Severity::fail : Severity::warn;
    finding.seen = unsteadiness_words(seen, copy);
    finding.confirmed = gross;
    if (seen.slow_over_link > 0 || copy.is_short()) {
      suspect_by_counters(gpu, finding);
    } else {
      finding.suspected = "the GPU's clocks, held down by power or heat";
    }
    MetricSet unreliable;
    for (MetricId id = 0; id < metric_count; ++id)
      unreliable[id] = !medians_hold || gpu.metrics->readings[id].slow_median;
    context.report(std::move(finding), {{Effect::explains, Reach::its_gpus, unreliable}});
  }
}

void find_slow_links(RuleContext& context) {
  for (const ExaminedGpu& gpu : context.gpus()) {
    const Shortfall copy = worst_solo_copy(context, gpu);
    if (!copy.is_short() || copy.reference != Reference::physics) continue;
    Finding finding = finding_of_shortfall(FindingCode::slow_link, {gpu.position}, copy);
    if (gpu.path.trained.known()) finding.seen += ", which reads as " + link_name(gpu.path.trained);
    finding.hop = gpu.own_hop();
    context.report(std::move(finding));
  }
}

void find_duplex_collapse(RuleContext& context) {
  const MetricId duplex = metric_sets().solo_near_duplex;
  const auto [h2d, d2h] = metric_sets().solo_near_copies;
  for (const ExaminedGpu& gpu : context.gpus()) {
    const double alone = std::min(gpu.rates[h2d], gpu.rates[d2h]);
    // Held against the link where it can be, so that a slower copy does not excuse it.
    const Shortfall total =
        gpu.explained[duplex] || std::isnan(gpu.physical_floor())
            ? against_floor(gpu, duplex, duplex_collapse_share * alone, "that its copies promise")
            : against_physics(context, gpu, duplex);
    if (!total.is_short() || (gpu.explained[duplex] && gpu.has(FindingCode::unstable))) continue;
    Finding finding = finding_of_shortfall(FindingCode::duplex_collapse, {gpu.position}, total);
    if (alone > 0)
      finding.seen = fmt::format("both directions at once move {} in total, and one alone moves {}",
                                 rate_words(total.measured), rate_words(alone));
    finding.hop = gpu.own_hop();
    context.report(std::move(finding));
  }
}

void find_no_overlap(RuleContext& context) {
  const auto pipeline = [](Variant variant) {
    return metric_id({.test = TestKind::pipeline, .variant = variant});
  };
  for (const ExaminedGpu& gpu : context.gpus()) {
    const double serial = std::fmax(gpu.rates[pipeline(Variant::serial)],
                                    gpu.has(FindingCode::locality_wrong) ? 0 : gpu.metrics->stages_in_turn);
    const MetricId best = pipeline(
        gpu.rates[pipeline(Variant::staged)] > gpu.rates[pipeline(Variant::streams)] ? Variant::staged
                                                                                     : Variant::streams);
    const double promised = gpu.metrics->promised_gain;
    const Shortfall overlapped = against_floor(gpu, best, next_to_no_gain * serial, "that any overlap gives");
    if (!(promised >= least_promised_gain) || !overlapped.is_short() ||
        (gpu.explained[best] && gpu.has(FindingCode::unstable)))
      continue;
    const bool display = gpu.record->displays > 0;
    context.report(
        {.code = FindingCode::no_overlap,
         .gpus = {gpu.position},
         .seen = fmt::format(
             "streams run {:.2f} times as fast as the serial pipeline, where its bound promises {:.2f}{}",
             gpu.rates[best] / serial, promised, display ? "; a display is attached" : ""),
         .suspected = display ? "the attached display, a known cause"
                              : "the driver, a profiler or debugger, or another card behind the same switch",
         .next_step = display ? "move the display to another GPU, and run again"
                              : "compare driver settings and the switch's other cards with a good node",
         .figure = all_metrics()[best],
         .measured = gpu.rates[best],
         .expected = serial * promised,
         .reference = Reference::physics,
         .shortfalls = {overlapped},
         .confirmed = true});
  }
}

void find_slow_device_copies(RuleContext& context) {
  const auto device_copy = [](Variant variant) {
    return metric_id({.test = TestKind::device_copy, .variant = variant});
  };
  for (const ExaminedGpu& gpu : context.gpus()) {
    // A copy reads and writes each byte. With no peak known, it must at least beat the host link.
    const double peak = gpu.record->memory_peak_bytes_per_second;
    const double floor = peak > 0 ? device_copy_floor_share * peak / 2 : gpu.metrics->fastest;
    // Some models copy slowly by cudaMemcpy alone.
    const MetricId best = device_copy(
        gpu.rates[device_copy(Variant::memcpy)] > gpu.rates[device_copy(Variant::kernel)] ? Variant::memcpy
                                                                                          : Variant::kernel);
    const Shortfall copy =
        against_floor(gpu, best, floor, peak > 0 ? "floor of its memory" : "of its host link");
    const ClassCriteria* criteria = context.references.criteria;
    if (!copy.is_short() || (criteria != nullptr && criteria->speaks_of(best)) ||
        (gpu.explained[best] && context.findings()[gpu.owners[best]].severity == Severity::fail))
      continue;
    Finding finding = finding_of_shortfall(FindingCode::device_copy_slow, {gpu.position}, copy);
    finding.confirmed = true;
    if (!gpu.record->throttle_reasons.empty())
      finding.seen += "; its clocks were held down by " + gpu.record->throttle_reasons;
    context.report(std::move(finding));
  }
}

}  // namespace

std::vector<FindingSpec> gpu_findings() {
  const MetricSets& sets = metric_sets();
  return {
      {.code = FindingCode::locality_wrong,
       .title = "Near and far swapped",
       .rule = find_wrong_locality,
       .evidence = Evidence::locality,
       // Later rules judge what is really near as near. Its traffic went to the other socket, and took from
       // the GPUs there.
       .covers = {{Effect::swaps_near_and_far, Reach::its_gpus, sets.solo_link & sets.with_far_form},
                  {Effect::spoils, Reach::all_gpus, sets.node_scope},
                  {Effect::spoils, Reach::their_uplinks, sets.together}},
       .retest = Retest::near_and_far,
       .may_be_noise = true,
       .screens_peers = true,
       .suspected = "the firmware's ACPI tables name the wrong socket, so jobs are bound to the wrong memory",
       .next_step = "compare the GPU's numa_node in sysfs with the slot's wiring, and update the BIOS"},
      {.code = FindingCode::unstable,
       .title = "Unstable results",
       .rule = find_unstable_gpus,
       .evidence = Evidence::samples,
       .covers = {{Effect::explains, Reach::their_uplinks, sets.together}},
       .may_be_noise = true,
       .screens_peers = true,
       .suspected = "a link that keeps retraining, throttling, or other traffic on the host",
       .next_step = "run this node again when it is idle, with --soak 600"},
      {.code = FindingCode::slow_link,
       .title = "Copies too slow for the link",
       .rule = find_slow_links,
       .evidence = Evidence::link_rate,
       .covers = {{Effect::explains, Reach::its_gpus, sets.solo_link},
                  {Effect::implies, Reach::their_uplinks, sets.together}},
       .may_be_noise = true,
       .screens_peers = true,
       .diagnosed = true,
       .suspected = "the card, its riser, or IOMMU, ACS or payload-size settings",
       .next_step = "move the card to another slot and run again, to see whether the fault follows it"},
      {.code = FindingCode::duplex_collapse,
       .title = "Slow both ways at once",
       .rule = find_duplex_collapse,
       .evidence = Evidence::duplex,
       .covers = {{Effect::explains, Reach::its_gpus, sets.both_ways & sets.solo_link},
                  {Effect::implies, Reach::their_uplinks, sets.both_ways & sets.together}},
       .may_be_noise = true,
       .screens_peers = true,
       .suspected = "flow-control or ordering settings of the switch or root port, or their firmware",
       .next_step = "confirm with nvbandwidth's bidirectional tests, then compare BIOS and switch firmware "
                    "with a good node"},
      {.code = FindingCode::no_overlap,
       .title = "Copies do not overlap",
       .rule = find_no_overlap,
       .evidence = Evidence::overlap,
       .covers = {{Effect::explains, Reach::its_gpus, sets.overlapped & sets.solo_link},
                  {Effect::implies, Reach::their_uplinks, sets.overlapped & sets.together}},
       .may_be_noise = true,
       .screens_peers = true},
      {.code = FindingCode::device_copy_slow,
       .title = "GPU memory slow",
       .rule = find_slow_device_copies,
       .covers = {{Effect::explains, Reach::its_gpus, sets.device}},
       .may_be_noise = true,
       .screens_peers = true,
       .suspected = "clocks held low by power or heat, or failing GPU memory",
       .next_step =
           "read nvidia-smi -q -d CLOCK,PERFORMANCE,ECC, and check the card's power cables and cooling"},
  };
}

}  // namespace linksurvey::check
