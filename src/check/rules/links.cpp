// Rules on what the links themselves report.

#include <fmt/format.h>

#include <algorithm>

#include "finding_specs.hpp"

namespace linksurvey::check {
namespace {

std::string hop_words(const Hop& hop) {
  if (hop.depth > 0)
    return fmt::format("the uplink from {} to {}", hop.lower_pci,
                       hop.upper_pci.empty() ? "the host" : hop.upper_pci);
  return hop.upper_pci.empty() ? "its link" : "its link to " + hop.upper_pci;
}

/// Gathers one finding for each hop, however many GPUs are under it.
class HopFindings {
 public:
  void add(const ExaminedGpu& gpu, Finding finding) {
    auto same = std::ranges::find(findings_, finding.hop->lower_pci,
                                  [](const Finding& other) { return other.hop->lower_pci; });
    if (same == findings_.end()) same = findings_.insert(same, std::move(finding));
    if (std::ranges::count(same->gpus, gpu.position) == 0) same->gpus.push_back(gpu.position);
  }
  void report(RuleContext& context) {
    for (Finding& finding : findings_) context.report(std::move(finding));
  }

 private:
  std::vector<Finding> findings_;
};

Finding link_finding(const ExaminedGpu& gpu, const Hop& hop, PcieLink expected, Reference reference,
                     std::string_view source) {
  Finding finding{.code = FindingCode::link_degraded,
                  .seen = fmt::format("{} runs at {} under load, and {} {}", hop_words(hop),
                                      link_name(hop.loaded), source, link_name(expected)),
                  .suspected = hop.loaded.width < expected.width
                                   ? "a badly seated card, riser or cable, or the slot's lane setting"
                                   : "a PCIe speed set in the firmware, or poor signal quality",
                  .hop = HopAtFault{hop.lower_pci, hop.upper_pci, hop.loaded, expected},
                  .reference = reference};
  if (hop.upper_supported.known() && hop.loaded == weaker_link(hop.lower_supported, hop.upper_supported)) {
    finding.suspected = "a slot or switch that supports no more, by design or by a firmware setting";
    finding.next_step = fmt::format(
        "check the BIOS or choose a faster slot; if that is the design, declare link = \"{}\" in the "
        "criteria",
        link_name(hop.loaded));
  }
  const MetricId copy = metric_sets().solo_near_copies[0];
  if (gpu.rates[copy] >= 0) {
    finding.figure = all_metrics()[copy];
    finding.measured = gpu.rates[copy];
    const bool by_peers = gpu.level(copy).known() && !gpu.levels_from_own_node;
    finding.expected =
        by_peers ? gpu.level(copy).rate : results::physical_floor_share * link_bytes_per_second(expected);
    finding.seen +=
        fmt::format("; copy h2d is {}, against {} {}", rate_words(finding.measured),
                    by_peers ? "its peers'" : "that link's floor of", rate_words(finding.expected));
  }
  return finding;
}

bool is_under_both_ends(const Hop& hop) {
  return hop.loaded.width < std::min(hop.lower_supported.width, hop.upper_supported.width) ||
         (hop.generations_exact &&
          hop.loaded.generation < std::min(hop.lower_supported.generation, hop.upper_supported.generation));
}

std::optional<PcieLink> declared_link(const RuleContext& context, const ExaminedGpu& gpu) {
  const ClassCriteria* criteria = context.references.criteria;
  return criteria == nullptr ? std::nullopt : criteria->link.at(gpu.place);
}

/// For a path of which every hop runs as its ends allow, as far as they are known.
std::optional<Finding> path_under_reference(const RuleContext& context, const ExaminedGpu& gpu) {
  const auto under = [&](PcieLink expected, Reference reference,
                         std::string_view source) -> std::optional<Finding> {
    if (!results::carries_less(gpu.path.trained, expected)) return std::nullopt;
    return link_finding(gpu, *gpu.path.slowest, expected, reference, source);
  };
  if (const auto declared = declared_link(context, gpu))
    return under(*declared, Reference::criteria, "the criteria say");
  const PcieLink usual = gpu.place < 0 ? PcieLink{} : context.references.norms->gpus[gpu.place].link;
  if (auto finding = under(usual, Reference::peers, "its peers have")) return finding;
  const PcieLink best = gpu.record->supported;
  if (4 * link_bytes_per_second(gpu.path.trained) > 1.001 * link_bytes_per_second(best)) return std::nullopt;
  return under(best, Reference::physics, "the GPU supports");
}

std::int64_t counter_rise(std::int64_t before, std::int64_t after) {
  return before < 0 ? 0 : std::max<std::int64_t>(0, after - before);
}

/// PCIe allows one wrong bit in 10^12, or 125 GB. Ten times that and a few more are still strays.
Severity severity_of_errors(std::int64_t count, double bytes_moved) {
  const double strays = 10 + bytes_moved / 12.5e9;
  const auto errors = static_cast<double>(count);
  return errors > 50 * strays ? Severity::fail : errors > strays ? Severity::warn : Severity::info;
}

/// DCGM's health watch allows a link, in each minute, the wrong bits that PCIe does: 31 at Gen5 x16.
Severity severity_of_replay_rate(std::int64_t replays, PcieLink link, double seconds) {
  const double allowed = 1e-12 * 8 * link_bytes_per_second(link) * std::max(seconds, 60.0);
  return link.known() && static_cast<double>(replays) > allowed ? Severity::warn : Severity::info;
}

/// A GPU retrains its link to change speed with its power state, which it does about once a second at most.
Severity severity_of_recoveries(std::int64_t count, double seconds) {
  return static_cast<double>(count) > 10 + 2 * seconds ? Severity::warn : Severity::info;
}

/// Firmware and tools cause the odd one, as an unsupported request.
Severity severity_of_uncorrectable(std::int64_t count) {
  return count > 2 ? Severity::fail : count > 0 ? Severity::warn : Severity::info;
}

void add_errors(const RuleContext& context, const ExaminedGpu& gpu, const Hop& hop, HopFindings& found) {
  const std::int64_t replays =
      hop.depth == 0 ? counter_rise(gpu.record->replays_before, gpu.record->replays_after) : 0;
  // The GPU counts its own end's errors too, which shows them where the kernel does not.
  const GpuHealth own = hop.depth == 0 ? gpu.record->health : GpuHealth{};
  const std::int64_t correctable = counter_rise(hop.correctable_before, hop.correctable_after);
  const std::int64_t uncorrectable = counter_rise(hop.uncorrectable_before, hop.uncorrectable_after);
  const std::int64_t mended = std::max({replays, correctable, own.pcie_corrected, own.naks, own.c2c_errors});
  const std::int64_t unmended = std::max(uncorrectable, own.pcie_uncorrected);
  const Severity of_recoveries = severity_of_recoveries(own.recoveries, context.run.facts.node.seconds);
  if (mended == 0 && unmended == 0 && of_recoveries == Severity::info) return;
  double bytes = 0;
  for (const Hop& same : context.run.facts.hops) {
    if (same.gpu == gpu.position ? &same == &hop : same.lower_pci == hop.lower_pci)
      bytes += context.run.gpus[same.gpu].bytes_moved;
  }
  const Severity severity =
      std::max({severity_of_errors(mended, bytes), severity_of_uncorrectable(unmended), of_recoveries,
                severity_of_replay_rate(replays, hop.loaded, context.run.facts.node.seconds)});
  if (severity == Severity::info) return;

  std::string counts;
  for (const auto& [count, what] :
       {std::pair(replays, "replays"), std::pair(correctable, "corrected AER errors"),
        std::pair(uncorrectable, "uncorrected AER errors"), std::pair(own.naks, "NAKs"),
        std::pair(own.recoveries, "recoveries"), std::pair(own.pcie_corrected, "corrected errors at the GPU"),
        std::pair(own.pcie_uncorrected, "uncorrected errors at the GPU"),
        std::pair(own.c2c_errors, "C2C errors")}) {
    if (count > 0) counts += fmt::format("{}{} {}", counts.empty() ? "" : " and ", count, what);
  }
  found.add(gpu, {.code = FindingCode::link_errors,
                  .severity = severity,
                  .seen = fmt::format("{} had {} in {:.0f} GB", hop_words(hop), counts, bytes / 1e9),
                  .hop = HopAtFault{hop.lower_pci, hop.upper_pci, hop.loaded,
                                    weaker_link(hop.lower_supported, hop.upper_supported)},
                  .reference = Reference::physics,
                  .count = mended + unmended});
}

void find_degraded_links(RuleContext& context) {
  HopFindings found;
  for (const ExaminedGpu& gpu : context.gpus()) {
    const std::optional<PcieLink> declared = declared_link(context, gpu);
    bool under_its_ends = false;
    for (const Hop* hop : gpu.path.hops) {
      const bool as_declared = declared && (hop->depth == 0 ? !results::carries_less(hop->loaded, *declared)
                                                            : hop->loaded == *declared);
      if (!is_under_both_ends(*hop) || as_declared) continue;
      under_its_ends = true;
      const PcieLink ends = weaker_link(hop->lower_supported, hop->upper_supported);
      found.add(gpu, link_finding(gpu, *hop, ends, Reference::physics, "both ends support"));
    }
    if (auto finding = under_its_ends ? std::nullopt : path_under_reference(context, gpu))
      found.add(gpu, std::move(*finding));
  }
  found.report(context);
}

void find_limited_links(RuleContext& context) {
  HopFindings found;
  for (const ExaminedGpu& gpu : context.gpus()) {
    if (gpu.has(FindingCode::link_degraded) ||
        !results::carries_less(gpu.path.trained, gpu.record->supported) || declared_link(context, gpu))
      continue;
    const Hop& hop = *gpu.path.slowest;
    found.add(gpu,
              {.code = FindingCode::link_limited,
               .severity = Severity::warn,
               .seen = fmt::format("{} runs at {}, and the GPU supports {}", hop_words(hop),
                                   link_name(hop.loaded), link_name(gpu.record->supported)),
               .suspected = hop.upper_supported.known()
                                ? "the slot or switch supports no more, by design or by a firmware setting"
                                : "something unseen holds it there, such as a slot that a hypervisor hides",
               .next_step = fmt::format("if that is the design, declare link = \"{}\" in the criteria",
                                        link_name(hop.loaded)),
               .hop = HopAtFault{hop.lower_pci, hop.upper_pci, hop.loaded, gpu.record->supported},
               .reference = Reference::physics});
  }
  found.report(context);
}

void find_link_errors(RuleContext& context) {
  HopFindings found;
  const std::vector<Hop>& hops = context.run.facts.hops;
  for (const ExaminedGpu& gpu : context.gpus()) {
    for (const Hop& hop : hops) {
      if (hop.gpu == gpu.position) add_errors(context, gpu, hop, found);
    }
    if (std::ranges::count(hops, gpu.position, &Hop::gpu) == 0)
      add_errors(context, gpu, {.gpu = gpu.position, .lower_pci = gpu.record->pci}, found);
  }
  found.report(context);
}

}  // namespace

std::vector<FindingSpec> link_findings() {
  const MetricSets& sets = metric_sets();
  return {
      {.code = FindingCode::link_degraded,
       .title = "PCIe link degraded",
       .rule = find_degraded_links,
       .evidence = Evidence::link_state,
       .covers = {{Effect::scales, Reach::its_gpus, sets.solo_link},
                  {Effect::scales, Reach::their_uplinks, sets.together}},
       .retest = Retest::link_state,
       .screens_peers = true,
       .next_step = "compare LnkCap with LnkSta in lspci -vv at both ends, check the BIOS, then reseat"},
      {FindingCode::link_limited, "Slot limits the link", find_limited_links, Evidence::link_state},
      {.code = FindingCode::link_errors,
       .title = "Errors on the link",
       .rule = find_link_errors,
       .evidence = Evidence::link_counters,
       .retest = Retest::link_counters,
       .suspected = "poor signal quality: a card, riser, cable or retimer",
       .next_step = "reseat both ends, then run with --soak 600 and see whether the count still rises"},
  };
}

}  // namespace linksurvey::check
