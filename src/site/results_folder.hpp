#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "job_list.hpp"
#include "linksurvey/site/context.hpp"
#include "linksurvey/site/options.hpp"

namespace linksurvey::site {

/// Where one job keeps its files.
struct JobFolder {
  JobFolder(const std::filesystem::path& results, const std::string& id);

  /// Creates the folder. If an earlier job with the same id left one, that is renamed to job-ID.N, and its
  /// results are still merged.
  void create() const;
  /// Returns the name under which the job's runs are stored. That is its id, such as 12, or 12.2 for the
  /// second job that has this id.
  std::string stored_job() const;

  std::string id;
  std::filesystem::path path;
  std::filesystem::path steps;
  std::filesystem::path survey;
  std::filesystem::path verdict;
  std::filesystem::path stop_mark;
  std::filesystem::path preemption_mark;
};

/// The local time in a form for file names, such as 20260314-093000.
std::string time_stamp(double time_of_day);

/// Writes a survey that has no results, and only lists these nodes as expected from `now` on. They are then
/// incomplete until they have a run that started after `now`.
void write_expected(const std::filesystem::path& file, const std::vector<NodeGroup>& groups, double now);

/// The results folder of a submission. Each file is replaced atomically, and every failure throws InputError.
class ResultsFolder {
 public:
  explicit ResultsFolder(const std::filesystem::path& path);

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path survey() const { return path_ / "survey.h5"; }
  std::filesystem::path expected() const { return path_ / "expected"; }
  std::filesystem::path lock_file() const { return path_ / ".linksurvey-lock"; }

  /// Whether linksurvey-submit has saved its settings here. A folder that was filled by plain sbatch commands
  /// has none.
  bool holds_submission() const;
  /// Whether --again has been used on it.
  bool was_submitted_again() const;
  /// Whether its latest submission is over and has a verdict.
  bool is_concluded() const;

  /// The settings of the first submission, from which every --again starts.
  Options first_options() const;
  /// The settings of the latest submission. The merge job uses them when it submits nodes again.
  Options latest_options() const;
  /// Returns the criteria file by which the folder is judged, or an empty path if it has none. That is
  /// normally the folder's own copy, and the user is told if the original now differs from it. A folder
  /// without a copy uses the original, which is searched for if it was moved. Throws InputError if it is not
  /// found.
  std::filesystem::path criteria(const Context& context) const;

  /// Reads the file `jobs`, and notes for each job which files it has left in the folder, and under which job
  /// its runs are stored.
  std::vector<ListedJob> jobs() const;
  /// Returns the paths of each job's survey.h5 and of the folder's merged survey, where they exist. Judging
  /// these files is far quicker than merging the folder.
  std::vector<std::string> surveys() const;

  /// Creates the folder and its expected/. A name that Slurm cannot write logs to is refused.
  void create();
  /// Saves the settings of a new submission, and marks the folder as not concluded. The settings of the first
  /// submission go in the folder itself, and those of --again go in again/.
  void begin_submission(const Options& options);
  /// Copies this file into the folder, as the criteria from now on, and returns the path of the copy. An
  /// empty path means that there are no criteria, and is returned as it is.
  std::filesystem::path keep_criteria(const std::filesystem::path& original);
  void write_jobs(const std::vector<ListedJob>& jobs);
  /// Adds a file to expected/ that lists these nodes, so that they are incomplete until they have a run that
  /// started after `now`.
  void record_expected(const std::vector<NodeGroup>& groups, double now);
  void mark_concluded();

  /// Restores every file that was written through this object, but leaves new folders in place. It is used
  /// when no job could be submitted.
  void undo() noexcept;

 private:
  std::filesystem::path criteria_copy() const { return path_ / "submitted-criteria.toml"; }
  void write_options(const std::filesystem::path& folder, const Options& options);
  /// Writes the file, or removes it if `text` has no value. The old content is kept for `undo`.
  void write(const std::filesystem::path& file, const std::optional<std::string>& text);

  std::filesystem::path path_;
  /// Each file that was written, oldest first, and what it held before.
  std::vector<std::pair<std::filesystem::path, std::optional<std::string>>> originals_;
};

}  // namespace linksurvey::site
