#pragma once

#include <span>

#include "linksurvey/measure/reducer.hpp"
#include "sizing.hpp"

// The test `beside`: a GPU's copies while a NIC, a drive or the user's command loads its uplink.

namespace linksurvey::measure {

/// Adds the steps of one `beside` row of the schedule. If no NIC or drive can make a load, there are no steps
/// for it. But if the user asked for that load, one step is added to store why it did not run.
void add_beside_steps(std::vector<Step>& steps, const ScheduledTest& row, const Settings& settings,
                      const NodeResult& node);

/// Returns why nothing can load this GPU's uplink in the step. The cause is `none` if something can, and in
/// every test other than `beside`.
Obstacle obstacle_beside(const Step& step, const Progress& progress, GpuPosition gpu);

/// Adds to the round the loads of the NICs, drives or command that run beside its GPUs, except those that
/// have failed before. A reference step measures those loads alone, so there the GPUs' loads are removed.
void add_contender_loads(const Step& step, const Progress& progress, Round& round);

/// Stores in a GPU's measurement which NICs or drives ran beside it in this round, their total rate, and
/// their rate from the reference step in which the GPU was idle. Those that have failed are named in the
/// measurement's `reason`. It does nothing if none ran beside the GPU.
void add_neighbour_rates(Measurement& measurement, const Step& step, const Progress& progress,
                         const Round& round, std::span<const Outcome> outcomes, Window window);

}  // namespace linksurvey::measure
