#pragma once

#include <filesystem>
#include <string_view>

#include "linksurvey/support/descriptor.hpp"

namespace linksurvey::inline support {

/// Throws InputError: "cannot write PATH: CAUSE".
[[noreturn]] void refuse_output(const std::filesystem::path& path, std::string_view cause);

/// Makes an output appear complete or not at all. Write to `temporary()`, which is in the folder of `target`,
/// and then call `publish` to rename it. An unpublished file is deleted. Every failure throws InputError.
class StagedFile {
 public:
  /// Creates the empty temporary file. An existing `target` is an error unless `replace` is true.
  StagedFile(const std::filesystem::path& target, bool replace);
  StagedFile(const StagedFile&) = delete;
  StagedFile& operator=(const StagedFile&) = delete;
  ~StagedFile();

  const std::filesystem::path& target() const { return target_; }
  const std::filesystem::path& temporary() const { return temporary_; }

  /// Syncs the temporary file to disk and gives it the name of the target. Call this after it has been
  /// written and closed.
  void publish();

 private:
  void rename_without_replacing() const;

  std::filesystem::path target_;
  std::filesystem::path temporary_;
  Descriptor file_;
  bool replace_;
  bool published_ = false;
};

/// Throws InputError unless a file can be made at `path`, or replaced where `replace` allows it.
void check_output_path(const std::filesystem::path& path, bool replace);

/// Throws InputError if the output is the same file as `input`, which `what` describes.
void check_not_input(const std::filesystem::path& output, const std::filesystem::path& input,
                     std::string_view what);

/// Writes the file atomically, so that a reader never sees part of it. Throws InputError.
void write_text_file(const std::filesystem::path& path, std::string_view text, bool replace);

}  // namespace linksurvey::inline support
