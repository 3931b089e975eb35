#pragma once

#include <functional>
#include <string>
#include <vector>

#include "linksurvey/results/result_set.hpp"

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

/// The run as it would be if it had been killed after its first copies.
NodeResult cut_short(NodeResult run);

/// The run with only the tests of the quick profile.
NodeResult as_quick(NodeResult run);

/// Adds a soak, in which each GPU moves that share of its healthy rate in each second.
void add_soak(NodeResult& run, int seconds, const std::function<double(int gpu, int second)>& share);

results::ResultSet fleet_of(std::vector<NodeResult> runs);

}  // namespace linksurvey::check
