#pragma once

#include "linksurvey/measure/planner.hpp"

namespace linksurvey::measure {

/// A rate that still scatters after two rounds is drifting with the host, and a third round would not help.
inline constexpr int max_sampled_rounds = 2;

/// Why a GPU takes no part in a step. The cause is `none` if nothing keeps it out.
struct Obstacle {
  Cause cause = Cause::none;
  std::string reason;
};

/// Returns why the GPU cannot run the step: it is not ready, it cannot do this kind of test, or the step's
/// NUMA node cannot be used. The cause is `none` if it can run. `obstacle_beside` checks the loads of
/// `beside`.
Obstacle obstacle_to(const Step& step, const NodeResult& node, GpuPosition gpu);

/// Returns the GPU's successful result or reference with that test, variant and direction, or null if there
/// is none. Only the scope and the placement are taken from `step`.
const Measurement* earlier_row(const Progress& progress, const Step& step, GpuPosition gpu, TestKind test,
                               Variant variant, Direction direction);

/// Returns the rate that one of the step's streams should reach. That is the GPU's measured copy rate, or a
/// guess from its link if there is none yet. A copy from pageable memory is expected to reach half of it.
double expected_rate(const Progress& progress, const Step& step, GpuPosition gpu, Direction direction);

/// Returns the step's next round for these GPUs, with copies and a window that suit their expected rates. In
/// `beside`, the round also has the contenders' loads. The round of a set-up step has no window.
Round size_round(const Plan& plan, const Progress& progress, const Step& step, const GpuList& gpus);

/// Returns how many rounds make one point of a soak, so that no round's window is longer than a second.
int soak_rounds(const Step& step);

}  // namespace linksurvey::measure
