#include "linksurvey/measure/estimate.hpp"

#include <algorithm>

#include "beside.hpp"
#include "linksurvey/support/units.hpp"
#include "sizing.hpp"

namespace linksurvey::measure {
namespace {

// These costs were measured on the hardware that docs/performance.md describes.
constexpr double driver_start_seconds = 0.16;
constexpr double context_seconds = 0.04;
constexpr double exit_seconds = 0.08;
/// What each of CUDA's work queues adds to making and ending a context.
constexpr double work_queue_seconds = 0.018;
/// A guess at the extra time that several ranks need to start, with or without MPI.
constexpr double several_ranks_start_seconds = 0.5;
constexpr double pin_bytes_per_second = 12 * gigabyte;
constexpr double touch_bytes_per_second = 30 * gigabyte;
constexpr double round_overhead_seconds = 0.003;
constexpr double calibration_seconds = 0.012;
/// Opening all NICs, or writing the scratch file.
constexpr double contender_setup_seconds = 0.15;
/// The rounds that a step takes on average. It takes a second one if its samples scatter.
constexpr double mean_rounds_per_step = 1.2;

/// Estimates how long a round goes on after its window has closed. The last copy has to end, and then any
/// downloaded data are read back to be verified. `rate` is the expected rate of a copy, in bytes per second.
double seconds_after_window(const Plan& plan, const Step& step, const Round& round, double rate) {
  const TestSpec& spec = spec_of(step.test);
  const bool copies_over_host_link = spec.crosses == Crosses::host_link && spec.sizing != Sizing::chase;
  // The GPUs' loads come first. A reference step of `beside` has none, because its NICs or drives run alone.
  const bool has_gpu_load = round.loads.front().maker == Maker::gpu;
  if (!copies_over_host_link || !has_gpu_load) return 0;
  const double last_copy_seconds = round.loads.front().size_bytes / rate;
  if (step.direction == Direction::h2d) return last_copy_seconds;
  // What is read back is the whole buffer, or as much of it as the downloads could write during the window.
  const double read_back_seconds = std::min(plan.buffer_bytes / rate, round.window_seconds);
  return last_copy_seconds + read_back_seconds;
}

/// Estimates the time to allocate memory or to calibrate a kernel when a GPU first runs a test. Each case
/// below selects the test's first direction or variant, and the result is zero for the later ones. `pageable`
/// and `host-memory` allocate as much as two buffers, and `loaded-copy` one.
double first_use_seconds(const Plan& plan, const Step& step) {
  const double touch_buffer_seconds = plan.buffer_bytes / touch_bytes_per_second;
  switch (step.test) {
    case TestKind::pageable:
      return step.direction == Direction::h2d ? 2 * touch_buffer_seconds : 0;
    case TestKind::host_memory:
      return step.variant == Variant::read ? 2 * touch_buffer_seconds : 0;
    case TestKind::loaded_copy:
      return step.direction == Direction::h2d ? touch_buffer_seconds : 0;
    case TestKind::pipeline:
      return step.variant == Variant::serial ? calibration_seconds : 0;
    default:
      return 0;
  }
}

/// Estimates the time to start the NICs, the drives or the command of a `beside` stage. It is zero for other
/// tests.
double seconds_to_start_load(const Plan& plan, const Step& step) {
  if (step.test != TestKind::beside) return 0;
  return step.variant == Variant::command ? plan.beside_wait_seconds : contender_setup_seconds;
}

/// Estimates how long the rounds of one step take on `gpus`. It leaves out what `first_use_seconds` and
/// `seconds_to_start_load` estimate.
double step_seconds(const Plan& plan, const Progress& progress, const Step& step, const GpuList& gpus) {
  const Round round = size_round(plan, progress, step, gpus);
  if (step.purpose == Purpose::setup) {
    // The set-up of `copy` pins the buffers. Other set-ups cost only what this function leaves out.
    return step.test == TestKind::copy ? pinned_bytes(round.buffer_bytes) / pin_bytes_per_second : 0;
  }
  const double rate = expected_rate(progress, step, gpus.front(), Direction::h2d);
  const double one_round = round_overhead_seconds + round.lead_seconds + round.window_seconds +
                           seconds_after_window(plan, step, round, rate);
  if (step.test == TestKind::beside) return one_round;  // It never gets a second round.
  return one_round * (step.test == TestKind::soak ? soak_rounds(step) : mean_rounds_per_step);
}

}  // namespace

std::vector<StageEstimate> estimate_stages(const Plan& plan, const NodeResult& node) {
  const Progress progress{.result = node};
  const double launch = node.gpus.size() > 1 ? several_ranks_start_seconds : 0;
  const double context = context_seconds + plan.work_queues * work_queue_seconds;
  std::vector<StageEstimate> stages{
      {.name = "start and exit", .seconds = launch + driver_start_seconds + context + exit_seconds}};
  const Step* last_setup = nullptr;
  for (const Step& step : plan.steps) {
    GpuList gpus = step.gpus;
    std::erase_if(gpus, [&](GpuPosition gpu) {
      return obstacle_to(step, node, gpu).cause != Cause::none ||
             obstacle_beside(step, progress, gpu).cause != Cause::none;
    });
    if (gpus.empty()) continue;
    const bool begins_stage = stages.back().name != stage_name(step);
    if (begins_stage)
      stages.push_back({.name = stage_name(step), .seconds = seconds_to_start_load(plan, step)});
    ++stages.back().steps;
    stages.back().seconds += step_seconds(plan, progress, step, gpus);
    // If a set-up step has prepared this test on all GPUs at once, the first use was counted there.
    const bool is_prepared = last_setup != nullptr && stage_name(*last_setup) == stage_name(step) &&
                             last_setup->variant == step.variant && last_setup->direction == step.direction;
    if (!is_prepared) stages.back().seconds += first_use_seconds(plan, step);
    if (step.purpose == Purpose::setup) last_setup = &step;
  }
  return stages;
}

}  // namespace linksurvey::measure
