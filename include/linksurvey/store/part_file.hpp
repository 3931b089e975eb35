#pragma once

#include <filesystem>
#include <memory>

#include "linksurvey/model/result.hpp"

namespace linksurvey::store {

/// "survey.h5.parts/<node>.<run>.part" for the output "survey.h5", with unsafe characters replaced.
std::filesystem::path part_path(const std::filesystem::path& output, const NodeRecord& node);

/// One node's run as a journal of checksummed entries, so that a kill at any moment loses at most the entry
/// being written. Failures are InputErrors.
class PartWriter {
 public:
  /// Makes the folder and the file, or continues a file whose writer has died, after its last whole entry.
  explicit PartWriter(const std::filesystem::path& path);
  ~PartWriter();

  /// Appends what is new since the last call: further measurements and fits, and the other records where
  /// they have changed. One write; a background thread takes it to the disk.
  void save(const NodeResult& so_far);

 private:
  struct Journal;
  std::unique_ptr<Journal> journal_;
};

/// The state at the last whole entry. Throws InputError if there is none, or if an earlier one is damaged.
NodeResult read_part(const std::filesystem::path& path);

}  // namespace linksurvey::store
