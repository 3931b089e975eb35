#pragma once

#include <map>
#include <string>
#include <tuple>

#include "linksurvey/output/figure_pool.hpp"

namespace linksurvey::output {

/// The figures of a survey as a few terminal tables for each partition and GPU model. Nodes are pooled as
/// they come, so a fleet takes no more lines than one node.
class Summary {
 public:
  void add(const NodeResult& node);
  std::string text() const;

 private:
  std::map<std::tuple<std::string, std::string, std::size_t>, FigurePool> pools_;
};

}  // namespace linksurvey::output
