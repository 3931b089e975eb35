#pragma once

#include <fmt/format.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "linksurvey/support/error.hpp"
#include "linksurvey/support/text.hpp"

namespace linksurvey::site {

/// A folder under TMPDIR that is removed with this object.
class ScratchFolder {
 public:
  ScratchFolder() {
    const std::string parent = environment("TMPDIR").empty() ? "/tmp" : environment("TMPDIR");
    std::string pattern = parent + "/linksurvey-XXXXXX";
    if (mkdtemp(pattern.data()) == nullptr)
      throw InputError(fmt::format("cannot make a temporary folder in {}: {}", parent, std::strerror(errno)));
    path_ = pattern;
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace linksurvey::site
