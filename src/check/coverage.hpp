#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "rule_context.hpp"

namespace linksurvey::check {

/// Collects what a pass does not vouch for: tests that were not run, and references that were not there.
class Coverage {
 public:
  /// `runs` are those of the job that decides for a node.
  void add(std::span<const RuleContext> runs);

  /// One for each kind of omission, with the nodes that it concerns.
  std::vector<std::string> sentences() const;

 private:
  std::size_t nodes_ = 0;
  std::map<std::string, std::vector<std::string>> nodes_by_omission_;
};

}  // namespace linksurvey::check
