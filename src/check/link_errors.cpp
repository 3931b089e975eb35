// Facts on the errors that the links counted during a run.

#include <algorithm>

#include "facts.hpp"
#include "linksurvey/support/units.hpp"

namespace linksurvey::check {
namespace {

using results::RunMetrics;

/// How much a counter rose during the run. -1 if it could not be read, or if it was reset.
std::int64_t rise(std::int64_t before, std::int64_t after) {
  return before < 0 || after < before ? -1 : after - before;
}

/// The counts above which errors warn and fail. NaN means that they never do.
struct ErrorLimits {
  double warn = unknown_quantity;
  double fail = unknown_quantity;
};

/// A link is allowed more corrected errors the more it has moved. For example, after 125 GB it warns above
/// 10 + 125 / 12.5 = 20 errors, and fails above 50 times that.
ErrorLimits limits_of_corrected_errors(const RunMetrics& run, const Hop& hop) {
  const double gigabytes = bytes_moved(run, part_of(run.facts, hop)) / gigabyte;
  const double allowance = thresholds.stray_errors + gigabytes / thresholds.gigabytes_for_each_stray;
  // Gen6 retries far more often by design, and no real machine has shown yet how much is healthy.
  const bool is_gen6_or_later = hop.loaded.generation >= 6;
  if (is_gen6_or_later) return {.warn = allowance};
  return {.warn = allowance, .fail = thresholds.failing_multiple_of_strays * allowance};
}

/// The replays that DCGM's health watch allows in that time, such as 30 in a minute at Gen5 x16. A shorter
/// run counts as a minute. NaN if the link is not known.
double replays_that_dcgm_allows(PcieLink link, double seconds) {
  constexpr double bits_in_byte = 8;
  constexpr double least_seconds = 60;
  const double bits = bits_in_byte * link_bytes_per_second(link) * std::max(seconds, least_seconds);
  return bits > 0 ? thresholds.replays_for_each_bit * bits : unknown_quantity;
}

/// Adds the check on one counter of a hop. A counter that could not be read is negative, and gets no check.
void add_count(const RunMetrics& run, const Hop& hop, Quantity quantity, std::int64_t count,
               ErrorLimits limits, std::vector<Check>& facts) {
  if (count < 0) return;
  facts.push_back(count_check(run, part_of(run.facts, hop), quantity, static_cast<double>(count), limits.fail,
                              limits.warn));
}

/// Replays have the limits of corrected errors, but they also warn wherever DCGM would.
void add_replays(const RunMetrics& run, const GpuRecord& gpu, const Hop& hop, std::vector<Check>& facts) {
  ErrorLimits limits = limits_of_corrected_errors(run, hop);
  limits.warn = std::fmin(limits.warn, replays_that_dcgm_allows(hop.loaded, run.facts.node.seconds));
  add_count(run, hop, Quantity::replays, rise(gpu.replays_before, gpu.replays_after), limits, facts);
}

/// The kernel and the GPU may count the same errors, so the highest count is judged, and not their sum.
void add_corrected_errors(const RunMetrics& run, const Hop& hop, const GpuHealth& by_gpu,
                          std::vector<Check>& facts) {
  const std::int64_t by_kernel = rise(hop.correctable_before, hop.correctable_after);
  const std::int64_t highest = std::max({by_kernel, by_gpu.pcie_corrected, by_gpu.naks, by_gpu.c2c_errors});
  add_count(run, hop, Quantity::pcie_errors, highest, limits_of_corrected_errors(run, hop), facts);
}

/// Adds the check on uncorrected errors, of which one is enough to warn. The GPU's count may include
/// corrected ones, so only the kernel's count can fail. The check shows the kernel's count if that fails, and
/// otherwise the higher of the two.
void add_uncorrected_errors(const RunMetrics& run, const Hop& hop, const GpuHealth& by_gpu,
                            std::vector<Check>& facts) {
  const std::int64_t by_kernel = rise(hop.uncorrectable_before, hop.uncorrectable_after);
  const bool kernel_count_fails = static_cast<double>(by_kernel) > thresholds.most_uncorrected_errors;
  if (kernel_count_fails || by_kernel >= by_gpu.pcie_uncorrected) {
    add_count(run, hop, Quantity::uncorrected, by_kernel,
              {.warn = 0, .fail = thresholds.most_uncorrected_errors}, facts);
  } else {
    add_count(run, hop, Quantity::uncorrected, by_gpu.pcie_uncorrected, {.warn = 0}, facts);
  }
}

/// Recoveries only warn. For example, a run of 30 s is allowed 10 + 2 * 30 = 70.
void add_recoveries(const RunMetrics& run, const Hop& hop, const GpuHealth& by_gpu,
                    std::vector<Check>& facts) {
  const double allowance =
      thresholds.stray_recoveries + thresholds.recoveries_a_second * run.facts.node.seconds;
  add_count(run, hop, Quantity::recoveries, by_gpu.recoveries, {.warn = allowance}, facts);
}

/// Adds a check for each error counter of one hop on the GPU's path.
void add_error_counts(const RunMetrics& run, const GpuRecord& gpu, const Hop& hop,
                      std::vector<Check>& facts) {
  // An uplink is on the path of several GPUs, and is counted only with the first of them.
  if (part_of(run.facts, hop).gpus.front() != gpu.gpu) return;
  // The kernel counts errors on every hop. The GPU counts only those on its own link.
  const bool is_own_link = hop.depth == 0;
  const GpuHealth by_gpu = is_own_link ? gpu.health : GpuHealth{};
  if (is_own_link) add_replays(run, gpu, hop, facts);
  add_corrected_errors(run, hop, by_gpu, facts);
  add_uncorrected_errors(run, hop, by_gpu, facts);
  add_recoveries(run, hop, by_gpu, facts);
}

/// Whether a counter on the GPU's path is lower after the tests than before them. It was then reset, or it
/// stopped answering, which is stored as -1.
bool has_lost_a_counter(const RunMetrics& run, const GpuRecord& gpu) {
  if (gpu.replays_after < gpu.replays_before) return true;
  return std::ranges::any_of(run.facts.hops, [&](const Hop& hop) {
    if (hop.gpu != gpu.gpu) return false;
    return hop.correctable_after < hop.correctable_before ||
           hop.uncorrectable_after < hop.uncorrectable_before;
  });
}

/// Adds the check `counters`, which leaves the GPU incomplete if a counter was lost, because that may hide
/// errors. A GPU or a run that did not finish never read its counters again, and gets no such check.
void add_counters_check(const RunMetrics& run, const GpuRecord& gpu, std::vector<Check>& facts) {
  if (gpu.state != GpuState::ready || run.facts.node.ending != Ending::finished) return;
  facts.push_back(text_check(&run, {Part::gpu, {gpu.gpu}}, Quantity::counters,
                             has_lost_a_counter(run, gpu) ? "lost" : "intact", /*wanted=*/"intact",
                             /*otherwise=*/Status::incomplete));
}

}  // namespace

void add_link_errors(const RunMetrics& run, std::vector<Check>& facts) {
  for (const GpuRecord& gpu : run.facts.gpus) {
    for (const Hop& hop : run.facts.hops) {
      if (hop.gpu == gpu.gpu) add_error_counts(run, gpu, hop, facts);
    }
    // The GPU's own counters are read even where sysfs shows no link.
    const bool has_hops = std::ranges::count(run.facts.hops, gpu.gpu, &Hop::gpu) > 0;
    if (!has_hops) add_error_counts(run, gpu, Hop{.gpu = gpu.gpu}, facts);
    add_counters_check(run, gpu, facts);
  }
}

}  // namespace linksurvey::check
