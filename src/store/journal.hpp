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

// A file of checksummed entries that is only ever appended to. What the entries hold is in part_file.cpp.

namespace linksurvey::store {

inline constexpr std::string_view journal_magic = "\x89LSPART\n";

/// Hands each whole entry to `take`, and returns the offset after the last one, or 0 if there is none.
/// A torn tail is ignored. Throws InputError for a foreign or newer file, or damage before a whole entry.
std::uint64_t read_journal(const std::filesystem::path& path,
                           const std::function<void(std::string_view)>& take);

/// Failures are InputErrors, and leave the earlier entries readable.
class JournalAppender {
 public:
  /// Makes the folder and the file, or drops whatever follows `whole_bytes`, a result of `read_journal`.
  JournalAppender(std::filesystem::path path, std::uint64_t whole_bytes);
  ~JournalAppender();

  void append(std::string_view entry);

 private:
  void sync_until_closed();

  std::filesystem::path path_;
  std::uint64_t end_;
  Descriptor file_;

  std::mutex mutex_;
  std::condition_variable changed_;
  bool unsynced_ = false;
  bool closing_ = false;
  std::atomic<int> sync_error_ = 0;
  std::thread syncer_;
};

}  // namespace linksurvey::store
