#include "digest.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "linksurvey/model/host_link.hpp"
#include "linksurvey/results/job_history.hpp"

namespace linksurvey::compare {
namespace {

std::pair<ComparedFigure, int> figure_and_place(const ComparedValue& value) {
  return {value.figure, value.place};
}

std::vector<ComparedValue> measured_rates(const NodeResult& result, const GpuList& disturbed) {
  std::vector<double> link_rates;
  link_rates.reserve(result.gpus.size());
  for (const GpuRecord& gpu : result.gpus) {
    const double rate = link_bytes_per_second(bottleneck_link(result, gpu.gpu));
    link_rates.push_back(rate > 0 ? rate : unknown_quantity);
  }
  std::vector<ComparedValue> rates;
  for (const Measurement& figure : result.measurements) {
    // A sweep is a curve, and no one of its points is a figure to compare.
    if (figure.status != Status::ok || figure.test == TestKind::sweep) continue;
    const auto rate = static_cast<float>(figure.bytes_per_second);
    if (!std::isfinite(rate) || rate <= 0 || std::ranges::count(disturbed, figure.gpu) > 0) continue;
    const bool on_host = figure.test == TestKind::host_memory;
    const bool crosses_link = !on_host && figure.test != TestKind::device_copy;
    rates.push_back({{ComparedQuantity::rate, figure.test, figure.scope, figure.placement, figure.variant,
                      figure.direction},
                     static_cast<std::int16_t>(on_host ? int{figure.numa} : figure.gpu),
                     static_cast<std::int16_t>(figure.concurrent_gpus),
                     rate,
                     static_cast<float>(crosses_link ? rate / link_rates.at(figure.gpu) : unknown_quantity)});
  }
  return rates;
}

/// In order, and one for each figure and place: the slowest of a GPU's pairs, or the middle of its soak.
std::vector<ComparedValue> one_rate_each(std::vector<ComparedValue> rates) {
  std::ranges::sort(rates, {},
                    [](const ComparedValue& rate) { return std::tie(rate.figure, rate.place, rate.value); });
  std::vector<ComparedValue> chosen;
  for (auto first = rates.begin(); first != rates.end();) {
    const auto end = std::find_if(first, rates.end(), [&](const ComparedValue& rate) {
      return figure_and_place(rate) != figure_and_place(*first);
    });
    chosen.push_back(first->figure.scope == Scope::pair ? *first : first[(end - first) / 2]);
    first = end;
  }
  return chosen;
}

std::vector<ComparedValue> ratios_among(const std::vector<ComparedValue>& rates) {
  std::vector<ComparedValue> ratios;
  const auto add_ratio = [&](ComparedValue ratio, ComparedQuantity quantity, const ComparedFigure& base) {
    const std::pair<ComparedFigure, int> wanted(base, ratio.place);
    const auto found = std::ranges::lower_bound(rates, wanted, {}, figure_and_place);
    if (found == rates.end() || figure_and_place(*found) != wanted) return;
    // A GPU that is lost between near and far leaves the others more room.
    if (quantity == ComparedQuantity::far_over_near && found->concurrent_gpus != ratio.concurrent_gpus)
      return;
    ratio.figure.quantity = quantity;
    ratio.value /= found->value;
    ratio.link_share = static_cast<float>(unknown_quantity);
    ratios.push_back(ratio);
  };
  for (const ComparedValue& rate : rates) {
    if (rate.figure.test != TestKind::copy && rate.figure.test != TestKind::duplex) continue;
    ComparedFigure base = rate.figure;
    if (base.placement == Placement::far) {
      base.placement = Placement::near;
      add_ratio(rate, ComparedQuantity::far_over_near, base);
    } else if (base.scope != Scope::solo) {
      base.scope = Scope::solo;
      add_ratio(rate, ComparedQuantity::together_over_alone, base);
    }
  }
  return ratios;
}

}  // namespace

ComparedRun compared_run_of(const NodeResult& result) {
  const NodeRecord& node = result.node;
  ComparedRun digest{.partition = node.partition,
                     .label = node.label,
                     .hardware_class = results::hardware_class_of(result).name(),
                     .settings = {node.buffer_bytes, node.share_gpu},
                     .started_unix_seconds = node.started_unix_seconds};
  for (const GpuRecord& gpu : result.gpus) {
    digest.cards.push_back(gpu.uuid);
    if (gpu.was_disturbed()) digest.disturbed.push_back(gpu.gpu);
  }
  digest.values = one_rate_each(measured_rates(result, digest.disturbed));
  const std::vector<ComparedValue> ratios = ratios_among(digest.values);
  digest.values.insert(digest.values.end(), ratios.begin(), ratios.end());
  digest.values.shrink_to_fit();
  return digest;
}

std::vector<std::string> unlike_settings(const ComparedSettings& first, const ComparedSettings& second) {
  std::vector<std::string> unlike;
  if (first.buffer_bytes != second.buffer_bytes) unlike.emplace_back("buffer size");
  if (first.share_gpu != second.share_gpu) unlike.emplace_back("--share-gpu");
  return unlike;
}

}  // namespace linksurvey::compare
