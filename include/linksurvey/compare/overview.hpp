#pragma once

#include <string>
#include <vector>

#include "linksurvey/diagnose/verdict.hpp"

namespace linksurvey::compare {

/// The copy rates that `show` prints for a machine. The first three are rates of one GPU.
struct CopyRates {
  EachWay alone;
  EachWay together;  ///< With all GPUs of the node busy
  EachWay far;
  EachWay node_total;
  EachWay sum_alone;  ///< What the node's total would be if its GPUs did not slow each other
};

/// Ties a member of `CopyRates` to its name and to the scope and placement that it is stored under.
struct CopyView {
  std::string_view name;
  EachWay CopyRates::*rates;
  Scope scope;
  Placement placement;
};

inline constexpr auto copy_views = std::to_array<CopyView>({
    {"alone", &CopyRates::alone, Scope::solo, Placement::near},
    {"together", &CopyRates::together, Scope::node, Placement::near},
    {"far", &CopyRates::far, Scope::solo, Placement::far},
});

/// Returns a GPU's rate in a job, which is that of its best undisturbed run, as in the verdict. It is NaN if
/// no run measured it. If a node has only one GPU, its rate alone also serves as its rate together.
double rate_in_job(const results::JobRuns& job, GpuPosition gpu, const MetricKey& key);

/// Returns one GPU's copy rates alone, together and far, each from its best run. `node_total` and `sum_alone`
/// stay NaN.
CopyRates gpu_rates(const results::JobRuns& job, GpuPosition gpu);

/// Returns the median copy rates of several nodes. Each of `jobs` is one node's runs. `alone`, `together` and
/// `far` are medians over all GPUs. `node_total` and `sum_alone` are medians over the nodes, and leave out
/// any node on which some GPU lacks the rate.
CopyRates median_rates(const std::vector<const results::JobRuns*>& jobs);

/// How many seconds a GPU takes to read a word of host memory.
struct Latency {
  double near = unknown_quantity;
  double far = unknown_quantity;
};

/// Returns the GPU's latencies, each from its best run in the job. One that was not measured is NaN.
Latency gpu_latency(const results::JobRuns& job, GpuPosition gpu);

/// Returns the median near and far latencies over all GPUs of several nodes. Each of `jobs` is one node's
/// runs. A GPU whose latency was not measured is left out.
Latency median_latency(const std::vector<const results::JobRuns*>& jobs);

enum class BesideState : std::uint8_t {
  absent,        ///< No such device shares a GPU's uplink, or no command was given
  not_measured,  ///< The device or the command is there, but no GPU has a rate beside it
  measured,
};

/// One GPU's copies beside one kind of load. Each value is the median over the GPUs that had that load.
struct BesideRates {
  Variant load = Variant::none;
  BesideState state = BesideState::absent;
  EachWay rates;
  EachWay cost;                          ///< The share of its rate without the load that the GPU loses
  EachWay load_rates;                    ///< What the NICs or drives moved meanwhile
  double load_alone = unknown_quantity;  ///< What they moved while the GPU was idle
  std::string reason;                    ///< Why it was not measured
};

/// Returns the GPUs' median rates beside the NICs, the drives and the command, in that order. A load with no
/// rate gets the first reason that any node gives for that, or else is `absent`. Each of `jobs` is one node's
/// runs. With `only`, just the GPU at that position of each node counts.
std::vector<BesideRates> beside_rates(const std::vector<const results::JobRuns*>& jobs,
                                      GpuPosition only = no_gpu);

using diagnose::Bottleneck;

/// The name that `show` prints under "limited by". It is "unknown" if the evidence points to no part.
std::string_view bottleneck_name(Bottleneck bottleneck);

/// What a node moves when all of its GPUs copy from or to near memory, and what could limit that. Each rate
/// is a sum over the GPUs, and is 0 if it was not measured.
struct NodeTotal {
  double together = 0;
  double alone = 0;
  double links = 0;   ///< What the links allow: as `alone`, but GPUs that share an uplink count with its rate
  double memory = 0;  ///< The rate of the GPUs' near memory, as the processors measured it
  Bottleneck limited_by = Bottleneck::none;
};

/// Adds up the rates of a node's GPUs in one direction, and names the part that limits the total. If most of
/// the node's copies are slow, the verdict's follow-up experiments name that part. Otherwise it is found by
/// comparing the total with what the links and the memory allow.
NodeTotal node_total(const results::RunMetrics& run, Direction direction,
                     const diagnose::NodeVerdict& verdict);

/// The nodes of one partition and hardware class. The rates are medians. The layout and the limit are those
/// that most of the nodes have.
struct GroupOverview {
  std::string partition;
  results::HardwareClass hardware;
  std::vector<std::string> nodes;
  int gpus_per_node = 0;
  std::vector<GpuList> shared;  ///< The GPUs on each shared uplink
  CopyRates rates;
  Latency latency;
  std::vector<BesideRates> beside;
  Bottleneck limited_by = Bottleneck::undecided;
  Direction direction = Direction::h2d;  ///< The slower direction together, which `limited_by` describes
  std::string typical_node;
};

/// Groups the verdict's nodes by partition and class, and sums up each group. A node counts with its latest
/// surveyed job. If it also has imported logs, the latest of those counts too, in a separate group. A node
/// that reported no GPU is left out.
std::vector<GroupOverview> overview_of(const results::ResultSet& results, const diagnose::Verdict& verdict);

}  // namespace linksurvey::compare
