#include "linksurvey/measure/reducer.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "linksurvey/support/statistics.hpp"

namespace linksurvey::measure {
namespace {

/// Fits time = latency + size / peak to one sweep of at least three sizes. The latency is the median time of
/// the smallest third of the sizes. The peak is the median rate of the largest third, but of at most three
/// sizes, with the latency taken out. So with 16 sizes, the 5 smallest and the 3 largest count. The sizes
/// between them are left out, because the driver changes its method there.
SweepFit fit_sizes(std::vector<const Measurement*> points) {
  std::ranges::sort(points, {}, &Measurement::size_bytes);
  const auto seconds_of = [](const Measurement* point) {
    return point->size_bytes / point->bytes_per_second;
  };
  const std::size_t third = points.size() / 3;

  std::vector<double> small_times;
  small_times.reserve(third);
  for (std::size_t index = 0; index < third; ++index) small_times.push_back(seconds_of(points[index]));
  const double latency = median(small_times);

  std::vector<double> peaks;
  const std::size_t large_sizes = std::min<std::size_t>(third, 3);
  for (std::size_t index = points.size() - large_sizes; index < points.size(); ++index) {
    const double seconds = seconds_of(points[index]);
    // At most half of the time is taken out, so that too high a latency cannot give an absurd or negative
    // peak.
    const double transfer_seconds = std::max(seconds - latency, seconds / 2);
    peaks.push_back(points[index]->size_bytes / transfer_seconds);
  }
  const double peak = median(peaks);
  // A copy of `latency * peak` bytes spends half of its time on the latency, so it reaches half of the peak.
  return {.gpu = points[0]->gpu,
          .placement = points[0]->placement,
          .direction = points[0]->direction,
          .latency_seconds = latency,
          .peak_bytes_per_second = peak,
          .half_peak_bytes = latency * peak};
}

}  // namespace

std::vector<SweepFit> fit_sweeps(const std::vector<Measurement>& measurements) {
  std::map<std::tuple<GpuPosition, Placement, Direction>, std::vector<const Measurement*>> sweeps;
  for (const Measurement& row : measurements) {
    if (row.test == TestKind::sweep && row.status == Status::ok) {
      sweeps[{row.gpu, row.placement, row.direction}].push_back(&row);
    }
  }
  std::vector<SweepFit> fits;
  for (const auto& [key, points] : sweeps) {
    if (points.size() >= 3) fits.push_back(fit_sizes(points));
  }
  return fits;
}

}  // namespace linksurvey::measure
