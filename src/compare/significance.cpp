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
  if (kept < 2) return {.mean = mean};  // One value has no variance

  // For the variance, each trimmed value is replaced by the nearest one that was kept (winsorizing).
  std::fill_n(values.begin(), cut, values[cut]);
  std::fill_n(values.rbegin(), cut, values.rbegin()[cut]);
  const double centre = std::accumulate(values.begin(), values.end(), 0.0) / values.size();
  double squares = 0;
  for (const double value : values) squares += (value - centre) * (value - centre);
  return {.mean = mean, .variance = squares / (kept * (kept - 1)), .freedom = kept - 1};
}

/// Returns the trimmed mean of the logarithms of the nodes' values.
TrimmedLevel trimmed_log_level(const NodeLevels& levels) {
  std::vector<double> logs;
  for (const auto& [node, level] : levels) logs.push_back(std::log(level));
  return trimmed_level(std::move(logs));
}

/// Returns `to` minus `from`, for two independent means. The degrees of freedom are those of Welch's t-test.
TrimmedLevel difference_between(const TrimmedLevel& from, const TrimmedLevel& to) {
  const double variance = from.variance + to.variance;
  const double difference = to.mean - from.mean;
  // Welch's formula would divide by zero if all values are equal, or if a side has only one.
  if (variance == 0 || from.freedom == 0 || to.freedom == 0)
    return {.mean = difference, .variance = 0, .freedom = 1};
  const double from_share = from.variance / variance;
  const double to_share = 1 - from_share;
  const double freedom = 1 / (from_share * from_share / from.freedom + to_share * to_share / to.freedom);
  return {.mean = difference, .variance = variance, .freedom = freedom};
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
  const TrimmedLevel log_ratio =
      paired ? trimmed_level(own_changes)
             : difference_between(trimmed_log_level(reference), trimmed_log_level(other));
  // expm1 turns the logarithm of a ratio into a relative change: log(0.95) becomes -0.05.
  const double change = std::expm1(log_ratio.mean);
  const std::size_t nodes_compared = paired ? own_changes.size() : smaller;
  if (nodes_compared < least_nodes_to_compare)
    return {.verdict = ShiftVerdict::too_few_nodes, .change = change, .paired = paired};

  const int freedom = std::max(1, static_cast<int>(log_ratio.freedom));
  // `noise` is the largest relative change that chance alone explains at this risk.
  const double noise = std::expm1(student_limit(risk, freedom) * std::sqrt(log_ratio.variance));
  const double margin = std::max(noise, least_real_shift);
  // The test uses the share by which the faster side exceeds the slower, so swapping the sides does not
  // change its result. From 100 to 80 and from 80 to 100 both count as 25%.
  const bool is_beyond_noise = std::expm1(std::abs(log_ratio.mean)) > margin;
  const ShiftVerdict verdict = is_beyond_noise ? ShiftVerdict::beyond_noise : ShiftVerdict::within_noise;
  return {.verdict = verdict, .change = change, .margin = margin, .paired = paired};
}

}  // namespace linksurvey::compare
