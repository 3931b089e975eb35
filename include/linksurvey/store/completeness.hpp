#pragma once

#include <compare>
#include <cstddef>

#include "linksurvey/model/result.hpp"

namespace linksurvey::store {

/// Says how far a run had got when it was saved in one file. A part file and a survey may hold the same run
/// at different stages, and every command then uses the copy that compares as greater. The members are
/// compared in order, so the most important is first.
struct Completeness {
  bool finished = false;  ///< The run completed its plan.
  std::size_t measurements = 0;
  bool has_ended = false;  ///< It finished, was interrupted or was refused, and was not simply cut off.
  /// A higher count means a later stage, because a GPU can fail during a run, but never becomes ready again.
  std::ptrdiff_t gpus_not_ready = 0;
  double seconds = 0;

  auto operator<=>(const Completeness&) const = default;
};

Completeness completeness_of(const NodeResult& result);

}  // namespace linksurvey::store
