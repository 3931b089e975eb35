#pragma once

#include <functional>
#include <memory>

#include "linksurvey/check/criteria.hpp"
#include "linksurvey/check/peers.hpp"
#include "linksurvey/results/result_set.hpp"

namespace linksurvey::check {

/// A node that reported, or that was expected to.
struct FleetNode {
  std::string name;
  const results::NodeHistory* history = nullptr;  ///< Null if it never reported
  std::optional<ExpectedNode> expected;
};

/// A node's table of checks as it stood after one job. The pointers are null for a node that never reported.
struct NodeTable {
  const results::JobRuns* job = nullptr;
  const results::RunMetrics* hardware = nullptr;  ///< The run that shows which parts the node has
  const Peers* peers = nullptr;
  const ClassCriteria* criteria = nullptr;  ///< Null too where no class of the criteria applies
  bool is_latest = true;
  bool is_order_in_doubt = false;  ///< The job before this one may really have been the later
  std::vector<Check> checks;

  Status status() const { return worst_status(checks); }
};

class Classes;

/// Builds the table of any node of a fleet. A large fleet has millions of checks, so they are not kept.
class FleetTables {
 public:
  /// `criteria` may be null. Throws InputError where they do not fit the runs. `also_expected` are names of
  /// nodes that are to be judged even if no file mentions them.
  FleetTables(const results::ResultSet& fleet, const Criteria* criteria,
              const std::vector<std::string>& also_expected = {});
  ~FleetTables();

  /// In host order.
  const std::vector<FleetNode>& nodes() const { return nodes_; }

  /// Calls `visit` after each of the node's jobs, oldest first, or once if it has none. Any thread may call
  /// it. The tables point into this object, the results and the criteria.
  void for_each_table(const FleetNode& node, const std::function<void(NodeTable&&)>& visit) const;

  NodeTable latest_table(const FleetNode& node) const;

 private:
  void add_node_checks(const FleetNode& node, bool is_silent, NodeTable& table) const;
  void finish(const FleetNode& node, NodeTable& table) const;

  const results::ResultSet& fleet_;
  const Criteria* criteria_;
  bool has_surveys_;  ///< False where all runs are imported logs
  std::vector<FleetNode> nodes_;
  std::unique_ptr<const Classes> classes_;
};

/// `listed`, with each name spelled as the node that reported under it.
std::vector<std::string> as_reported(std::vector<std::string> listed, const results::ResultSet& fleet);

/// The options of the `linksurvey run` that repeats every check of the table that does not pass. Empty where
/// there is none, or nothing is known of what was asked.
std::string rerun_options(const NodeTable& table);

}  // namespace linksurvey::check
