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

/// Returns the counts of corrected errors above which a hop warns and fails. They grow with the bytes that it
/// has moved. For example, after 125 GB it warns above 10 + 125 / 12.5 = 20 errors, and fails above 50 times
/// that. A Gen6 link never fails.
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

/// Adds the check on the replays of the GPU's own link. It has the limits of corrected errors, but warns
/// sooner if DCGM would.
void add_replays(const RunMetrics& run, const GpuRecord& gpu, const Hop& hop, std::vector<Check>& facts) {
  ErrorLimits limits = limits_of_corrected_errors(run, hop);
  limits.warn = std::fmin(limits.warn, replays_that_dcgm_allows(hop.loaded, run.facts.node.seconds));
  add_count(run, hop, Quantity::replays, rise(gpu.replays_before, gpu.replays_after), limits, facts);
}

/// Adds the check `pcie-errors`, on the highest of the corrected errors that Linux and the GPU counted. The
/// counts are not added up, because they may count the same errors. `by_gpu` holds the GPU's counts for this
/// hop, which may all be unknown.
void add_corrected_errors(const RunMetrics& run, const Hop& hop, const GpuHealth& by_gpu,
                          std::vector<Check>& facts) {
  const std::int64_t by_linux = rise(hop.correctable_before, hop.correctable_after);
  const std::int64_t highest = std::max({by_linux, by_gpu.pcie_corrected, by_gpu.naks, by_gpu.c2c_errors});
  add_count(run, hop, Quantity::pcie_errors, highest, limits_of_corrected_errors(run, hop), facts);
}

/// Adds the check on uncorrected errors, which warns from one error on. Only the count by Linux can fail it,
/// with more than two errors, because the GPU's count may include corrected ones. The check shows the count
/// by Linux if that fails, and otherwise the higher of the two counts.
void add_uncorrected_errors(const RunMetrics& run, const Hop& hop, const GpuHealth& by_gpu,
                            std::vector<Check>& facts) {
  const std::int64_t by_linux = rise(hop.uncorrectable_before, hop.uncorrectable_after);
  const bool linux_count_fails = static_cast<double>(by_linux) > thresholds.most_uncorrected_errors;
  if (linux_count_fails || by_linux >= by_gpu.pcie_uncorrected) {
    add_count(run, hop, Quantity::uncorrected, by_linux,
              {.warn = 0, .fail = thresholds.most_uncorrected_errors}, facts);
  } else {
    add_count(run, hop, Quantity::uncorrected, by_gpu.pcie_uncorrected, {.warn = 0}, facts);
  }
}

/// Adds the check on how often the link retrained, which can only warn. For example, a run of 30 s is allowed
/// 10 + 2 * 30 = 70 recoveries.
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
  // Linux counts errors on every hop. The GPU counts only those on its own link, so for any other hop its
  // counts are left unknown.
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
    // If sysfs shows no link, a stand-in hop at depth 0 lets the GPU's own counters be checked all the same.
    const bool has_hops = std::ranges::count(run.facts.hops, gpu.gpu, &Hop::gpu) > 0;
    if (!has_hops) add_error_counts(run, gpu, Hop{.gpu = gpu.gpu}, facts);
    add_counters_check(run, gpu, facts);
  }
}

}  // namespace linksurvey::check
