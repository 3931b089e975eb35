#include <fmt/format.h>

#include "commands.hpp"
#include "linksurvey/output/prediction.hpp"
#include "linksurvey/support/error.hpp"

namespace linksurvey::cli {

int predict_workload(const PredictOptions& options) {
  const predict::Workload work{.upload_bytes = options.upload_bytes,
                               .kernel_seconds = options.kernel_seconds,
                               .download_bytes = options.download_bytes};
  const results::ResultSet results = results::read_results({options.file});
  std::vector<predict::Prediction> predictions;
  for (const auto& [situation, rates] :
       predict::median_rates(results, options.node, GpuPosition{options.gpu}))
    predictions.push_back(predict::predict_in(situation, rates, work, options.chunks));
  if (predictions.empty()) {
    throw InputError(fmt::format("{} has no undisturbed copy and duplex rates{}{}", options.file,
                                 options.gpu == unknown_count ? "" : fmt::format(" of GPU {}", options.gpu),
                                 options.node.empty() ? "" : " on " + options.node));
  }
  const auto describe = options.json ? output::predictions_json : output::predictions_text;
  fmt::print("{}", describe(work, results.simulated(), predictions));
  return 0;
}

}  // namespace linksurvey::cli
