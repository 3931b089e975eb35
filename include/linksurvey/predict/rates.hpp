#pragma once

#include <map>
#include <string>
#include <vector>

#include "linksurvey/model/result.hpp"
#include "linksurvey/predict/predict.hpp"

namespace linksurvey::predict {

/// A kind of GPU, alone or with its whole node busy, on near or far memory.
struct Situation {
  std::string partition;
  std::string model;
  Scope scope = Scope::solo;
  Placement placement = Placement::near;

  auto operator<=>(const Situation&) const = default;
};

/// Collects the transfer rates of a survey's undisturbed GPUs.
class SurveyedRates {
 public:
  /// Takes only the GPU at position `only_gpu`, unless that is -1.
  void add(const NodeResult& node, GpuPosition only_gpu);

  /// The median GPU's rates in each situation that has both copy and duplex figures.
  std::map<Situation, TransferRates> medians() const;

 private:
  std::map<Situation, std::vector<TransferRates>> gpus_;
};

}  // namespace linksurvey::predict
