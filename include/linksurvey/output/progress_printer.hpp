#pragma once

#include <string>

#include "linksurvey/measure/plan.hpp"

namespace linksurvey::output {

/// Prints one node's progress on standard error. On a terminal it rewrites one line. In a batch log it prints
/// a new line for each stage.
class ProgressPrinter {
 public:
  explicit ProgressPrinter(std::string node);

  /// Reports that the run has reached the step with that index in `plan.steps`.
  void show(const measure::Plan& plan, std::size_t step);

  /// Erases the line on a terminal, so that other output can follow.
  void clear();

 private:
  std::string node_;
  bool on_terminal_;
  std::string stage_;
  double began_;
  std::size_t percent_ = 0;
};

}  // namespace linksurvey::output
