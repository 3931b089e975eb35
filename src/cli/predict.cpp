#include "linksurvey/predict/predict.hpp"

#include <fmt/format.h>

#include <charconv>
#include <nlohmann/json.hpp>

#include "linksurvey/cli/command.hpp"
#include "linksurvey/predict/rates.hpp"
#include "linksurvey/store/survey_file.hpp"
#include "linksurvey/support/error.hpp"
#include "linksurvey/support/text.hpp"
#include "linksurvey/support/text_table.hpp"
#include "linksurvey/support/units.hpp"

namespace linksurvey::cli {
namespace {

struct PredictOptions {
  std::string file;
  std::string upload;
  std::string kernel;
  std::string download;
  std::string chunks;
  std::string node;
  std::string gpu;
  bool json = false;
};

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

/// -1 where the option was not given.
int parse_count_option(std::string_view option, const std::string& text, int least, int most) {
  if (text.empty()) return unknown_count;
  int count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error == std::errc{} && end == text.data() + text.size() && count >= least && count <= most)
    return count;
  throw InputError(fmt::format("{} '{}' is not a whole number from {} to {}", option, text, least, most));
}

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

int predict_workload(const PredictOptions& options) {
  const predict::Workload work{parse_size(options.upload), parse_seconds(options.kernel),
                               parse_size(options.download)};
  const int chunks = parse_count_option("--chunks", options.chunks, 1, predict::max_predicted_chunks);
  const int gpu = parse_count_option("--gpu", options.gpu, 0, 1023);
  predict::SurveyedRates surveyed;
  bool simulated = false;
  store::read_survey(options.file, store::Detail::figures, [&](NodeResult&& node) {
    simulated |= node.node.simulated;
    if (options.node.empty() || node.node.name == options.node) surveyed.add(node, gpu);
  });

  std::vector<Prediction> predictions;
  for (const auto& [situation, rates] : surveyed.medians())
    predictions.push_back(predict_in(situation, rates, work, chunks));
  if (predictions.empty()) {
    throw InputError(fmt::format("{} has no undisturbed copy and duplex figures{}{}", options.file,
                                 options.gpu.empty() ? "" : " of GPU " + options.gpu,
                                 options.node.empty() ? "" : " on " + options.node));
  }
  fmt::print("{}", (options.json ? predictions_json : predictions_text)(work, simulated, predictions));
  return 0;
}

const Registration predict_registration{[] {
  const auto options = std::make_shared<PredictOptions>();
  return Command{
      "predict",
      "Predict how long an upload, a kernel and a download will take",
      {{"file", &options->file, "FILE", "A survey", true},
       {"--upload", &options->upload, "SIZE", "Bytes to the GPU, such as 256MiB", true},
       {"--kernel", &options->kernel, "TIME", "The kernel's time over all of them, such as 5ms", true},
       {"--download", &options->download, "SIZE", "Bytes back to the host", true},
       {"--chunks", &options->chunks, "N", "Pieces to pipeline it in; by default the best count"},
       {"--node", &options->node, "NAME", "Use this node's figures alone"},
       {"--gpu", &options->gpu, "POSITION", "Use the figures of the GPUs at this position alone"},
       {"--json", &options->json, "", "Print JSON"}},
      [options] { return predict_workload(*options); }};
}};

}  // namespace
}  // namespace linksurvey::cli
