#pragma once

#include <sys/file.h>
#include <sys/stat.h>

#include <filesystem>
#include <utility>

#include "linksurvey/support/descriptor.hpp"

namespace linksurvey::inline support {

/// Makes processes take turns, through a file that exists only while one of them holds the lock. It does
/// nothing on a file system without locks, or where the file cannot be made.
class FileLock {
 public:
  explicit FileLock(std::filesystem::path path) : path_(std::move(path)) {
    // The holder removes the lock file as it leaves, and whoever waited for that one starts again.
    struct stat held {};
    do {
      file_ = Descriptor(path_, O_RDWR | O_CREAT);
    } while (flock(file_.get(), LOCK_EX) == 0 && fstat(file_.get(), &held) == 0 && !is_current(held));
  }
  ~FileLock() {
    if (file_.valid()) unlink(path_.c_str());
  }

 private:
  bool is_current(const struct stat& held) const {
    struct stat named {};
    return stat(path_.c_str(), &named) == 0 && named.st_ino == held.st_ino;
  }

  std::filesystem::path path_;
  Descriptor file_;
};

}  // namespace linksurvey::inline support
