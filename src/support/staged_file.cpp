#include "linksurvey/support/staged_file.hpp"

#include <fmt/format.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <random>

#include "linksurvey/support/error.hpp"

namespace linksurvey::inline support {
namespace {

[[noreturn]] void refuse_existing(const std::filesystem::path& path) {
  throw InputError(
      fmt::format("{} exists: choose another name, or add --force to replace it", path.string()));
}

/// Returns the file to write: `path`, or the existing file that it is a symbolic link to. Throws InputError
/// if that is not a regular file, or exists and may not be replaced. A rename onto a link or a device would
/// destroy that link or device.
std::filesystem::path checked_target(const std::filesystem::path& path, bool replace) {
  namespace fs = std::filesystem;
  if (path.empty()) throw InputError("the name of the output file is empty");
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  // The type `none` means that the path could not be examined. A path that does not exist is `not_found`.
  if (status.type() == fs::file_type::none) refuse_output(path, error.message());
  if (fs::is_directory(status) || !path.has_filename()) refuse_output(path, "it is a folder");
  if (fs::exists(status) && !fs::is_regular_file(status)) refuse_output(path, "it is not a regular file");
  const bool is_link = fs::is_symlink(path, error);
  if (!replace && (is_link || fs::exists(status))) refuse_existing(path);
  // `status` follows links. A link that leads nowhere is not followed, and is itself replaced.
  const bool links_to_file = is_link && fs::exists(status);
  return links_to_file ? fs::canonical(path) : path;
}

}  // namespace

void refuse_output(const std::filesystem::path& path, std::string_view cause) {
  throw InputError(fmt::format("cannot write {}: {}", path.string(), cause));
}

StagedFile::StagedFile(const std::filesystem::path& target, bool replace)
    : target_(checked_target(target, replace)), replace_(replace) {
  // Shorten the name, so that it stays within 255 bytes with the suffix.
  const std::string stem = target_.filename().string().substr(0, 200);
  temporary_ = folder_of(target_) / fmt::format("{}.{:08x}.tmp", stem, std::random_device{}());
  file_ = Descriptor(temporary_, O_RDWR | O_CREAT | O_EXCL);
  if (!file_.valid())
    refuse_output(target_, errno == ENOENT ? "its folder does not exist" : std::strerror(errno));
}

StagedFile::~StagedFile() {
  if (published_) return;
  // Truncate first. That frees the space even if HDF5 still has the file open after a failed write.
  std::error_code ignored;
  std::filesystem::resize_file(temporary_, 0, ignored);
  std::filesystem::remove(temporary_, ignored);
}

void StagedFile::publish() {
  // EINVAL only means that this file system cannot sync.
  if (::fsync(file_.get()) != 0 && errno != EINVAL) refuse_output(target_, std::strerror(errno));
  file_ = Descriptor();  // This closes it.
  if (!replace_) {
    rename_without_replacing();
  } else if (std::rename(temporary_.c_str(), target_.c_str()) != 0) {
    refuse_output(target_, std::strerror(errno));
  }
  published_ = true;
  sync_folder_of(target_);
}

/// Gives the file its final name, and throws InputError if that name exists. It makes a hard link, because
/// rename() would silently replace a file that another process has just created.
void StagedFile::rename_without_replacing() const {
  if (::link(temporary_.c_str(), target_.c_str()) == 0) {
    ::unlink(temporary_.c_str());
    return;
  }
  if (errno == EEXIST) refuse_existing(target_);

  // The file system may have no hard links. The fallback is to claim the name by creating an empty file,
  // which fails if the name exists, and to rename onto that file.
  const bool created_target = Descriptor(target_, O_WRONLY | O_CREAT | O_EXCL).valid();
  if (!created_target) {
    if (errno == EEXIST) refuse_existing(target_);
    refuse_output(target_, std::strerror(errno));
  }
  if (std::rename(temporary_.c_str(), target_.c_str()) == 0) return;
  const int cause = errno;
  ::unlink(target_.c_str());
  refuse_output(target_, std::strerror(cause));
}

void check_output_path(const std::filesystem::path& path, bool replace) {
  // The constructor makes every check, and the destructor removes the temporary file again.
  const StagedFile trial(path, replace);
}

void check_not_input(const std::filesystem::path& output, const std::filesystem::path& input,
                     std::string_view what) {
  std::error_code absent;  // A file that does not exist is not the same as any other.
  if (std::filesystem::equivalent(output, input, absent))
    throw InputError(fmt::format("{} is {}: name another file for the output", output.string(), what));
}

void write_text_file(const std::filesystem::path& path, std::string_view text, bool replace) {
  StagedFile staged(path, replace);
  std::ofstream file(staged.temporary(), std::ios::binary);
  file << text;
  file.close();
  if (!file) refuse_output(path, std::strerror(errno));
  staged.publish();
}

}  // namespace linksurvey::inline support
