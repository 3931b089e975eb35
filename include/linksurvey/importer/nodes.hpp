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

/// Whether the text can be a node's name. It must be printable, neither empty nor too long, and free of the
/// blanks, commas and brackets that would break a host list.
bool is_node_name(std::string_view name);

/// Decides which calls ran on the same host, and names the hosts. Where the logs leave doubt, the calls
/// become separate nodes. If `node`, the value of --node, is not empty, all calls belong to that node, and
/// InputError is thrown if they come from more than one host. In both cases, calls that stop between two
/// tests are first marked as cut off, and an empty "n1.err" beside "n1.out" is dropped.
std::vector<LoggedNode> group_by_node(std::vector<Call> calls, const std::string& node);

/// Joins a node's calls into runs, and hands each run to `take`. The runs get the partition, job and version
/// of `identity`. GPUs that the logs do not name get `model`. If that is empty too, they get a model such as
/// "unnamed GPU in partition h100".
void make_runs(const LoggedNode& node, const NodeRecord& identity, const std::string& model,
               const std::function<void(const NodeResult&)>& take);

}  // namespace linksurvey::importer
