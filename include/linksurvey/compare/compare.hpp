#pragma once

#include <memory>

#include "linksurvey/compare/comparison.hpp"
#include "linksurvey/model/result.hpp"

namespace linksurvey::compare {

/// Takes runs one at a time, in any order, and keeps only their figures.
class Comparer {
 public:
  explicit Comparer(CompareBy by);
  ~Comparer();

  /// Throws InputError if it would pool simulated results with real ones.
  void add(NodeResult&& result);

  /// Call once. Throws InputError if no run was added.
  Comparison finish();

 private:
  struct Intake;
  std::unique_ptr<Intake> intake_;
};

}  // namespace linksurvey::compare
