#pragma once

#include <functional>
#include <string>
#include <vector>

#include "linksurvey/importer/calls.hpp"
#include "linksurvey/model/result.hpp"

namespace linksurvey::importer {

struct LoggedNode {
  std::string name;
  bool is_named_after_file = false;
  std::vector<Call> calls;
};

/// Whether a host list can hold this name.
bool is_node_name(std::string_view name);

/// Decides which calls ran on the same host, and names the hosts. Where the logs leave that open, the calls
/// become separate nodes. With `node`, all calls belong to that node, and InputError is thrown if they come
/// from more than one host.
std::vector<LoggedNode> group_by_node(std::vector<Call> calls, const std::string& node);

/// Joins a node's calls into runs, and hands each run to `take`. The runs get the partition, job and version
/// of `identity`. GPUs that the logs do not name get `model`.
void make_runs(const LoggedNode& node, const NodeRecord& identity, const std::string& model,
               const std::function<void(const NodeResult&)>& take);

}  // namespace linksurvey::importer
