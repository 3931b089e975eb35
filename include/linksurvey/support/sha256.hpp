#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace linksurvey::inline support {

/// SHA-256 as FIPS 180-4 defines it.
class Sha256 {
 public:
  Sha256();

  void add(std::string_view bytes);
  /// Ends the message, and returns its digest as sha256sum prints it.
  std::string finish();

 private:
  void compress();

  std::array<std::uint32_t, 8> state_;
  std::array<unsigned char, 64> block_{};
  std::uint64_t length_ = 0;
};

std::string sha256_of_text(std::string_view bytes);

/// Throws InputError if the file cannot be read.
std::string sha256_of_file(const std::filesystem::path& path);

}  // namespace linksurvey::inline support
