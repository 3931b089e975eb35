// Rules on whether each GPU was there, answered, and had the node to itself.

#include <fmt/format.h>

#include <algorithm>

#include "finding_specs.hpp"

namespace linksurvey::check {
namespace {

const Measurement* missing_result_of(const RuleContext& context, GpuPosition gpu, Cause cause) {
  const auto& missing_results = context.run.missing;
  const auto found = std::ranges::find_if(
      missing_results, [&](const Measurement& row) { return row.gpu == gpu && row.cause == cause; });
  return found == missing_results.end() ? nullptr : &*found;
}

auto has_state(GpuState state) {
  return [state](const ExaminedGpu& gpu) { return gpu.record->state == state; };
}

void find_gpus_off_the_bus(RuleContext& context) {
  const auto& [norms, peers, criteria, waivers] = context.references;
  const std::vector<std::string> cards = card_addresses(context.run);
  // A run that was cut off this early never counted its GPUs.
  if (cards.empty() && context.run.facts.node.ending != Ending::refused) return;
  const bool declared = criteria != nullptr && criteria->gpus > 0;
  const std::size_t wanted = declared ? criteria->gpus : norms->count_agreed ? norms->gpus.size() : 0;
  if (cards.size() >= wanted) return;

  Finding finding{FindingCode::gpu_missing,
                  Severity::fail,
                  {},
                  fmt::format("the PCI bus has {} GPUs, and {} {}", cards.size(),
                              declared ? "the criteria say" : "its class has", wanted)};
  finding.count = std::ssize(context.gpus_where(has_state(GpuState::missing))) +
                  static_cast<std::int64_t>(wanted - cards.size());
  finding.reference = declared ? Reference::criteria : Reference::peers;
  for (const UsualGpu& usual : norms->gpus) {
    if (std::ranges::count(cards, usual.pci) == 0) finding.pci.push_back(usual.pci);
  }
  // Where the bus is numbered otherwise than on its peers, their addresses say nothing.
  if (finding.pci.size() != wanted - cards.size()) finding.pci.clear();
  for (const std::string& pci : finding.pci)
    finding.seen += (&pci == finding.pci.data() ? ": nothing is at " : ", ") + pci;
  context.report(std::move(finding));
}

bool has_lost_gpu(const RuleContext& context) {
  return context.has_found(FindingCode::timeout) || context.has_found(FindingCode::gpu_error);
}

Finding gap(GpuList gpus, std::string seen, std::string_view next_step) {
  return {FindingCode::not_tested, Severity::incomplete, std::move(gpus), std::move(seen), "",
          std::string(next_step)};
}

/// Returns whether the run's end accounts for all of its gaps.
bool find_early_end(RuleContext& context) {
  const NodeRecord& node = context.run.facts.node;
  if (node.ending == Ending::finished) return false;
  const bool explained = node.ending == Ending::refused
                             ? context.gpus().empty() && context.has_found(FindingCode::gpu_missing)
                             : has_lost_gpu(context);
  if (!explained) {
    context.report(gap({},
                       "the run did not finish: " + (node.reason.empty() ? "it was cut off" : node.reason),
                       "run this node again, in a step of its own"));
  }
  return node.ending == Ending::refused;
}

void find_untested_gpus(RuleContext& context) {
  for (const GpuState state : {GpuState::hidden, GpuState::unassigned, GpuState::mig}) {
    GpuList gpus = context.gpus_where(has_state(state));
    if (gpus.empty()) continue;
    const std::string& reason = context.gpus()[gpus.front()].record->reason;
    context.report(gap(std::move(gpus), "not tested: " + reason,
                       state == GpuState::mig
                           ? "turn MIG off, and run this node again"
                           : "run this node again, with all of its GPUs and a rank for each"));
  }
}

bool is_missing_result_explained(const RuleContext& context, Cause cause) {
  if (cause == Cause::gpu_dropped)
    return has_lost_gpu(context) || context.has_found(FindingCode::data_corrupt);
  return cause == Cause::no_window && context.has_found(FindingCode::disturbed);
}

void find_untaken_figures(RuleContext& context) {
  for (const Cause cause : {Cause::unavailable, Cause::gpu_dropped, Cause::misplaced, Cause::no_window}) {
    GpuList gpus = context.gpus_where([&](const ExaminedGpu& gpu) {
      return gpu.record->state == GpuState::ready &&
             missing_result_of(context, gpu.position, cause) != nullptr;
    });
    if (gpus.empty() || is_missing_result_explained(context, cause)) continue;
    const Measurement& row = *missing_result_of(context, gpus.front(), cause);
    Finding finding =
        gap(std::move(gpus), fmt::format("{} has no result: {}", metric_name(metric_of(row)), row.reason),
            "run this node again when it is idle, with all of its cores and memory");
    finding.figure = metric_of(row);
    if (std::ranges::count(context.run.facts.numa_nodes, 0U, &NumaNode::memory_bytes) > 0)
      finding.next_step = "check the DIMMs of the socket that has no memory, and run this node again";
    context.report(std::move(finding));
  }
}

void find_unmet_requests(RuleContext& context) {
  const auto has_figure = [](const results::Readings& readings) {
    return std::ranges::count(readings, results::Availability::measured, &results::Reading::availability) > 0;
  };
  if (context.findings().empty() &&
      std::ranges::none_of(context.run.gpus, has_figure, &results::GpuMetrics::readings) &&
      std::ranges::none_of(context.run.memories, has_figure)) {
    context.report(gap({}, "none of the tests that were asked for gave a figure",
                       "run this node again with a whole profile"));
  }
}

/// A counter that was read before and not after, or that fell, has not stayed at zero.
void find_silent_counters(RuleContext& context) {
  GpuList gpus = context.gpus_where([&](const ExaminedGpu& gpu) {
    const auto fell = [&](const Hop& hop) {
      return hop.gpu == gpu.position && (hop.correctable_after < hop.correctable_before ||
                                         hop.uncorrectable_after < hop.uncorrectable_before);
    };
    return gpu.record->state == GpuState::ready && (gpu.record->replays_after < gpu.record->replays_before ||
                                                    std::ranges::any_of(context.run.facts.hops, fell));
  });
  if (!gpus.empty() && context.run.facts.node.ending == Ending::finished)
    context.report(gap(std::move(gpus),
                       "its link's error counters stopped answering, or were reset, during the run",
                       "look for Xid and AER lines in dmesg, and run this node again"));
}

void find_guessed_locality(RuleContext& context) {
  GpuList gpus = context.gpus_where([](const ExaminedGpu& gpu) {
    return gpu.record->locality == Locality::unknown && gpu.metrics->bytes_moved > 0;
  });
  if (gpus.empty() || context.run.facts.node.sockets < 2) return;
  context.report(gap(std::move(gpus),
                     "its near memory is a guess: the machine hides it, and not every socket could be tried",
                     "run this node again when it is idle, with all of its cores and memory"),
                 {{Effect::sets_aside, Reach::its_gpus, metric_sets().host_link}});
}

void find_missing_gpus(RuleContext& context) {
  const GpuList missing = context.gpus_where(has_state(GpuState::missing));
  for (const GpuPosition gpu : missing)
    context.report({.code = FindingCode::gpu_missing,
                    .gpus = {gpu},
                    .seen = context.gpus()[gpu].record->reason,
                    .count = std::ssize(missing)});
  find_gpus_off_the_bus(context);
}

void report_lost_gpu(RuleContext& context, const ExaminedGpu& gpu, FindingCode code,
                     std::string suspected = "") {
  Finding finding{code, Severity::fail, {gpu.position}, gpu.record->reason, std::move(suspected)};
  finding.count = std::ssize(context.gpus_where(has_state(gpu.record->state)));
  // A step that has no row of its own is part of the test whose rows it left empty.
  for (const Cause cause : {Cause::gpu_dropped, Cause::timeout, Cause::gpu_error, Cause::rank_died}) {
    if (const Measurement* row = missing_result_of(context, gpu.position, cause))
      finding.figure = metric_of(*row);
  }
  context.report(std::move(finding));
}

void find_timeouts(RuleContext& context) {
  for (const ExaminedGpu& gpu : context.gpus()) {
    if (gpu.record->state == GpuState::timeout) report_lost_gpu(context, gpu, FindingCode::timeout);
  }
}

void find_gpu_errors(RuleContext& context) {
  if (GpuList all = context.gpus_where(has_state(GpuState::error));
      !all.empty() && !context.run.facts.node.cuda_start_error.empty()) {
    const std::string& reason = context.gpus()[all.front()].record->reason;
    context.report({FindingCode::gpu_error, Severity::fail, std::move(all), reason,
                    "the driver or one of its services, rather than a card",
                    "see that nvidia-smi works, and that the driver's parts have one version"});
    return;
  }
  for (const ExaminedGpu& gpu : context.gpus()) {
    if (gpu.record->state == GpuState::error) report_lost_gpu(context, gpu, FindingCode::gpu_error);
    if (gpu.record->state == GpuState::died)
      report_lost_gpu(context, gpu, FindingCode::gpu_error,
                      "a driver crash, or the kernel ran out of memory");
  }
}

void find_corrupt_data(RuleContext& context) {
  for (const Measurement& row : context.run.missing) {
    if (row.cause != Cause::data_corrupt) continue;
    context.report(
        {.code = FindingCode::data_corrupt,
         .gpus = {row.gpu},
         .seen = fmt::format("{}: {}", metric_name(metric_of(row)), row.reason),
         .figure = metric_of(row),
         .count = std::ranges::count(context.run.missing, Cause::data_corrupt, &Measurement::cause)});
  }
}

void find_disturbances(RuleContext& context) {
  for (const ExaminedGpu& gpu : context.gpus()) {
    const GpuRecord& record = *gpu.record;
    std::string seen = record.distortion.empty() ? "" : "measured with " + record.distortion;
    if (record.foreign_processes > 0) {
      const std::string& names = record.foreign_process_names;
      seen += fmt::format("{}another process used it{}{}", seen.empty() ? "" : ", and ",
                          names.empty() ? "" : ": ", names);
    }
    if (seen.empty()) continue;
    context.report({FindingCode::disturbed,
                    Severity::incomplete,
                    {gpu.position},
                    seen,
                    "",
                    record.foreign_processes > 0
                        ? "these figures say nothing about the hardware: run this node again when it is idle"
                        : "these figures say nothing about the hardware: run again without that setting"});
  }
}

void find_gaps(RuleContext& context) {
  if (find_early_end(context)) return;
  find_untested_gpus(context);
  find_untaken_figures(context);
  find_unmet_requests(context);
  find_silent_counters(context);
  find_guessed_locality(context);
}

}  // namespace

std::vector<FindingSpec> presence_findings() {
  const MetricSets& sets = metric_sets();
  return {
      {.code = FindingCode::gpu_missing,
       .title = "GPU missing",
       .rule = find_missing_gpus,
       .evidence = Evidence::inventory,
       .retest = Retest::gpu_count,
       .suspected = "a card that fell off the bus or lost power, or a driver that failed to start it",
       .next_step = "look for Xid and NVRM lines in dmesg, then power-cycle the node and reseat the card"},
      {.code = FindingCode::timeout,
       .title = "GPU stopped answering",
       .rule = find_timeouts,
       .evidence = Evidence::breakdown,
       .suspected = "a hung GPU or driver",
       .next_step = "look for Xid lines in dmesg, reboot, and run this node again"},
      {.code = FindingCode::gpu_error,
       .title = "GPU error",
       .rule = find_gpu_errors,
       .evidence = Evidence::breakdown,
       .suspected = "a faulty GPU or driver",
       .next_step = "look for Xid lines in dmesg, reboot, and run this node again"},
      {.code = FindingCode::data_corrupt,
       .title = "Wrong data arrived",
       .rule = find_corrupt_data,
       .evidence = Evidence::breakdown,
       .suspected = "faulty GPU or host memory, or a faulty riser or switch",
       .next_step =
           "keep jobs off this node, read the ECC counts of GPU and host, and give it to the vendor"},
      {.code = FindingCode::disturbed,
       .title = "Test was disturbed",
       .rule = find_disturbances,
       .evidence = Evidence::none,
       .covers = {{Effect::sets_aside, Reach::its_gpus, sets.all},
                  // Another process takes the cores in turn, and leaves the copy engines alone.
                  {Effect::spoils, Reach::its_gpus, sets.kernels},
                  {Effect::spoils, Reach::all_gpus, sets.kernels & sets.together},
                  {Effect::sets_aside, Reach::their_uplinks, sets.host_link},
                  {Effect::sets_aside, Reach::all_gpus, sets.together},
                  {Effect::sets_aside, Reach::all_memory, sets.all}},
       .screens_peers = true},
      {FindingCode::not_tested, "Not tested", find_gaps, Evidence::none},
  };
}

}  // namespace linksurvey::check
