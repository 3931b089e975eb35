#include "linksurvey/predict/rates.hpp"

#include <algorithm>

#include "linksurvey/support/statistics.hpp"

namespace linksurvey::predict {
namespace {

TransferRates transfer_rates_of(const NodeResult& node, const GpuRecord& gpu, Scope scope,
                                Placement placement) {
  TransferRates rates;
  for (const Measurement& figure : node.measurements) {
    if (figure.gpu != gpu.gpu || figure.scope != scope || figure.placement != placement ||
        figure.status != Status::ok)
      continue;
    const bool up = figure.direction == Direction::h2d;
    if (figure.test == TestKind::copy) (up ? rates.h2d : rates.d2h) = figure.bytes_per_second;
    if (figure.test == TestKind::duplex) (up ? rates.duplex_h2d : rates.duplex_d2h) = figure.bytes_per_second;
  }
  if (gpu.copy_engines == 1) {  // The two directions take turns
    rates.duplex_h2d = rates.h2d / 2;
    rates.duplex_d2h = rates.d2h / 2;
  }
  std::vector<double> latencies;
  for (const SweepFit& fit : node.fits) {
    if (fit.gpu == gpu.gpu && fit.placement == placement) latencies.push_back(fit.latency_seconds);
  }
  if (!latencies.empty()) rates.copy_latency_seconds = median(latencies);
  return rates;
}

}  // namespace

void SurveyedRates::add(const NodeResult& node, GpuPosition only_gpu) {
  for (const GpuRecord& gpu : node.gpus) {
    if (gpu.was_disturbed() || (only_gpu != no_gpu && gpu.gpu != only_gpu)) continue;
    for (const Scope scope : {Scope::solo, Scope::node}) {
      for (const Placement placement : {Placement::near, Placement::far}) {
        const TransferRates rates = transfer_rates_of(node, gpu, scope, placement);
        if (std::min({rates.h2d, rates.d2h, rates.duplex_h2d, rates.duplex_d2h}) > 0) {
          gpus_[{node.node.partition, gpu.model, scope, placement}].push_back(rates);
        }
      }
    }
  }
}

std::map<Situation, TransferRates> SurveyedRates::medians() const {
  std::map<Situation, TransferRates> typical;
  for (const auto& [situation, gpus] : gpus_) {
    for (const auto field : {&TransferRates::h2d, &TransferRates::d2h, &TransferRates::duplex_h2d,
                             &TransferRates::duplex_d2h, &TransferRates::copy_latency_seconds}) {
      std::vector<double> values;
      values.reserve(gpus.size());
      for (const TransferRates& rates : gpus) values.push_back(rates.*field);
      typical[situation].*field = median(std::move(values));
    }
  }
  return typical;
}

}  // namespace linksurvey::predict
