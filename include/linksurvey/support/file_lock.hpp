#pragma once

#include <sys/file.h>
#include <sys/stat.h>

#include <filesystem>
#include <utility>

#include "linksurvey/support/descriptor.hpp"

namespace linksurvey::inline support {

/// An exclusive lock between processes. The lock file exists only while a process holds the lock. Nothing is
/// locked if the file system has no locks, or if the file cannot be created.
class FileLock {
 public:
  /// Waits until this process holds the lock.
  explicit FileLock(std::filesystem::path path) : path_(std::move(path)) {
    // The holder deletes the lock file when it releases the lock. A process that was waiting then holds a
    // lock on a deleted file, so it must open the path and lock it again.
    while (true) {
      file_ = Descriptor(path_, O_RDWR | O_CREAT);
      // Another user's lock file may not be writable. Except on NFS, it can be locked all the same.
      if (!file_.valid()) file_ = Descriptor(path_, O_RDONLY);
      if (flock(file_.get(), LOCK_EX) != 0) return;  // Locking failed, so go on without a lock.
      struct stat held {};
      if (fstat(file_.get(), &held) != 0) return;  // The file cannot be checked, so trust the lock.
      if (is_current(held)) return;
    }
  }
  ~FileLock() {
    if (file_.valid()) unlink(path_.c_str());
  }

 private:
  /// Whether the path still names the file that was locked.
  bool is_current(const struct stat& held) const {
    struct stat named {};
    return stat(path_.c_str(), &named) == 0 && named.st_ino == held.st_ino;
  }

  std::filesystem::path path_;
  Descriptor file_;
};

}  // namespace linksurvey::inline support
