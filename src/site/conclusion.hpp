#pragma once

#include <filesystem>

#include "judge.hpp"
#include "results_folder.hpp"

namespace linksurvey::site {

/// Merges all that the folder holds into `output`. The folder's own survey is one of the inputs, so results
/// are kept even if their jobs' folders have been removed.
void merge_folder(const Context& context, const ResultsFolder& folder, const std::filesystem::path& output);

/// Judges all that the folder holds, and writes nothing there.
Judgement judge_folder(const Context& context, const ResultsFolder& folder,
                       const std::filesystem::path& criteria);

/// Merges the folder, and writes its verdict, comparison and report. Every way to conclude a folder ends
/// here.
Judgement conclude(const Context& context, const ResultsFolder& folder,
                   const std::filesystem::path& criteria);

/// Writes report.html beside the survey if linksurvey-report is installed, and says what came of it.
void write_report(const Context& context, const std::filesystem::path& survey,
                  const std::filesystem::path& criteria);

}  // namespace linksurvey::site
