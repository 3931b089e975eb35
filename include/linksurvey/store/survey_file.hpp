#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <vector>

#include "linksurvey/model/result.hpp"

namespace linksurvey::store {

inline constexpr int format_version = 1;

/// Writes nodes one at a time to an HDF5 file. Nothing appears at `path` until `commit` succeeds. Every
/// failure throws InputError, and leaves an existing file at `path` unchanged.
class SurveyWriter {
 public:
  /// Starts a temporary file for `path`. `replace` says whether a file that is already at `path` may be
  /// replaced.
  SurveyWriter(const std::filesystem::path& path, bool replace);
  ~SurveyWriter();

  /// Adds one run of one node. It refuses to mix simulated results with real ones.
  void append(const NodeResult& result);
  /// Adds a node that the survey should have tested, whether or not it has a run.
  void expect(const ExpectedNode& node);
  /// Finishes the file and gives it its name, `path`. Nothing can be added after this.
  void commit();

 private:
  struct File;
  std::unique_ptr<File> file_;
};

/// Says how much of each run `read_survey` reads.
enum class Detail {
  /// Skips the samples and the hwloc XML. The reader's callback must not call HDF5, because another thread
  /// reads ahead in the meantime.
  rates,
  everything,
};

/// Calls `take` for each run in a survey or a part file, and returns the file's expected nodes. Throws
/// InputError if the file is missing, truncated or corrupt, or is from another program or a newer release.
std::vector<ExpectedNode> read_survey(const std::filesystem::path& path, Detail detail,
                                      const std::function<void(NodeResult&&)>& take);

}  // namespace linksurvey::store
