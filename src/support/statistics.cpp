#include "linksurvey/support/statistics.hpp"

#include <algorithm>
#include <cmath>

namespace linksurvey::inline support {

double sorted_quantile(std::span<const double> sorted, double share) {
  if (sorted.empty()) return NAN;
  const double position = share * static_cast<double>(sorted.size() - 1);
  const auto below = static_cast<std::size_t>(position);
  const std::size_t above = std::min(below + 1, sorted.size() - 1);
  return std::lerp(sorted[below], sorted[above], position - static_cast<double>(below));
}

double quantile(std::vector<double> values, double share) {
  std::ranges::sort(values);
  return sorted_quantile(values, share);
}

double median(std::vector<double> values) { return quantile(std::move(values), 0.5); }

double robust_deviation(std::vector<double> values) {
  constexpr double normal_scale = 1.4826;
  const double centre = median(values);
  for (double& value : values) value = std::abs(value - centre);
  return normal_scale * median(std::move(values));
}

}  // namespace linksurvey::inline support
