#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <mutex>
#include <string_view>
#include <thread>

#include "linksurvey/support/descriptor.hpp"

// A journal is an append-only file of checksummed entries. part_file.cpp defines the content of the entries.

namespace linksurvey::store {

inline constexpr std::string_view journal_magic = "\x89LSPART\n";

/// Calls `take` for each complete entry, and returns the offset after the last one, or 0 if there is none. An
/// incomplete last entry is ignored. Throws InputError if the file is not a journal, is from a newer release,
/// or is damaged before a complete entry.
std::uint64_t read_journal(const std::filesystem::path& path,
                           const std::function<void(std::string_view)>& take);

/// Adds entries to a journal. Every failure throws InputError, and leaves the earlier entries readable.
class JournalAppender {
 public:
  /// Creates the folder and the file if needed. An existing file is truncated to `whole_bytes`, which is the
  /// end of its last complete entry as `read_journal` returns it.
  JournalAppender(std::filesystem::path path, std::uint64_t whole_bytes);
  /// Waits until the last entries have been synced to the disk.
  ~JournalAppender();

  /// Writes the entry at the end of the file. It does not wait for the disk: a background thread syncs it.
  void append(std::string_view entry);

 private:
  void sync_until_closed();

  std::filesystem::path path_;
  std::uint64_t end_;  ///< The offset after the last complete entry, or 0 if there is none
  Descriptor file_;

  std::mutex mutex_;
  std::condition_variable changed_;
  bool unsynced_ = false;
  bool closing_ = false;
  std::atomic<int> sync_error_ = 0;  ///< The errno of a failed sync, or 0
  std::thread syncer_;
};

}  // namespace linksurvey::store
