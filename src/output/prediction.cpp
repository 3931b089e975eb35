#include "linksurvey/output/prediction.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "linksurvey/support/text_table.hpp"
#include "linksurvey/support/units.hpp"

namespace linksurvey::output {

std::string predictions_json(const predict::Workload& work, bool simulated,
                             const std::vector<predict::Prediction>& predictions) {
  nlohmann::ordered_json answer{{"simulated", simulated},
                                {"upload_bytes", work.upload_bytes},
                                {"kernel_seconds", work.kernel_seconds},
                                {"download_bytes", work.download_bytes}};
  for (const predict::Prediction& one : predictions) {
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
  return answer.dump(/*indent=*/2, ' ', /*ensure_ascii=*/false, nlohmann::json::error_handler_t::replace) +
         "\n";
}

std::string predictions_text(const predict::Workload& work, bool simulated,
                             const std::vector<predict::Prediction>& predictions) {
  const auto in_chunks = [](double seconds, int chunks) {
    return fmt::format("{} ({})", seconds_text(seconds), chunks);
  };
  std::vector<TextRow> rows{{"partition", "GPU", "when", "serial", "pipelined (chunks)", "best (chunks)",
                             "true bound", "textbook bound"}};
  for (const predict::Prediction& one : predictions) {
    const predict::Situation& where = one.situation;
    // The best time is left out if it would only repeat the pipelined one.
    const std::string best =
        one.best_chunks == one.chunks ? "" : in_chunks(one.best_seconds, one.best_chunks);
    rows.push_back(
        {where.partition, where.model,
         fmt::format("{}, {}", where.scope == Scope::solo ? "alone" : "together", name_of(where.placement)),
         seconds_text(one.serial_seconds), in_chunks(one.pipelined_seconds, one.chunks), best,
         seconds_text(one.true_bound_seconds), seconds_text(one.textbook_bound_seconds)});
  }
  return fmt::format("Upload {}, kernel {}, download {}{}\n{}", size_text(work.upload_bytes),
                     seconds_text(work.kernel_seconds), size_text(work.download_bytes),
                     simulated ? ", from SIMULATED rates" : "", table_text(rows));
}

}  // namespace linksurvey::output
