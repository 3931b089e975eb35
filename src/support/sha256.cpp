#include "linksurvey/support/sha256.hpp"

#include <sha2.h>

#include <array>

#include "linksurvey/support/error.hpp"

namespace linksurvey::inline support {

using Digest = std::array<char, SHA256_DIGEST_STRING_LENGTH>;

std::string sha256_of_text(std::string_view bytes) {
  return SHA256Data(reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size(), Digest().data());
}

std::string sha256_of_file(const std::filesystem::path& path) {
  Digest digest{};
  if (SHA256File(path.c_str(), digest.data()) == nullptr) throw InputError("cannot read " + path.string());
  return digest.data();
}

}  // namespace linksurvey::inline support
