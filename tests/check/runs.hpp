#pragma once

#include <functional>
#include <string>
#include <vector>

#include "linksurvey/check/verdict.hpp"

namespace linksurvey::check {

/// A standard run of four healthy Gen4 GPUs, two behind each of two switches, all on the first of two
/// sockets.
NodeResult healthy_run(const std::string& name);

/// Healthy runs of n1, n2 and so on.
std::vector<NodeResult> healthy_runs(int nodes);

/// The same node once more, later: in the same job where `job` is "1".
NodeResult run_again(const NodeResult& run, const std::string& job);

using RowFilter = std::function<bool(const Measurement&)>;

bool over_host_link(const Measurement& row);

/// Multiplies the rates of those rows of these GPUs.
void scale_rows(NodeResult& run, const std::vector<int>& gpus, double factor,
                const RowFilter& wanted = over_host_link);

/// Takes the figures from those rows of the GPU.
void fail_rows(NodeResult& run, int gpu, Cause cause, const RowFilter& wanted = over_host_link);

RowFilter rows_of(TestKind test);
RowFilter rows_of(Scope scope);
RowFilter rows_of(Placement placement);

Hop& hop_of(NodeResult& run, int gpu, int depth);

Verdict verdict_of(std::vector<NodeResult> runs, const std::string& criteria = "");

/// Every finding above info, as "n1 fail slow-link GPU 2".
std::vector<std::string> troubles_of(const Verdict& verdict);
std::vector<std::string> troubles_of(std::vector<NodeResult> runs, const std::string& criteria = "");

}  // namespace linksurvey::check
