#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <vector>

#include "linksurvey/model/result.hpp"

namespace linksurvey::store {

inline constexpr int format_version = 1;

/// Streams nodes into an HDF5 file, which appears at `path` on `commit`, whole, or not at all.
/// Every failure is an InputError, and leaves an earlier file at `path` as it was.
class SurveyWriter {
 public:
  SurveyWriter(const std::filesystem::path& path, bool replace);
  ~SurveyWriter();

  /// Refuses to mix simulated results with real ones.
  void append(const NodeResult& result);
  void expect(const ExpectedNode& node);
  void commit();

 private:
  struct File;
  std::unique_ptr<File> file_;
};

enum class Detail {
  figures,  ///< Without samples and hwloc XML. The reader's callback must not use HDF5
  everything,
};

/// Streams the nodes of a survey or of a part file to `take`, and returns the nodes that it expected.
/// Throws InputError for a file that is missing, truncated, corrupt, foreign or newer.
std::vector<ExpectedNode> read_survey(const std::filesystem::path& path, Detail detail,
                                      const std::function<void(NodeResult&&)>& take);

}  // namespace linksurvey::store
