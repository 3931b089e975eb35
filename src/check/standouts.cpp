#include <algorithm>
#include <ranges>

#include "linksurvey/check/verdict.hpp"
#include "linksurvey/support/statistics.hpp"
#include "shortfall.hpp"

namespace linksurvey::check {
namespace {

/// Half of the gap that fails, so that a rate is measured again well before it would.
constexpr double least_standout = 0.05;
constexpr double standout_deviations = 3;

/// What a healthy H200 gives, as a share of its faster copy.
constexpr double kernel_copy_share = 0.93;
constexpr double duplex_share = 1.65;
constexpr double serial_share = 0.33;
constexpr double pipeline_efficiency = 0.9;

/// What a GPU's own related rates suggest. Where a platform is otherwise, that costs one more round.
double rate_by_relatives(const ExaminedGpu& gpu, MetricId id) {
  const MetricKey own = all_metrics()[id];
  const auto rate_of = [&](TestKind test, Direction direction, Variant variant = Variant::none) {
    const std::optional<MetricId> other = find_metric({test, own.scope, own.placement, direction, variant});
    return other ? gpu.rates[*other] : unknown_quantity;
  };
  const double copy =
      std::fmax(rate_of(TestKind::copy, Direction::h2d), rate_of(TestKind::copy, Direction::d2h));
  if (own.test == TestKind::copy)
    return std::fmax(copy, rate_of(TestKind::kernel_copy, own.direction) / kernel_copy_share);
  if (own.test == TestKind::kernel_copy) return kernel_copy_share * copy;
  if (own.test == TestKind::duplex) {
    const MetricSets& sets = metric_sets();
    const double own_share = gpu.rates[sets.solo_near_duplex] / std::max(gpu.rates[sets.solo_near_copies[0]],
                                                                         gpu.rates[sets.solo_near_copies[1]]);
    return copy * (id == sets.solo_near_duplex ? duplex_share : own_share);
  }
  if (own.variant == Variant::serial) return serial_share * copy;
  // Bytes cross twice, and overlap is nearly whole.
  const double bound = own.test == TestKind::pipeline
                           ? pipeline_efficiency * rate_of(TestKind::duplex, Direction::none) / 2
                           : unknown_quantity;
  for (const auto& [one, other] :
       {std::pair(Variant::streams, Variant::staged), std::pair(Variant::memcpy, Variant::kernel)}) {
    if (own.variant == one || own.variant == other)
      return std::fmax(bound, rate_of(own.test, Direction::none, own.variant == one ? other : one));
  }
  return unknown_quantity;
}

double rate_by_siblings(const RuleContext& context, const ExaminedGpu& gpu, MetricId id) {
  std::vector<double> rates;
  for (const ExaminedGpu& other : context.gpus()) {
    if (&other != &gpu && other.rates[id] > 0 && other.record->model == gpu.record->model &&
        other.path.trained == gpu.path.trained)
      rates.push_back(other.rates[id]);
  }
  return median(std::move(rates));
}

/// The share of what it should be, where it stands out; otherwise NaN.
double standout_ratio(const RuleContext& context, const Measurement& row, MetricId id) {
  const TestSpec& spec = spec_of(row.test);
  if (spec.crosses == Crosses::host_memory) {
    // Too restless for anything but the criteria to tell.
    const auto memory = std::ranges::find(context.memories(), row.numa,
                                          [](const ExaminedMemory& one) { return one.numa->os_index; });
    return memory == context.memories().end() || row.placement == Placement::far
               ? unknown_quantity
               : against_criteria(context, *memory, id).ratio();
  }
  const ExaminedGpu& gpu = context.gpus()[row.gpu];
  if (row.scope == Scope::pair && context.gpus()[row.partner].metrics->group != gpu.metrics->group)
    return unknown_quantity;
  if (const Shortfall known = against_all(context, gpu, id); known.is_short()) return known.ratio();
  const double ratio =
      gpu.rates[id] / std::fmax(rate_by_siblings(context, gpu, id), rate_by_relatives(gpu, id));
  return spec.judged_by_peers && 1 - ratio > std::max(least_standout, standout_deviations * spec.scatter)
             ? ratio
             : unknown_quantity;
}

}  // namespace

std::vector<std::size_t> standout_rows(const NodeResult& result, const Criteria* criteria) {
  const results::RunMetrics run = results::run_metrics(result);
  const ClassNorms norms = class_norms(std::array{&run}, least_peers);
  const RuleContext context(
      run, {.norms = &norms, .criteria = criteria == nullptr ? nullptr : criteria->for_class(run.hardware)});
  std::vector<std::pair<double, std::size_t>> found;
  for (std::size_t index = 0; index < result.measurements.size(); ++index) {
    const Measurement& row = result.measurements[index];
    const std::optional<MetricId> id = find_metric(metric_of(row));
    // A soak and a sweep are series, which one dip does not move.
    if (!id || row.status != Status::ok || row.test == TestKind::soak || row.test == TestKind::sweep ||
        result.gpus[row.gpu].was_disturbed())
      continue;
    if (const double ratio = standout_ratio(context, row, *id); !std::isnan(ratio))
      found.emplace_back(ratio, index);
  }
  std::ranges::sort(found);
  const auto rows = std::views::values(found);
  return {rows.begin(), rows.end()};
}

}  // namespace linksurvey::check
