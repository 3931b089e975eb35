#pragma once

#include "linksurvey/predict/predict.hpp"

namespace linksurvey::output {

/// Returns the workload and its predicted times as one JSON object.
std::string predictions_json(const predict::Workload& work, bool simulated,
                             const std::vector<predict::Prediction>& predictions);

/// Returns a line on the workload, and a table with a row for each prediction.
std::string predictions_text(const predict::Workload& work, bool simulated,
                             const std::vector<predict::Prediction>& predictions);

}  // namespace linksurvey::output
