#pragma once

#include <string>

#include "linksurvey/measure/plan.hpp"

namespace linksurvey::output {

/// One node's progress on standard error: a line that is rewritten on a terminal, and in a batch log a
/// plain line for each stage.
class ProgressPrinter {
 public:
  explicit ProgressPrinter(std::string node);

  void show(const measure::Plan& plan, std::size_t step);

  /// Makes way for other output.
  void clear();

 private:
  std::string node_;
  bool on_terminal_;
  std::string stage_;
  double began_;
};

}  // namespace linksurvey::output
