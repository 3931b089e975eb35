#pragma once

#include <map>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "linksurvey/model/result.hpp"

namespace linksurvey::output {

struct FigureKey {
  TestKind test;
  Variant variant;
  Direction direction;
  Scope scope;
  Placement placement;
  NumaId numa = no_numa;  ///< Host-memory only

  auto operator<=>(const FigureKey&) const = default;
};

struct PooledFigure {
  std::vector<double> rates;
  std::vector<double> shares;  ///< Of the link's, the card's or the DRAM's theoretical rate, where known
  Measurement example;         ///< The first one
};

/// The measurements of like nodes, by figure.
struct FigurePool {
  void add(const NodeResult& node);

  NodeResult first_node;
  std::vector<std::string> names;
  std::map<FigureKey, PooledFigure> figures;
  std::set<std::string> not_applicable;
};

}  // namespace linksurvey::output
