#include "conclusion.hpp"

#include <fmt/format.h>

#include "linksurvey/store/merge.hpp"
#include "linksurvey/support/error.hpp"
#include "linksurvey/support/staged_file.hpp"
#include "scratch_folder.hpp"
#include "settings.hpp"

namespace linksurvey::site {
namespace {

/// Removes the empty .h5 files in expected/, which release 1.0.0 left when the disk was full. A merge would
/// treat such a file as a damaged survey, and would then make every node incomplete.
void remove_empty_records(const ResultsFolder& folder) {
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(folder.expected(), ignored)) {
    if (entry.path().extension() == ".h5" && entry.file_size(ignored) == 0) remove(entry.path(), ignored);
  }
}

/// Returns the text of comparison.txt: the comparison, or the reason why there is none.
std::string comparison_or_cause(const Judgement& judgement) {
  try {
    return judgement.comparison();
  } catch (const InputError& error) {
    return fmt::format("There is no comparison: {}\n", error.what());
  }
}

}  // namespace

void merge_folder(const Context& context, const ResultsFolder& folder, const std::filesystem::path& output) {
  remove_empty_records(folder);
  store::merge_surveys({.inputs = {folder.path()}, .output = output, .replace = true}, context.say);
}

Judgement judge_folder(const Context& context, const ResultsFolder& folder,
                       const std::filesystem::path& criteria) {
  const ScratchFolder scratch;
  const std::filesystem::path merged = scratch.path() / "so-far.h5";
  merge_folder(context, folder, merged);
  return Judgement({merged}, criteria);
}

Judgement conclude(const Context& context, const ResultsFolder& folder,
                   const std::filesystem::path& criteria) {
  merge_folder(context, folder, folder.survey());
  Judgement judgement({folder.survey()}, criteria);
  write_text_file(folder.path() / "verdict.txt", judgement.text(), /*replace=*/true);
  write_text_file(folder.path() / "comparison.txt", comparison_or_cause(judgement), /*replace=*/true);
  write_report(context, folder.survey(), criteria);
  context.say("the survey is " + folder.survey().string());
  return judgement;
}

void write_report(const Context& context, const std::filesystem::path& survey,
                  const std::filesystem::path& criteria) {
  // Delete the old report first. If no new one can be written, the old one would show an outdated verdict.
  const std::filesystem::path report = survey.parent_path() / "report.html";
  remove(report);
  const std::filesystem::path reporter = find_program("linksurvey-report", program_path().parent_path());
  if (reporter.empty()) {
    context.say("no HTML report: linksurvey-report is not on PATH");
    return;
  }

  Command command{.words = {reporter, survey, "-o", report},
                  .variables = {{"LINKSURVEY", program_path()}},
                  .shows_errors = true};
  if (!criteria.empty()) command.words.insert(command.words.end(), {"--criteria", criteria});
  const bool written = run_command(context.processes, context.clock, command).status == 0;
  context.say(written ? "the report is " + report.string() : "no HTML report: linksurvey-report failed");
}

}  // namespace linksurvey::site
