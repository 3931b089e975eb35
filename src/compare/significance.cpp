#include "linksurvey/compare/significance.hpp"

#include <algorithm>
#include <boost/math/distributions/students_t.hpp>
#include <cmath>
#include <numeric>
#include <vector>

namespace linksurvey::compare {
namespace {

/// In a large group even a tiny shift is significant. Shifts under 1% are ignored, because one run differs
/// from the next by about that much.
constexpr double least_real_shift = 0.01;

/// An estimated mean, with the variance and the degrees of freedom that a t-test needs.
struct TrimmedLevel {
  double mean = 0;
  double variance = 0;  ///< Of that mean
  double freedom = 0;
};

/// The mean without the lowest and the highest fifth of the values, and its variance by Yuen's method.
TrimmedLevel trimmed_level(std::vector<double> values) {
  std::ranges::sort(values);
  const std::ptrdiff_t cut = std::ssize(values) / 5;
  const auto kept = static_cast<double>(std::ssize(values) - 2 * cut);
  const double mean = std::accumulate(values.begin() + cut, values.end() - cut, 0.0) / kept;
  if (kept < 2) return {mean};

  // For the variance, each trimmed value is replaced by the nearest one that was kept (winsorizing).
  std::fill_n(values.begin(), cut, values[cut]);
  std::fill_n(values.rbegin(), cut, values.rbegin()[cut]);
  const double centre = std::accumulate(values.begin(), values.end(), 0.0) / values.size();
  double squares = 0;
  for (const double value : values) squares += (value - centre) * (value - centre);
  return {mean, squares / (kept * (kept - 1)), kept - 1};
}

TrimmedLevel trimmed_log_level(const NodeLevels& levels) {
  std::vector<double> logs;
  for (const auto& [node, level] : levels) logs.push_back(std::log(level));
  return trimmed_level(std::move(logs));
}

/// The difference between two independent means, with Welch's degrees of freedom.
TrimmedLevel gap_between_levels(const TrimmedLevel& from, const TrimmedLevel& to) {
  const double variance = from.variance + to.variance;
  if (variance == 0 || from.freedom == 0 || to.freedom == 0) return {to.mean - from.mean, 0, 1};
  const double share = from.variance / variance;
  return {to.mean - from.mean, variance,
          1 / (share * share / from.freedom + (1 - share) * (1 - share) / to.freedom)};
}

}  // namespace

double student_limit(double risk, int degrees_of_freedom) {
  return boost::math::quantile(
      boost::math::complement(boost::math::students_t(degrees_of_freedom), risk / 2));
}

LevelShift shift_between(const NodeLevels& reference, const NodeLevels& other, double risk) {
  std::vector<double> own_changes;
  for (const auto& [node, level] : other) {
    if (const auto before = reference.find(node); before != reference.end())
      own_changes.push_back(std::log(level / before->second));
  }
  const std::size_t smaller = std::min(reference.size(), other.size());
  // If most nodes of the smaller side are on both sides, each of them is compared with itself.
  const bool paired = 2 * own_changes.size() > smaller;
  const TrimmedLevel gap = paired
                               ? trimmed_level(own_changes)
                               : gap_between_levels(trimmed_log_level(reference), trimmed_log_level(other));
  const double change = std::expm1(gap.mean);
  if ((paired ? own_changes.size() : smaller) < least_nodes_to_compare)
    return {ShiftVerdict::too_few_nodes, change};

  const int freedom = std::max(1, static_cast<int>(gap.freedom));
  // The gap is between logarithms. It is judged as the share by which the larger side exceeds the smaller.
  const double noise = std::expm1(student_limit(risk, freedom) * std::sqrt(gap.variance));
  const double margin = std::max(noise, least_real_shift);
  const bool is_beyond_noise = std::expm1(std::abs(gap.mean)) > margin;
  return {is_beyond_noise ? ShiftVerdict::beyond_noise : ShiftVerdict::within_noise, change, margin};
}

}  // namespace linksurvey::compare
