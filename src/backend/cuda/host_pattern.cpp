#include "host_pattern.hpp"

// The pattern multiplies 32-bit words, for which x86-64's baseline has no vector instruction.
#ifdef __x86_64__
#define LINKSURVEY_WIDE_VECTORS __attribute__((target_clones("avx2", "default")))
#else
#define LINKSURVEY_WIDE_VECTORS
#endif

namespace linksurvey::cuda {
namespace {

constexpr std::uint32_t page_words = page_bytes / sizeof(std::uint32_t);

LINKSURVEY_WIDE_VECTORS void fill_page(std::uint32_t* words, Pattern pattern) {
  for (std::uint32_t index = 0; index < page_words; ++index) words[index] = pattern.word(index);
}

LINKSURVEY_WIDE_VECTORS unsigned check_page(std::uint32_t* words, Pattern expected) {
  unsigned wrong = 0;
  for (std::uint32_t index = 0; index < page_words; ++index) {
    wrong += words[index] != expected.word(index) ? 1 : 0;
    words[index] = 0;
  }
  return wrong;
}

}  // namespace

void fill_on_host(std::byte* data, std::size_t bytes, Pattern pattern) {
  for (std::size_t offset = 0; offset < bytes; offset += page_bytes, pattern.first_index += page_words) {
    fill_page(reinterpret_cast<std::uint32_t*>(data + offset), pattern);
  }
}

Mismatches check_on_host(std::byte* data, std::size_t bytes, Pattern expected) {
  Mismatches found;
  for (std::size_t offset = 0; offset < bytes; offset += page_bytes, expected.first_index += page_words) {
    const unsigned wrong = check_page(reinterpret_cast<std::uint32_t*>(data + offset), expected);
    if (wrong > 0 && found.words == 0) found.first_offset = offset;
    found.words += wrong;
  }
  return found;
}

}  // namespace linksurvey::cuda
