#pragma once

#include <filesystem>
#include <memory>

#include "linksurvey/model/result.hpp"

namespace linksurvey::store {

/// Returns "survey.h5.parts/<node>.<run>.part" for the output "survey.h5", with unsafe characters replaced.
std::filesystem::path part_path(const std::filesystem::path& output, const NodeRecord& node);

/// Whether the file's name holds a run's id, as in "gpu01.20260131T080000Z-0a1b2c3d.part". Every part file
/// that a run writes has such a name.
bool has_run_id_in_name(const std::filesystem::path& path);

/// Saves one node's run as a journal of checksummed entries. If the process is killed, at most the entry that
/// was being written is lost. Every failure throws InputError.
class PartWriter {
 public:
  /// Creates the folder and the file. If an earlier writer died and left the file, this one continues after
  /// its last complete entry.
  explicit PartWriter(const std::filesystem::path& path);
  ~PartWriter();

  /// Appends one entry with what has changed since the last save: the new measurements, and each other member
  /// of the result that differs. A background thread syncs the entry to the disk later.
  void save(const NodeResult& so_far);

 private:
  struct Journal;
  std::unique_ptr<Journal> journal_;
};

/// Returns the run as of the last complete entry. Throws InputError if there is no complete entry, or if an
/// earlier entry is damaged.
NodeResult read_part(const std::filesystem::path& path);

}  // namespace linksurvey::store
