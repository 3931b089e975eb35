#include "linksurvey/predict/predict.hpp"

#include <algorithm>
#include <limits>
#include <map>
#include <vector>

namespace linksurvey::predict {
namespace {

// Both were measured on an H200: the gap between two queued kernels, and the delay before a stream starts
// work that waited for another stream.
constexpr double kernel_gap_seconds = 1.7e-6;
constexpr double handover_seconds = 3e-6;
// Also measured on an H200: the gap between two copies doubles while the other direction is busy.
constexpr double duplex_latency_factor = 2;
constexpr double never = std::numeric_limits<double>::infinity();

/// One direction's copy engine, working through its chunks in order.
struct CopyEngine {
  double chunk_bytes;
  double alone_rate;
  double duplex_rate;
  std::vector<double> ready_at;     ///< When each chunk may start; it grows as that becomes known
  std::size_t done = 0;             ///< How many chunks it has finished
  double free_at = 0;               ///< When its last finished copy ended, plus the gap between two copies
  double bytes_left = chunk_bytes;  ///< Of the current chunk

  /// Returns when its current chunk started or will start. That is `never` if all chunks are done, or if it
  /// is not yet known when the current one will be ready.
  double starts_at() const { return done < ready_at.size() ? std::max(ready_at[done], free_at) : never; }

  /// Whether a chunk is ready or under way. This is also true in the gap between two copies.
  bool has_work(double now) const { return done < ready_at.size() && ready_at[done] <= now; }

  /// Returns this engine's rate at `now`. That is 0 if it is idle, its duplex rate if `other` is copying too,
  /// and otherwise its rate alone.
  double rate_at(double now, const CopyEngine& other) const {
    if (starts_at() > now) return 0;
    return other.starts_at() <= now ? duplex_rate : alone_rate;
  }

  /// Returns when it will finish its current chunk at this rate or, if it is idle, when it will start the
  /// next.
  double next_event(double now, double rate) const {
    return rate > 0 ? now + bytes_left / rate : starts_at();
  }

  /// Lets the engine copy at `rate` from the time `now` to `until`, which must not be after its `next_event`.
  /// Returns whether that completed a chunk. The next chunk must then wait for `gap_seconds`.
  bool advance(double now, double until, double rate, double gap_seconds) {
    if (rate == 0) return false;
    if (next_event(now, rate) > until) {
      bytes_left -= rate * (until - now);
      return false;
    }
    ++done;
    bytes_left = chunk_bytes;
    // A workload with no bytes in this direction makes no copies, so there is no gap.
    free_at = until + (chunk_bytes > 0 ? gap_seconds : 0);
    return true;
  }
};

}  // namespace

double pipelined_seconds(const Workload& work, const TransferRates& rates, int chunks) {
  const double count = chunks;
  // All uploads are ready at time 0. Each download becomes ready in the loop, when its kernel's end is known.
  CopyEngine up{.chunk_bytes = work.upload_bytes / count,
                .alone_rate = rates.h2d,
                .duplex_rate = rates.duplex_h2d,
                .ready_at = std::vector<double>(chunks, 0)};
  CopyEngine down{
      .chunk_bytes = work.download_bytes / count, .alone_rate = rates.d2h, .duplex_rate = rates.duplex_d2h};
  double kernel_ends = 0;
  // Step from each start or end of a copy to the next, because each direction's rate depends on whether the
  // other is busy.
  for (double now = 0; down.done < static_cast<std::size_t>(chunks);) {
    const double up_rate = up.rate_at(now, down);
    const double down_rate = down.rate_at(now, up);
    const double until = std::min(up.next_event(now, up_rate), down.next_event(now, down_rate));
    const bool both_have_work = up.has_work(now) && down.has_work(now);
    const double gap_seconds = rates.copy_latency_seconds * (both_have_work ? duplex_latency_factor : 1);
    down.advance(now, until, down_rate, gap_seconds);
    const bool chunk_is_uploaded = up.advance(now, until, up_rate, gap_seconds);
    if (chunk_is_uploaded) {
      // The chunk's kernel starts after its upload and after the kernel before it. Its download may follow.
      kernel_ends =
          std::max(kernel_ends + kernel_gap_seconds, until + handover_seconds) + work.kernel_seconds / count;
      down.ready_at.push_back(kernel_ends + handover_seconds);
    }
    now = until;
  }
  return down.free_at;  // This is the end of the last download, plus the gap that follows a copy.
}

double textbook_bound_seconds(const Workload& work, const TransferRates& rates) {
  return std::max({work.upload_bytes / rates.h2d, work.kernel_seconds, work.download_bytes / rates.d2h});
}

double true_bound_seconds(const Workload& work, const TransferRates& rates) {
  // Both directions run at their duplex rates until one has finished. The other then moves its remaining
  // bytes at its one-way rate. So one of the two terms of `one_way_seconds` is zero.
  const double duplex_seconds =
      std::min(work.upload_bytes / rates.duplex_h2d, work.download_bytes / rates.duplex_d2h);
  const double one_way_seconds = (work.upload_bytes - duplex_seconds * rates.duplex_h2d) / rates.h2d +
                                 (work.download_bytes - duplex_seconds * rates.duplex_d2h) / rates.d2h;
  return std::max(work.kernel_seconds, duplex_seconds + one_way_seconds);
}

int best_chunk_count(const Workload& work, const TransferRates& rates) {
  std::map<int, double> times;
  double best = never;
  for (int chunks = 1; chunks <= max_predicted_chunks; chunks *= 2) {
    times[chunks] = pipelined_seconds(work, rates, chunks);
    best = std::min(best, times[chunks]);
  }
  const auto is_nearly_best = [&](const auto& entry) { return entry.second <= 1.01 * best; };
  // The map is sorted by the number of chunks, so the first match has the fewest.
  return std::ranges::find_if(times, is_nearly_best)->first;
}

}  // namespace linksurvey::predict
