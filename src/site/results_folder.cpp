#include "results_folder.hpp"

#include <fmt/chrono.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <random>
#include <ranges>
#include <sstream>

#include "linksurvey/store/survey_file.hpp"
#include "linksurvey/support/error.hpp"
#include "linksurvey/support/staged_file.hpp"
#include "settings.hpp"

namespace linksurvey::site {
namespace {

namespace fs = std::filesystem;

/// Returns the file's bytes, or nothing if it does not exist. Throws InputError if it cannot be read.
std::optional<std::string> bytes_of(const fs::path& file) {
  std::ifstream stream(file, std::ios::binary);
  if (!stream && exists(file)) throw InputError("cannot read " + file.string());
  if (!stream) return std::nullopt;
  std::ostringstream bytes;
  bytes << stream.rdbuf();
  return bytes.str();
}

void make_folder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) throw InputError(fmt::format("cannot make the folder {}: {}", folder.string(), error.message()));
}

/// Reads a file of words that each end with a zero byte, such as `options` or `environment`. A missing file
/// has no words.
std::vector<std::string> words_of(const fs::path& file) {
  std::istringstream stream(bytes_of(file).value_or(""));
  std::vector<std::string> words;
  for (std::string word; std::getline(stream, word, '\0');) words.push_back(word);
  return words;
}

/// Reads the settings that `write_options` saved. The file `options` is like a command line: our own options
/// as --NAME=VALUE, the options for sbatch, "--", and the options for `linksurvey run`. The file
/// `environment` has the settings that have no option, as VARIABLE=VALUE.
Options read_options(const fs::path& folder) {
  const std::vector<std::string> words = words_of(folder / "options");
  const auto separator = std::ranges::find(words, "--");
  if (separator == words.end())
    throw InputError(
        fmt::format("{} is damaged: it does not hold the settings", (folder / "options").string()));
  Options options{.run = {separator + 1, words.end()}};
  for (const std::string& word : std::ranges::subrange(words.begin(), separator)) {
    const std::string name = word.substr(0, word.find('='));
    const auto* const named = std::ranges::find(named_settings, name, &NamedSetting::option);
    const bool has_value = name != word;
    if (named != named_settings.end() && has_value) {
      options.variables[named->variable] = word.substr(name.size() + 1);
    } else {
      options.sbatch.push_back(word);
    }
  }
  for (const std::string& word : words_of(folder / "environment")) {
    const std::size_t equals = word.find('=');
    // LINKSURVEY is not restored, because after an upgrade it would point to the old program.
    if (equals != std::string::npos && !word.starts_with("LINKSURVEY="))
      options.variables.try_emplace(word.substr(0, equals), word.substr(equals + 1));
  }
  return options;
}

/// Looks for a file that was moved together with the folder, and is now inside it or next to it. It tries
/// ever longer endings of the old path: for /old/week1/limits/a.toml, first a.toml, then limits/a.toml, and
/// so on. Returns an empty path if none of them exists.
fs::path find_moved_file(const fs::path& original, const fs::path& folder) {
  for (const fs::path& base : {folder, folder.parent_path()}) {
    fs::path ending;
    for (fs::path rest = original; rest.has_relative_path(); rest = rest.parent_path()) {
      ending = ending.empty() ? rest.filename() : rest.filename() / ending;
      std::error_code unreadable;
      if (is_regular_file(base / ending, unreadable)) return base / ending;
    }
  }
  return {};
}

/// Returns where the folder of an earlier job with the same id is kept. Slurm's job ids recur, for example
/// after it is installed again, and the Nth earlier job is then moved to job-ID.N.
fs::path folder_of_earlier_job(const fs::path& job_folder, int number) {
  return fmt::format("{}.{}", job_folder.string(), number);
}

/// Returns how many earlier jobs had the same id, by counting their folders job-ID.1, job-ID.2 and so on.
int count_earlier_jobs(const fs::path& job_folder) {
  int count = 0;
  while (exists(folder_of_earlier_job(job_folder, count + 1))) ++count;
  return count;
}

}  // namespace

JobFolder::JobFolder(const fs::path& results, const std::string& job_id)
    : id(job_id),
      path(results / ("job-" + job_id)),
      steps(path / "steps"),
      survey(path / "survey.h5"),
      verdict(path / "verdict.txt"),
      stop_mark(steps / "stop"),
      preemption_mark(steps / "preempted") {}

void JobFolder::create() const {
  std::error_code error;
  if (exists(path)) fs::rename(path, folder_of_earlier_job(path, count_earlier_jobs(path) + 1), error);
  if (error) throw InputError(fmt::format("cannot move {} aside: {}", path.string(), error.message()));
  make_folder(steps);
}

std::string JobFolder::stored_job() const {
  const int earlier = count_earlier_jobs(path);
  return earlier == 0 ? id : fmt::format("{}.{}", id, earlier + 1);
}

std::string time_stamp(double time_of_day) {
  const auto seconds = static_cast<std::time_t>(time_of_day);
  std::tm local{};
  localtime_r(&seconds, &local);
  return fmt::format("{:%Y%m%d-%H%M%S}", local);
}

void write_expected(const fs::path& file, const std::vector<NodeGroup>& groups, double now) {
  store::SurveyWriter writer(file, /*replace=*/false);
  for (const NodeGroup& group : groups) {
    const std::string reason = group.purpose == Purpose::untested ? group.reason : "";
    for (const std::string& name : group.nodes) writer.expect({name, group.partition, reason, now});
  }
  writer.commit();
}

ResultsFolder::ResultsFolder(const fs::path& path) : path_(absolute_path(path)) {}

bool ResultsFolder::holds_submission() const { return exists(path_ / "options"); }

bool ResultsFolder::was_submitted_again() const { return exists(path_ / "again/options"); }

bool ResultsFolder::is_concluded() const { return exists(path_ / "concluded"); }

Options ResultsFolder::first_options() const {
  if (!holds_submission()) throw InputError(path_.string() + " is not the folder of a submission");
  return read_options(path_);
}

Options ResultsFolder::latest_options() const {
  return was_submitted_again() ? read_options(path_ / "again") : first_options();
}

fs::path ResultsFolder::criteria(const Context& context) const {
  fs::path original = first_options()["LINKSURVEY_CRITERIA"];
  if (exists(criteria_copy())) {
    const bool can_read_original = access(original.c_str(), R_OK) == 0;
    if (can_read_original && bytes_of(original) != bytes_of(criteria_copy())) {
      context.say(fmt::format(
          "{0} differs from the copy in the results folder, and the copy is used; to replace the copy, run "
          "linksurvey-submit --wait -o FOLDER --criteria {0}",
          original.string()));
    }
    return criteria_copy();
  }
  // Release 1.0.0 saved only the path of the criteria, and no copy.
  if (original.empty() || exists(original)) return original;
  fs::path moved = find_moved_file(original, path_);
  if (moved.empty()) {
    throw InputError(
        fmt::format("the folder's criteria file, {}, no longer exists: give its new path with "
                    "linksurvey-submit --wait -o FOLDER --criteria FILE",
                    original.string()));
  }
  return moved;
}

std::vector<ListedJob> ResultsFolder::jobs() const {
  std::vector<ListedJob> jobs = parse_job_list(bytes_of(path_ / "jobs").value_or(""));
  for (ListedJob& job : jobs) {
    if (job.id.empty()) continue;
    const JobFolder folder(path_, job.id);
    // A retry or repeat stores its runs under its first job, which `parse_job_list` has put in `stored_job`.
    // Any other job stores them under its own id, with a suffix such as "12.2" if Slurm has used that id
    // before.
    if (job.group.first_job.empty()) job.stored_job = folder.stored_job();
    job.has_log = exists(path_ / fmt::format("job-{}.log", job.id));
    job.has_verdict = exists(folder.verdict);
    job.was_stopped = exists(folder.stop_mark);
    job.was_preempted = exists(folder.preemption_mark);
  }
  return jobs;
}

std::vector<std::string> ResultsFolder::surveys() const {
  std::vector<std::string> files;
  if (exists(survey())) files.push_back(survey());
  for (const fs::path& entry : fs::directory_iterator(path_)) {
    std::error_code unreadable;
    if (exists(entry / "survey.h5", unreadable)) files.push_back(entry / "survey.h5");
  }
  std::ranges::sort(files);
  return files;
}

void ResultsFolder::create() {
  if (path_.string().find_first_of("\n\\") != std::string::npos)
    throw InputError(
        "Slurm cannot write logs to a folder with a backslash or a line break in its name: choose another");
  make_folder(expected());
}

void ResultsFolder::begin_submission(const Options& options) {
  const fs::path folder = holds_submission() ? path_ / "again" : path_;
  make_folder(folder);
  write_options(folder, options);
  // Forget the jobs of a finished submission, because Slurm may reuse their ids for other jobs.
  if (is_concluded()) write_jobs({});
  write(path_ / "concluded", std::nullopt);  // Removes the file
}

fs::path ResultsFolder::keep_criteria(const fs::path& original) {
  if (original.empty() || original == criteria_copy()) return original;
  const std::optional<std::string> bytes = bytes_of(original);
  if (!bytes) throw InputError("cannot read " + original.string());
  write(criteria_copy(), bytes);
  // Save the original's path too, so that `criteria` can tell the user when that file differs from the copy.
  if (holds_submission()) {
    Options options = first_options();
    options.variables["LINKSURVEY_CRITERIA"] = original;
    write_options(path_, options);
  }
  return criteria_copy();
}

void ResultsFolder::write_jobs(const std::vector<ListedJob>& jobs) {
  write(path_ / "jobs", job_list_text(jobs));
}

void ResultsFolder::record_expected(const std::vector<NodeGroup>& groups, double now) {
  if (groups.empty()) return;
  make_folder(expected());
  const fs::path file = expected() / fmt::format("{}-{:08x}.h5", time_stamp(now), std::random_device()());
  write_expected(file, groups, now);
  originals_.emplace_back(file, std::nullopt);  // The file is new, so `undo` removes it
}

void ResultsFolder::mark_concluded() { write(path_ / "concluded", ""); }

void ResultsFolder::undo() noexcept {
  // Removing the new files first makes room for the old ones on a full disk.
  std::error_code ignored;
  for (const auto& [file, old_text] : originals_) {
    const bool is_new_file = !old_text.has_value();
    if (is_new_file) fs::remove(file, ignored);
  }
  for (const auto& [file, old_text] : originals_) {
    try {
      if (old_text) write_text_file(file, *old_text, /*replace=*/true);
    } catch (const InputError&) {
      continue;  // The file keeps its new content, which is at least complete.
    }
  }
  originals_.clear();
}

/// Writes the files `options` and `environment`, whose format is described at `read_options`.
void ResultsFolder::write_options(const fs::path& folder, const Options& options) {
  std::string words;
  std::string variables;
  for (const auto& [variable, value] : options.variables) {
    const auto* const named = std::ranges::find(named_settings, variable, &NamedSetting::variable);
    if (named == named_settings.end()) {
      variables += fmt::format("{}={}{}", variable, value, '\0');
    } else {
      words += fmt::format("{}={}{}", named->option, value, '\0');
    }
  }
  for (const std::string& word : options.sbatch) words += word + '\0';
  words += std::string("--") + '\0';
  for (const std::string& word : options.run) words += word + '\0';
  write(folder / "environment", variables);
  write(folder / "options", words);
}

void ResultsFolder::write(const fs::path& file, const std::optional<std::string>& text) {
  const std::optional<std::string> before = bytes_of(file);
  if (text) {
    write_text_file(file, *text, /*replace=*/true);
  } else {
    std::error_code error;
    fs::remove(file, error);
    if (error) throw InputError(fmt::format("cannot remove {}: {}", file.string(), error.message()));
  }
  const bool is_known =
      std::ranges::any_of(originals_, [&](const auto& known) { return known.first == file; });
  // `undo` needs the content from before the first write, so later writes do not replace it.
  if (!is_known) originals_.emplace_back(file, before);
}

}  // namespace linksurvey::site
