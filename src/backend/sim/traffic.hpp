#pragma once

#include "linksurvey/measure/round.hpp"
#include "node_model.hpp"

namespace linksurvey::sim {

/// Whether that memory is really near the GPU, whatever the topology shows. With several sockets, all memory
/// of the GPU's socket is near. With one socket, only the GPU's own NUMA nodes are.
bool is_near(const Chassis& chassis, const GpuWiring& wiring, NumaId numa);

bool crosses_host_link(TestKind test);

/// Whether `fault` is a `scale` fault that affects `test` in at least one direction. `moving_as` is the test
/// whose rates its transfers use. For example, a pipeline moves its data at the rates of `copy` and `duplex`,
/// so their faults affect it too. Most tests use their own rates, and pass the same value twice.
bool scale_acts_on(const Fault& fault, TestKind test, TestKind moving_as);

/// Returns the product of the factors of the GPU's `scale` faults that act on this test and direction. It is
/// 1 if there are none.
double scale_factor(const GpuModel& gpu, TestKind test, TestKind moving_as, Direction direction);

/// As the `direction` of `shared_rates`, this means uploads and downloads at the same time.
inline constexpr Direction both_directions = Direction::none;

/// Returns the rates of the load `own`, without noise, while it shares links and memory with the round's
/// other loads. All GPUs start from the healthy rates of the test `moving_as`. They transfer in `direction`,
/// which may be `both_directions`. An idle direction has the rate 0.
BothWays shared_rates(const NodeModel& node, const measure::Round& round, const measure::Load& own,
                      TestKind moving_as, Direction direction);

/// Returns the first GPU on the uplink of the NIC or drive that makes this load. It need not be the GPU that
/// the round tests. The load must have the address of one of the node's neighbours.
const GpuModel& first_gpu_on_uplink(const NodeModel& node, const measure::Load& load);

/// Returns the rate of a NIC or a drive while every load of the round runs. `own` must refer to an element of
/// `round.loads`, and not to a copy of one.
double contender_rate(const NodeModel& node, const measure::Round& round, const measure::Load& own);

}  // namespace linksurvey::sim
