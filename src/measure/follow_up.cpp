#include "linksurvey/measure/follow_up.hpp"

#include <algorithm>

#include "linksurvey/model/host_link.hpp"

namespace linksurvey::measure {
namespace {

/// Healthy links carry 75% to 90% of their rate: docs/normal-numbers.md.
constexpr double least_healthy_share = 0.75;

bool is_solo_near_copy(const Measurement& row, GpuPosition gpu) {
  return row.gpu == gpu && row.test == TestKind::copy && row.scope == Scope::solo &&
         row.placement == Placement::near && row.status == Status::ok;
}

}  // namespace

void add_follow_ups(Plan& plan, const NodeResult& node) {
  for (const GpuRecord& gpu : node.gpus) {
    const double healthy = least_healthy_share * link_bytes_per_second(bottleneck_link(node, gpu.gpu));
    const auto is_slow = [&](const Measurement& row) {
      return is_solo_near_copy(row, gpu.gpu) && row.bytes_per_second < healthy;
    };
    if (gpu.state != GpuState::ready || gpu.was_disturbed() ||
        std::ranges::none_of(node.measurements, is_slow))
      continue;
    for (const Direction direction : {Direction::h2d, Direction::d2h})
      plan.steps.push_back({.purpose = Purpose::follow_up, .direction = direction, .gpus = {gpu.gpu}});
  }
}

void store_follow_up(const Measurement& follow_up, std::vector<Measurement>& rows) {
  for (Measurement& row : rows) {
    if (is_solo_near_copy(row, follow_up.gpu) && row.direction == follow_up.direction)
      row.cached_bytes_per_second = follow_up.bytes_per_second;
  }
}

}  // namespace linksurvey::measure
