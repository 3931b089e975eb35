#pragma once

#include <filesystem>
#include <string_view>

#include "descriptor.hpp"

namespace linksurvey {

[[noreturn]] void refuse_output(const std::filesystem::path& path, std::string_view cause);

/// An empty temporary file beside `target`, which is either published under that name or removed.
/// Failures are InputErrors.
class StagedFile {
 public:
  StagedFile(const std::filesystem::path& target, bool replace);
  StagedFile(const StagedFile&) = delete;
  StagedFile& operator=(const StagedFile&) = delete;
  ~StagedFile();

  const std::filesystem::path& target() const { return target_; }
  const std::filesystem::path& temporary() const { return temporary_; }

  /// Call it once the content is written and closed.
  void publish();

 private:
  void rename_without_replacing() const;

  std::filesystem::path target_;
  std::filesystem::path temporary_;
  Descriptor file_;
  bool replace_;
  bool published_ = false;
};

}  // namespace linksurvey
