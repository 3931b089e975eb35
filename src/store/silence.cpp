#include "silence.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <map>

#include "linksurvey/store/part_file.hpp"
#include "linksurvey/support/clock.hpp"

namespace linksurvey::store {
namespace {

/// Returns when the latest run of each node started, by the node's name.
std::map<std::string, double> latest_starts(const std::vector<KnownRun>& runs) {
  std::map<std::string, double> latest;
  for (const KnownRun& run : runs) latest[run.name] = std::max(latest[run.name], run.started_unix_seconds);
  return latest;
}

/// Returns when the file was last written, or the current time if that cannot be read.
double written_unix_seconds(const std::filesystem::path& file) {
  struct stat status {};
  if (stat(file.c_str(), &status) != 0) return unix_seconds();
  return static_cast<double>(status.st_mtim.tv_sec) + 1e-9 * static_cast<double>(status.st_mtim.tv_nsec);
}

/// Returns the node that a file called NODE.RUN.part belongs to. A name such as "rack1/n1" is spelled
/// differently in a file's name, so NODE is first compared with the spelling of each node that has a run.
std::string node_of_part(const std::filesystem::path& file, const std::vector<KnownRun>& runs) {
  const std::filesystem::path spelling = file.stem().stem();
  for (const KnownRun& run : runs) {
    const std::filesystem::path some_part = part_path(/*output=*/"", {.name = run.name, .run = "RUN"});
    if (some_part.stem().stem() == spelling) return run.name;
  }
  return spelling.string();
}

}  // namespace

std::vector<ExpectedNode> mark_silent_if_no_run(std::vector<ExpectedNode> expected,
                                                const std::vector<KnownRun>& runs) {
  const std::map<std::string, double> latest = latest_starts(runs);
  double job_time = unix_seconds();
  if (!runs.empty())
    job_time = std::ranges::max(runs, {}, &KnownRun::started_unix_seconds).started_unix_seconds;
  for (ExpectedNode& node : expected) {
    if (!latest.contains(node.name)) node.silent_since_unix_seconds = job_time;
  }
  return expected;
}

std::vector<ExpectedNode> silenced_by_damage(const std::filesystem::path& file,
                                             const std::vector<KnownRun>& runs) {
  const double written = written_unix_seconds(file);
  const std::string file_name = file.filename().string();
  // A part's name is NODE.RUN.part.
  const bool is_named_like_a_part = file.extension() == ".part" && file.stem().has_extension();
  if (is_named_like_a_part) {
    // Nothing is lost if another input has the same run.
    for (const KnownRun& run : runs) {
      if (part_path(/*output=*/"", {.name = run.name, .run = run.run}).filename() == file_name) return {};
    }
    const std::string node = node_of_part(file, runs);
    return {{.name = node,
             .reason = fmt::format("its result, {}, is damaged", file_name),
             .silent_since_unix_seconds = written}};
  }
  // The name does not say whose results the file held, so it may have held those of any node.
  std::vector<ExpectedNode> silenced;
  for (const auto& [name, started] : latest_starts(runs)) {
    if (started < written) {
      silenced.push_back(
          {.name = name,
           .reason = fmt::format("a later file, {}, is damaged and may have held its result", file_name),
           .silent_since_unix_seconds = written});
    }
  }
  return silenced;
}

}  // namespace linksurvey::store
