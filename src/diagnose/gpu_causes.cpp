// GPUs that were lost, and GPUs whose tests were disturbed.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "causes.hpp"
#include "linksurvey/model/imported.hpp"
#include "wording.hpp"

namespace linksurvey::diagnose {
namespace {

using check::Check;
using check::Doubt;
using check::Part;
using check::Quantity;

/// Lets the finding that was reported last explain the results that are missing because a GPU was lost.
/// `loss` is the check that shows that loss. If it fails and its run did not finish, the loss is taken to
/// have ended the run. It then explains all missing results, and the unfinished run too.
void take_lost_results(Troubles& troubles, const Check& loss) {
  const bool ended_the_run =
      loss.unwaived_status == Status::fail && loss.run->facts.node.ending != Ending::finished;
  troubles.add_to_last(troubles.take([&](const Check& check) {
    if (check::is_result_lost_with(check, loss.part.gpus.front())) return true;
    if (!ended_the_run) return false;
    return check.doubt == Doubt::no_result || (check.quantity == Quantity::finished && check.run == loss.run);
  }));
}

/// The PCI addresses at which the peers have a GPU and this node has none. `count` is the node's check on its
/// number of GPUs. The list is empty if the peers' addresses do not fit this node.
std::vector<std::string> empty_addresses(const Check& count, const check::Peers& peers) {
  const std::vector<std::string> present = results::card_addresses(*count.run);
  const auto wanted = static_cast<std::size_t>(count.fail.value);
  const auto usual = peers.gpus.find({.gpus = wanted});
  if (usual == peers.gpus.end() || is_imported(count.run->facts.node)) return {};
  std::vector<std::string> empty;
  for (const check::UsualGpu& gpu : usual->second) {
    if (std::ranges::count(present, gpu.pci) == 0) empty.push_back(gpu.pci);
  }
  // If more addresses are empty than GPUs are missing, this node numbers its buses differently.
  if (empty.size() != wanted - present.size()) return {};
  return empty;
}

/// Reports a node that has fewer GPUs than it should, and names the empty PCI addresses if its peers show
/// them.
void find_gpus_off_the_bus(Troubles& troubles) {
  for (const Check* count : troubles.take(has_result_for(Quantity::gpu_count))) {
    Finding& finding = troubles.report(FindingCode::gpu_missing, {count}, {});
    finding.pci = empty_addresses(*count, *troubles.table().peers);
    if (!finding.pci.empty()) finding.seen += fmt::format(": nothing is at {}", fmt::join(finding.pci, ", "));
    // With no GPU at all, the run could not finish either.
    if (count->value == 0) troubles.add_to_last(troubles.take(has_result_for(Quantity::finished)));
  }
}

/// Makes one finding for all GPUs of a run in which CUDA could not start, and blames the driver.
void find_driver_that_cannot_start(Troubles& troubles) {
  const Rows rows = troubles.take([](const Check& check) {
    return check.quantity == Quantity::error && !check.run->facts.node.cuda_start_error.empty();
  });
  if (rows.empty()) return;
  Finding& finding = troubles.report(FindingCode::gpu_error, rows, gpus_of(rows));
  finding.suspected = "the driver or one of its services, rather than a GPU";
  finding.next_step =
      "check that nvidia-smi works, and that all of the driver's packages have the same version";
  for (const Check* loss : rows) take_lost_results(troubles, *loss);
}

/// Reports an imported log that stops at wrong data or a CUDA error. That is the only case in which the check
/// `finished` has the status `fail`. The finding names no GPU, because the log does not say which had the
/// fault.
void find_log_that_stops_at_fault(Troubles& troubles) {
  const Rows rows = troubles.take([](const Check& check) {
    return check.quantity == Quantity::finished && check.unwaived_status == Status::fail;
  });
  if (rows.empty()) return;
  const bool found_wrong_data = rows.front()->run->facts.node.reason.starts_with(wrong_data_reason);
  Finding& finding =
      troubles.report(found_wrong_data ? FindingCode::data_corrupt : FindingCode::gpu_error, rows, {});
  finding.next_step = "survey this node with linksurvey run, which names the GPU";
  // The fault also explains every missing result, so those checks are closed without a finding of their own.
  troubles.take([](const Check& check) { return check.doubt == Doubt::no_result; });
}

/// Reports one GPU that was missing, hung, failed or gave wrong data, and takes the results that were lost
/// with it. `loss` is the check that shows this.
void report_lost_gpu(Troubles& troubles, const Check& loss, FindingCode code) {
  Finding& finding = troubles.report(code, {&loss}, loss.part.gpus);
  if (record_of(loss).state == GpuState::died)
    finding.suspected = "a driver crash, or the kernel ran out of memory";
  // Set the finding's metric to the test in which the GPU was lost. The causes go from the least to the most
  // specific, and the last one that a measurement has wins. So if the GPU was lost between tests, the metric
  // is that of the first test that was dropped.
  for (const Cause cause :
       {Cause::gpu_dropped, Cause::timeout, Cause::gpu_error, Cause::rank_died, Cause::data_corrupt}) {
    if (const Measurement* row = measurement_without_rate(*loss.run, loss.part.gpus.front(), cause))
      finding.metric = metric_of(*row);
  }
  take_lost_results(troubles, loss);
}

/// Reports a run that refused to start, with its reason. It also closes the checks on hidden GPUs and on
/// missing results, because that reason is of more use than a list of what was not tested.
void find_refused_run(Troubles& troubles) {
  const Rows rows = troubles.take([](const Check& check) {
    return check.quantity == Quantity::finished && check.run->facts.node.ending == Ending::refused;
  });
  if (rows.empty()) return;
  troubles.report(FindingCode::not_tested, rows, {}).next_step = next_step_for_doubtful_run(*rows.front());
  troubles.take([](const Check& check) {
    return check.quantity == Quantity::hidden || check.doubt == Doubt::no_result;
  });
}

/// Makes one `not-tested` finding for all GPUs in this state, which is `mig` or `hidden`. It also takes the
/// results that are missing because of them.
void find_untested_gpus(Troubles& troubles, Quantity state, std::string_view next_step) {
  const Rows rows = troubles.take(has_result_for(state));
  if (rows.empty()) return;
  troubles.report(FindingCode::not_tested, rows, gpus_of(rows)).next_step = next_step;
  for (const Check* loss : rows) take_lost_results(troubles, *loss);
}

/// Says what disturbed the GPU: a setting such as CUDA_LAUNCH_BLOCKING, another process, or both.
std::string disturbance_words(const GpuRecord& gpu) {
  std::vector<std::string> reasons;
  if (!gpu.distortion.empty()) reasons.push_back("it was measured with " + gpu.distortion);
  if (gpu.foreign_processes > 0) {
    const std::string& names = gpu.foreign_process_names;
    reasons.push_back(fmt::format("another process used it{}{}", names.empty() ? "" : ": ", names));
  }
  return fmt::format("{}", fmt::join(reasons, ", and "));
}

/// Reports each GPU that another process used, or that ran with a setting that distorts its rates.
void find_gpus_in_use(Troubles& troubles) {
  const Rows rows = troubles.take([](const Check& check) { return check.doubt == Doubt::gpu_in_use; });
  // A check may be in doubt because of another GPU than its own. So look up the disturbed GPUs in each
  // check's run, and keep the first such check for each.
  std::map<GpuPosition, const Check*> in_use;
  for (const Check* check : rows) {
    for (const GpuRecord& gpu : check->run->facts.gpus) {
      if (gpu.was_disturbed()) in_use.try_emplace(gpu.gpu, check);
    }
  }
  for (const auto& [position, check] : in_use) {
    const GpuRecord& gpu = check->run->facts.gpus[position];
    Finding& finding = troubles.report(FindingCode::disturbed, {check}, {position});
    // The check's rate says nothing about the hardware, so the finding is rebuilt without it.
    finding = {.code = finding.code,
               .severity = finding.severity,
               .gpus = finding.gpus,
               .seen = disturbance_words(gpu),
               .next_step = finding.next_step};
    const bool is_disturbed_only_by_setting = gpu.foreign_processes <= 0;
    if (is_disturbed_only_by_setting)
      finding.next_step =
          "run again without that setting, because these rates say nothing about the hardware";
  }
}

/// Returns the highest number of CPUs that other processes kept busy in the check's run. It looks at every
/// test of the check's GPUs, and at the check's own metric on every NUMA node, which only a host-memory test
/// has.
double most_busy_cores(const Check& check) {
  const results::RunMetrics& run = *check.run;
  float cores = 0;
  for (const GpuPosition gpu : check::gpus_of(check)) {
    for (const results::Reading& reading : run.gpus[gpu].readings)
      cores = std::fmax(cores, reading.foreign_cores);
  }
  for (const results::Readings& memory : run.memories)
    cores = std::fmax(cores, memory[check.metric].foreign_cores);
  return cores;
}

/// Makes one `disturbed` finding of the checks that lost all samples, because the survey's own process kept
/// being stopped. They are the checks with the doubt `busy_host` and no value. Those with that doubt and a
/// value are left to `find_busy_host`.
void find_stalled_survey(Troubles& troubles) {
  const Rows rows = troubles.take(
      [](const Check& check) { return check.doubt == Doubt::busy_host && std::isnan(check.value); });
  if (rows.empty()) return;
  Finding& finding = troubles.report(FindingCode::disturbed, rows, gpus_of(rows));
  finding.seen = fmt::format("the survey's own process was stopped again and again, so {} no result",
                             rows.size() == 1 ? "1 check has" : fmt::format("{} checks have", rows.size()));
  finding.suspected = "a CPU quota, as in a container, or too few free cores";
  finding.next_step = "run this node again without a CPU quota, and with a free core for each GPU";
}

/// Makes one finding of all rates that were low while other processes kept the host busy.
void find_busy_host(Troubles& troubles) {
  Rows rows = troubles.take([](const Check& check) { return check.doubt == Doubt::busy_host; });
  if (rows.empty()) return;
  put_worst_first(rows);
  const GpuList gpus = gpus_of(rows);
  Finding& finding = troubles.report(FindingCode::disturbed, rows, gpus);
  finding.seen = fmt::format("other processes kept {:.0f} processors of the socket busy, and {}",
                             most_busy_cores(*rows.front()), finding.seen);
}

/// Whether the work that a `disturbed` finding reports could have lowered this rate or ratio, which is from
/// the same run.
bool could_have_lowered(const Troubles::Reported& disturbance, const Check& check) {
  // Totals and host memory are affected by work anywhere on the node.
  if (check.part.kind != Part::gpu) return true;
  // A busy socket's memory is far memory to the GPUs of the other socket.
  const bool is_far = all_metrics()[check.metric].placement == Placement::far;
  if (is_far && disturbance.lead->doubt == Doubt::busy_host) return true;
  // Any other rate of a GPU is affected only if a disturbed GPU is on its uplink, or is that GPU itself.
  const auto shares_its_uplink = [&](GpuPosition gpu) {
    return check.run->gpus[gpu].group == check.run->gpus[check.part.gpus.front()].group;
  };
  return std::ranges::any_of(disturbance.finding.gpus, shares_its_uplink);
}

/// Closes the warnings on rates that a reported disturbance may have lowered, so that no part is blamed for
/// them.
void take_warnings_due_to_disturbances(Troubles& troubles) {
  for (const Troubles::Reported& reported : troubles.reported()) {
    if (reported.finding.code != FindingCode::disturbed) continue;
    troubles.take([&](const Check& check) {
      const bool is_measured_warning =
          check::is_measured(check.quantity) && check.unwaived_status == Status::warn;
      return is_measured_warning && check.run == reported.lead->run && could_have_lowered(reported, check);
    });
  }
}

}  // namespace

void find_lost_gpus(Troubles& troubles) {
  find_driver_that_cannot_start(troubles);
  find_log_that_stops_at_fault(troubles);
  for (const auto& [quantity, code] :
       {std::pair(Quantity::error, FindingCode::gpu_error), std::pair(Quantity::hang, FindingCode::timeout),
        std::pair(Quantity::missing, FindingCode::gpu_missing),
        std::pair(Quantity::wrong_data, FindingCode::data_corrupt)}) {
    for (const Check* loss : troubles.take(has_result_for(quantity))) report_lost_gpu(troubles, *loss, code);
  }
  find_gpus_off_the_bus(troubles);
  find_refused_run(troubles);
  find_untested_gpus(troubles, Quantity::mig, "turn MIG off, and run this node again");
  find_untested_gpus(troubles, Quantity::hidden,
                     "run this node again, with all of its GPUs and a rank for each");
}

void find_disturbances(Troubles& troubles) {
  find_gpus_in_use(troubles);
  find_stalled_survey(troubles);
  find_busy_host(troubles);
  take_warnings_due_to_disturbances(troubles);
}

}  // namespace linksurvey::diagnose
