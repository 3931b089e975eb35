#include "linksurvey/predict/predict.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "commands.hpp"
#include "linksurvey/predict/rates.hpp"
#include "linksurvey/store/survey_file.hpp"
#include "linksurvey/support/error.hpp"
#include "linksurvey/support/text.hpp"
#include "linksurvey/support/text_table.hpp"
#include "linksurvey/support/units.hpp"

namespace linksurvey::cli {
namespace {

struct Prediction {
  predict::Situation situation;
  double serial_seconds;
  int chunks;
  double pipelined_seconds;
  int best_chunks;
  double best_seconds;
  double textbook_bound_seconds;
  double true_bound_seconds;
};

Prediction predict_in(const predict::Situation& situation, const predict::TransferRates& rates,
                      const predict::Workload& work, int asked_chunks) {
  const int best = predict::best_chunk_count(work, rates);
  const int chunks = asked_chunks == unknown_count ? best : asked_chunks;
  return {situation,
          predict::pipelined_seconds(work, rates, 1),
          chunks,
          predict::pipelined_seconds(work, rates, chunks),
          best,
          predict::pipelined_seconds(work, rates, best),
          predict::textbook_bound_seconds(work, rates),
          predict::true_bound_seconds(work, rates)};
}

std::string predictions_json(const predict::Workload& work, bool simulated,
                             const std::vector<Prediction>& predictions) {
  nlohmann::ordered_json answer{{"simulated", simulated},
                                {"upload_bytes", work.upload_bytes},
                                {"kernel_seconds", work.kernel_seconds},
                                {"download_bytes", work.download_bytes}};
  for (const Prediction& one : predictions) {
    answer["predictions"].push_back({{"partition", one.situation.partition},
                                     {"model", one.situation.model},
                                     {"scope", name_of(one.situation.scope)},
                                     {"placement", name_of(one.situation.placement)},
                                     {"serial_seconds", one.serial_seconds},
                                     {"chunks", one.chunks},
                                     {"pipelined_seconds", one.pipelined_seconds},
                                     {"best_chunks", one.best_chunks},
                                     {"best_seconds", one.best_seconds},
                                     {"textbook_bound_seconds", one.textbook_bound_seconds},
                                     {"true_bound_seconds", one.true_bound_seconds}});
  }
  return answer.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
}

std::string predictions_text(const predict::Workload& work, bool simulated,
                             const std::vector<Prediction>& predictions) {
  const auto in_chunks = [](double seconds, int chunks) {
    return fmt::format("{} in {}", seconds_text(seconds), chunks);
  };
  std::vector<TextRow> rows{
      {"partition", "GPU", "when", "serial", "pipelined", "best, in chunks", "true bound", "textbook bound"}};
  for (const Prediction& one : predictions) {
    const predict::Situation& where = one.situation;
    rows.push_back(
        {where.partition, where.model,
         fmt::format("{}, {}", where.scope == Scope::solo ? "alone" : "node busy", name_of(where.placement)),
         seconds_text(one.serial_seconds), in_chunks(one.pipelined_seconds, one.chunks),
         in_chunks(one.best_seconds, one.best_chunks), seconds_text(one.true_bound_seconds),
         seconds_text(one.textbook_bound_seconds)});
  }
  return fmt::format("Upload {}, kernel {}, download {}{}\n{}", size_text(work.upload_bytes),
                     seconds_text(work.kernel_seconds), size_text(work.download_bytes),
                     simulated ? ", from SIMULATED figures" : "", table_text(rows));
}

}  // namespace

int predict_workload(const PredictOptions& options) {
  const predict::Workload work{options.upload_bytes, options.kernel_seconds, options.download_bytes};
  predict::SurveyedRates surveyed;
  bool simulated = false;
  store::read_survey(options.file, store::Detail::figures, [&](NodeResult&& node) {
    simulated |= node.node.simulated;
    if (options.node.empty() || node.node.name == options.node) surveyed.add(node, GpuPosition{options.gpu});
  });

  std::vector<Prediction> predictions;
  for (const auto& [situation, rates] : surveyed.medians())
    predictions.push_back(predict_in(situation, rates, work, options.chunks));
  if (predictions.empty()) {
    throw InputError(fmt::format("{} has no undisturbed copy and duplex figures{}{}", options.file,
                                 options.gpu == unknown_count ? "" : fmt::format(" of GPU {}", options.gpu),
                                 options.node.empty() ? "" : " on " + options.node));
  }
  fmt::print("{}", (options.json ? predictions_json : predictions_text)(work, simulated, predictions));
  return 0;
}

}  // namespace linksurvey::cli
