#include "metric_sets.hpp"

namespace linksurvey::check {
namespace {

template <class Field, class Owner>
MetricSet metrics_with(Field Owner::*field, Field value) {
  return metrics_where([&](const MetricKey& key) {
    if constexpr (std::is_same_v<Owner, TestSpec>) {
      return spec_of(key.test).*field == value;
    } else {
      return key.*field == value;
    }
  });
}

MetricSets make_metric_sets() {
  MetricSets sets;
  sets.all.set();
  sets.device = metrics_with(&TestSpec::crosses, Crosses::device_memory);
  sets.host_memory = metrics_with(&TestSpec::crosses, Crosses::host_memory);
  sets.host_link = metrics_with(&TestSpec::crosses, Crosses::host_link);
  sets.far = metrics_with(&MetricKey::placement, Placement::far);
  sets.with_far_form = ~sets.far & metrics_where([](MetricKey key) {
    key.placement = Placement::far;
    return find_metric(key).has_value();
  });
  sets.together = ~metrics_with(&MetricKey::scope, Scope::solo);
  sets.solo_link = sets.host_link & ~sets.together;
  sets.node_scope = metrics_with(&MetricKey::scope, Scope::node);
  sets.pipeline = metrics_with(&MetricKey::test, TestKind::pipeline);
  sets.both_ways = metrics_with(&TestSpec::directions, Directions::both_ways) | sets.pipeline;
  sets.overlapped = sets.pipeline & ~metrics_with(&MetricKey::variant, Variant::serial);
  sets.held_against_peers = metrics_with(&TestSpec::judged_by_peers, true);
  sets.solo_near_copies = {metric_id({.direction = Direction::h2d}),
                           metric_id({.direction = Direction::d2h})};
  sets.solo_near_duplex = metric_id({TestKind::duplex});
  sets.locality = {sets.solo_near_copies[0], sets.solo_near_copies[1], sets.solo_near_duplex};
  sets.one_way = metrics_with(&TestSpec::directions, Directions::each_way);
  sets.kernels = metrics_with(&TestSpec::needs_gpu_cores, true);
  return sets;
}

}  // namespace

const MetricSets& metric_sets() {
  static const MetricSets sets = make_metric_sets();
  return sets;
}

MetricId far_counterpart(MetricId near) {
  MetricKey key = all_metrics()[near];
  key.placement = Placement::far;
  return metric_id(key);
}

}  // namespace linksurvey::check
