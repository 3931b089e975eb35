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
/// InputError is thrown if they come from more than one host.
///
/// Before it groups the calls, it marks those that stop between two tests as cut off, and drops the call of
/// an empty "n1.err" that has an "n1.out" beside it.
std::vector<LoggedNode> group_by_node(std::vector<Call> calls, const std::string& node);

/// Joins a node's calls into runs, and hands each run to `take`. The runs get the partition, job and version
/// of `identity`. A GPU whose model is not in the logs gets `model`. If `model` is empty, it gets one such as
/// "unnamed GPU in partition h100".
void make_runs(const LoggedNode& node, const NodeRecord& identity, const std::string& model,
               const std::function<void(const NodeResult&)>& take);

}  // namespace linksurvey::importer
