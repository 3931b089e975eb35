#pragma once

#include <variant>

#include "linksurvey/check/table.hpp"

namespace linksurvey::check {

/// How the nodes of one hardware class stand against one line of the criteria.
struct Requirement {
  /// GB/s for each GPU, nanoseconds under a ceiling, or text. NaN or empty where nothing was measured.
  using Value = std::variant<double, std::string>;

  std::string hardware_class;
  std::string name;
  std::string_view kind;    ///< "floor", "expected", "ceiling" or "exact"
  Value required;           ///< At the worst position
  double allowed_loss = 0;  ///< The share by which a rate may be under `required`. Only "expected" allows any
  Value worst;
  Value median;  ///< Of text, the most common
  std::string worst_node;
  GpuPosition worst_gpu = no_gpu;
  double margin = unknown_quantity;  ///< Of the worst value on the good side of what is required, as a share
  int nodes = 0;
  int unmet = 0;         ///< Nodes that miss it, which includes the next two
  int not_measured = 0;  ///< Nodes on which it has no result
  int waived = 0;        ///< Nodes that miss it with a waiver
};

/// How one node stands against one line of the criteria. Each count in its `requirement` is 0 or 1.
struct Standing {
  std::size_t order = 0;  ///< Identifies the line within its class, and sorts the lines
  Requirement requirement;
  std::vector<Requirement::Value> values;  ///< One for each part that the line applies to
  int line = 0;                            ///< In the criteria file: that of the rate, or else of its class
  /// The line's name in text for people, such as "copy h2d alone near". `requirement.name` has "solo" there.
  std::string words;
};

/// Returns how the node stands against each line of its criteria, or nothing if no class of the criteria
/// applies. The key `tests` gets no standing. All is read from the node's table, so the contract and the
/// verdict use the same values.
std::vector<Standing> standings_of(const std::string& node, const NodeTable& table);

/// Sums up the standings of all nodes into one requirement for each class and line of the criteria. A
/// requirement has the values of its worst node, the counts of all nodes, and the median of their values. Of
/// nodes that are equally bad, the first is named.
std::vector<Requirement> requirements_of(const std::vector<std::vector<Standing>>& nodes);

}  // namespace linksurvey::check
