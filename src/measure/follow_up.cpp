#include "linksurvey/measure/follow_up.hpp"

#include <algorithm>

#include "gpu_sets.hpp"
#include "linksurvey/model/host_link.hpp"
#include "sizing.hpp"

namespace linksurvey::measure {
namespace {

/// A copy under this share of its expected rate is slow. A check usually fails only under 90%, so the
/// experiments begin a little before that.
constexpr double slow_share = 0.92;

/// A step that names no test is a `copy`, and the two near ones use the cached buffer. The order saves
/// set-ups: the first experiment needs the largest buffer, and far memory comes last.
const auto experiments = std::to_array<Step>({
    {.test = TestKind::latency, .variant = Variant::core},
    {.test = TestKind::latency},
    {.direction = Direction::h2d},
    {.direction = Direction::d2h},
    {.test = TestKind::kernel_copy, .direction = Direction::h2d},
    {.test = TestKind::kernel_copy, .direction = Direction::d2h},
    {.placement = Placement::far, .direction = Direction::h2d},
    {.placement = Placement::far, .direction = Direction::d2h},
});

/// Returns the GPU's successful stored measurement of the same metric as `step`, or null if there is none.
/// The step's own purpose and GPUs are ignored. A step that sets only its direction means the near copy
/// alone.
const Measurement* solo_row(const NodeResult& node, GpuPosition gpu, Step step) {
  step.purpose = Purpose::result;
  step.gpus = {gpu};
  const auto found = std::ranges::find_if(node.measurements, [&](const Measurement& row) {
    return row.gpu == gpu && row.status == Status::ok && gives_row(step, row);
  });
  return found == node.measurements.end() ? nullptr : &*found;
}

/// Whether the GPU's near copy alone is under 92% of what it should reach. It should reach the usual rate of
/// its link, or the rate of the fastest sibling with the same model and link if that is higher. A GPU without
/// a rate is not slow.
bool is_slow(const NodeResult& node, const GpuRecord& gpu, Direction direction) {
  const Measurement* own = solo_row(node, gpu.gpu, {.direction = direction});
  if (own == nullptr) return false;
  const PcieLink link = bottleneck_link(node, gpu.gpu);
  double expected = usual_bytes_per_second(link);
  for (const GpuRecord& other : node.gpus) {
    const Measurement* sibling = solo_row(node, other.gpu, {.direction = direction});
    if (sibling == nullptr) continue;
    const bool is_alike = other.model == gpu.model && bottleneck_link(node, other.gpu) == link;
    if (is_alike) expected = std::max(expected, sibling->bytes_per_second);
  }
  return own->bytes_per_second < slow_share * expected;
}

}  // namespace

void add_follow_ups(Plan& plan, NodeResult& node) {
  const GpuList slow = gpus_where(node, [&](const GpuRecord& gpu) {
    return gpu.state == GpuState::ready && !gpu.was_disturbed() &&
           (is_slow(node, gpu, Direction::h2d) || is_slow(node, gpu, Direction::d2h));
  });
  for (Step step : experiments) {
    step.purpose = Purpose::follow_up;
    for (const GpuPosition gpu : slow) {
      step.gpus = {gpu};
      // No ordinary test uses the cached buffer. `solo_row` would mistake the plain near copy for that
      // experiment.
      const Measurement* known = is_over_cached_buffer(step) ? nullptr : solo_row(node, gpu, step);
      if (known != nullptr) {
        store_follow_up(*known, node.gpus[gpu].follow_ups);
      } else if (obstacle_to(step, node, gpu).cause == Cause::none) {
        plan.append(step, slow);
      }
    }
  }
}

bool is_over_cached_buffer(const Step& step) {
  return step.purpose == Purpose::follow_up && step.test == TestKind::copy &&
         step.placement == Placement::near;
}

void store_follow_up(const Measurement& row, FollowUps& follow_ups) {
  if (row.test == TestKind::latency && row.variant == Variant::core) {
    follow_ups.core_latency_seconds = latency_seconds_of(row.bytes_per_second);
  } else if (row.test == TestKind::latency) {
    follow_ups.gpu_latency_seconds = latency_seconds_of(row.bytes_per_second);
  } else if (row.test == TestKind::kernel_copy) {
    follow_ups.by_kernel[row.direction] = row.bytes_per_second;
  } else if (row.placement == Placement::far) {
    follow_ups.far[row.direction] = row.bytes_per_second;
  } else {
    follow_ups.cached[row.direction] = row.bytes_per_second;
  }
}

}  // namespace linksurvey::measure
