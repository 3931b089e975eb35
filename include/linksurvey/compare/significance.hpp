#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string_view>

#include "linksurvey/model/column.hpp"
#include "linksurvey/model/enums.hpp"

namespace linksurvey::compare {

inline constexpr std::size_t least_nodes_to_compare = 3;

enum class ShiftVerdict : std::uint8_t { within_noise, beyond_noise, too_few_nodes, unlike_settings };
constexpr auto enum_names(ShiftVerdict /*tag*/) {
  return std::to_array<std::string_view>(
      {"within-noise", "beyond-noise", "too-few-nodes", "unlike-settings"});
}

/// How much faster or slower a group of nodes is than a reference group.
struct LevelShift {
  ShiftVerdict verdict = ShiftVerdict::too_few_nodes;
  double change = 0;                 ///< -0.05 is 5% under the reference
  double margin = unknown_quantity;  ///< The smallest change that would have been beyond noise
  bool paired = false;  ///< Whether only the nodes in both groups counted, each compared with itself
};

/// One positive value for each node, by its name. The GPUs of a node share memory, firmware and cooling, so
/// they do not count as independent samples.
using NodeLevels = std::map<std::string_view, double>;

/// Returns how much `other` differs from `reference`, and whether that is beyond noise. It uses Yuen's t-test
/// on the logarithms, which leaves out the slowest and the fastest fifth, so that a few faulty nodes neither
/// cause nor hide a difference. If most nodes of the smaller side are on both sides, only those count, and
/// each is compared with itself. `risk` is the chance of calling equal groups different. Neither side may be
/// empty.
LevelShift shift_between(const NodeLevels& reference, const NodeLevels& other, double risk);

/// Returns the critical value of a two-sided t-test: noise alone exceeds that many standard errors with
/// probability `risk`. For example, a risk of 0.05 and 10 degrees of freedom give 2.23.
double student_limit(double risk, int degrees_of_freedom);

}  // namespace linksurvey::compare
