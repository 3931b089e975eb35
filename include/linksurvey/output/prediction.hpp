#pragma once

#include "linksurvey/predict/predict.hpp"

namespace linksurvey::output {

std::string predictions_json(const predict::Workload& work, bool simulated,
                             const std::vector<predict::Prediction>& predictions);
std::string predictions_text(const predict::Workload& work, bool simulated,
                             const std::vector<predict::Prediction>& predictions);

}  // namespace linksurvey::output
