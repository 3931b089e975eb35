#pragma once

#include <compare>
#include <cstddef>

#include "linksurvey/model/result.hpp"

namespace linksurvey::store {

/// How far a run had got when one copy of it was saved. A copy is the run as one file holds it. For example,
/// a part file and a survey may both have the same run. Every command keeps the greatest copy. The members
/// are compared in order, so the most important is first.
struct Completeness {
  bool finished = false;
  std::size_t measurements = 0;
  bool has_ended = false;
  /// More count as further, because a run can lose GPUs as it goes on, but never gets one back.
  std::ptrdiff_t lost_gpus = 0;
  double seconds = 0;

  auto operator<=>(const Completeness&) const = default;
};

Completeness completeness_of(const NodeResult& result);

}  // namespace linksurvey::store
