#pragma once

#include "linksurvey/check/criteria.hpp"
#include "linksurvey/support/setting.hpp"

namespace linksurvey::check {

/// The properties that a [[class]] table demands. Throws InputError.
std::vector<Demand> read_demands(const Setting& table);

/// What a run shows of a demanded property.
struct Observed {
  GpuList gpus;       ///< Empty for a property of the node
  std::string value;  ///< Empty where the run cannot tell
  bool accepted = false;
};

/// One for the node, or one for each GPU that answered.
std::vector<Observed> observe(const results::RunMetrics& run, const Demand& demand);

/// "550 or 570".
std::string accepted_words(const Demand& demand);

}  // namespace linksurvey::check
