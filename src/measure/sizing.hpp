#pragma once

#include "linksurvey/measure/planner.hpp"

namespace linksurvey::measure {

/// What still scatters after a second round drifts too slowly for a third to settle it.
inline constexpr int max_sampled_rounds = 2;

/// Why a GPU takes no part in a step. The cause is `none` where it can.
struct Obstacle {
  Cause cause = Cause::none;
  std::string reason;
};

Obstacle obstacle_to(const Step& step, const NodeResult& node, GpuPosition gpu);

/// The figure of that GPU at the step's scope and placement, stored or not. Null where there is none.
const Measurement* earlier_figure(const Progress& progress, const Step& step, GpuPosition gpu, TestKind test,
                                  Variant variant, Direction direction);

/// The rate that one of the step's streams should reach, from earlier figures or else from the link.
double expected_rate(const Progress& progress, const Step& step, GpuPosition gpu, Direction direction);

/// The step's next round for these GPUs, with copies and window sized to their expected rates.
Round size_round(const Plan& plan, const Progress& progress, const Step& step, const GpuList& gpus);

/// How many rounds make one point of a soak.
int soak_rounds(const Step& step);

}  // namespace linksurvey::measure
