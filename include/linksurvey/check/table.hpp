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
  bool is_latest = true;                    ///< `job` is the node's newest
  bool is_order_in_doubt = false;  ///< A check that does not pass is from a job that may really be later
  std::vector<Check> checks;

  Status status() const { return worst_status(checks); }
};

class Classes;

/// Builds the table of any node of a fleet. A large fleet has millions of checks, so they are not kept.
class FleetTables {
 public:
  /// Works out the levels of all classes. `criteria` may be null. It throws InputError if the criteria were
  /// made from simulated nodes and the runs are real. `also_expected` names nodes that are to be judged even
  /// if no file mentions them.
  FleetTables(const results::ResultSet& fleet, const Criteria* criteria,
              const std::vector<std::string>& also_expected = {});
  ~FleetTables();

  /// In host order.
  const std::vector<FleetNode>& nodes() const { return nodes_; }

  /// Calls `visit` with the node's table as it stood after each of its jobs, oldest first. A node that never
  /// reported gets one table, which says so. Any thread may call this. The tables point into this object, the
  /// results and the criteria.
  void for_each_table(const FleetNode& node, const std::function<void(NodeTable&&)>& visit) const;

  /// Returns the table after the node's newest job, which gives its status today.
  NodeTable latest_table(const FleetNode& node) const;

 private:
  void add_node_checks(const FleetNode& node, bool is_silent, NodeTable& table) const;
  void apply_any_waivers(const FleetNode& node, NodeTable& table) const;

  const results::ResultSet& fleet_;
  const Criteria* criteria_;
  bool has_surveys_;  ///< False where all runs are imported logs
  std::vector<FleetNode> nodes_;
  std::unique_ptr<const Classes> classes_;
};

/// Returns the names of `listed` in the same order. A name that matches a node which reported is replaced by
/// that node's own spelling.
std::vector<std::string> as_reported(std::vector<std::string> listed, const results::ResultSet& fleet);

/// Returns the options for a `linksurvey run` that repeats every check that fails or is incomplete. If the
/// node only warns, that run repeats the checks that warn. The text is empty if all checks pass, if the node
/// has only imported logs, or if no run shows which tests to repeat.
std::string rerun_options(const NodeTable& table);

}  // namespace linksurvey::check
