#pragma once

#include <filesystem>

#include "judge.hpp"
#include "results_folder.hpp"

namespace linksurvey::site {

/// Merges all results in the folder into `output`. The folder's merged survey is one of the inputs, so no
/// result is lost if a job's folder has been deleted.
void merge_folder(const Context& context, const ResultsFolder& folder, const std::filesystem::path& output);

/// Merges all results in the folder into a temporary file, and judges that. The folder's own survey and
/// verdict are not changed.
Judgement judge_folder(const Context& context, const ResultsFolder& folder,
                       const std::filesystem::path& criteria);

/// Merges the folder's results into its survey, and writes the verdict, the comparison and the report. It
/// does not mark the folder as concluded. The merge job, --wait and merge.sbatch all call this, so they give
/// the same verdict.
Judgement conclude(const Context& context, const ResultsFolder& folder,
                   const std::filesystem::path& criteria);

/// Writes report.html next to the survey if linksurvey-report is installed, and tells the user the outcome.
void write_report(const Context& context, const std::filesystem::path& survey,
                  const std::filesystem::path& criteria);

}  // namespace linksurvey::site
