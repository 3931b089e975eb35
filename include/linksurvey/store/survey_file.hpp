#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <vector>

#include "linksurvey/model/result.hpp"

namespace linksurvey {

inline constexpr int format_version = 1;

/// Throws InputError unless a file can be made at `path`, or replaced where `replace` allows it.
void check_output_path(const std::filesystem::path& path, bool replace);

/// Like a survey, the text appears at `path` whole or not at all. Throws InputError.
void write_text_file(const std::filesystem::path& path, std::string_view text, bool replace);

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
  figures,  ///< Without samples and hwloc XML
  everything,
};

/// Streams the nodes of a survey or of a part file to `take`, and returns the nodes that it expected.
/// Throws InputError for a file that is missing, truncated, corrupt, foreign or newer.
std::vector<ExpectedNode> read_survey(const std::filesystem::path& path, Detail detail,
                                      const std::function<void(NodeResult&&)>& take);

}  // namespace linksurvey
