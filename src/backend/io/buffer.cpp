#include "buffer.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>

#include "source.hpp"

namespace linksurvey::io {
namespace {

constexpr std::size_t huge_page_bytes = 2 * mib;

/// The word that belongs at this position of the data. No two positions have the same word, and none is zero,
/// so both misplaced and missing data are noticed.
std::uint64_t pattern_word(std::uint64_t position) {
  // Multiplying by an odd number and folding the upper half in are both reversible, and map only 0 to 0.
  constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15;
  const std::uint64_t product = (position + 1) * golden_ratio;
  return product ^ (product >> 32);
}

}  // namespace

Buffer::Buffer(std::size_t bytes) {
  void* memory = nullptr;
  if (const int error = posix_memalign(&memory, huge_page_bytes, bytes); error != 0)
    throw_system_error("cannot allocate " + size_text(bytes), error);
  madvise(memory, bytes, MADV_HUGEPAGE);
  words_ = {static_cast<std::uint64_t*>(memory), bytes / sizeof(std::uint64_t)};
  std::ranges::fill(words_, 0);
}

Buffer::~Buffer() { std::free(words_.data()); }

Words Buffer::block(std::size_t index, std::size_t block_bytes) const {
  const std::size_t count = block_bytes / sizeof(std::uint64_t);
  return words_.subspan(index * count, count);
}

void write_pattern(Words block, std::uint64_t number) {
  std::uint64_t position = number * block.size();
  for (std::uint64_t& word : block) word = pattern_word(position++);
}

bool verify_and_clear(Words block, std::uint64_t number) {
  std::uint64_t position = number * block.size();
  std::uint64_t wrong_bits = 0;
  for (std::uint64_t& word : block) {
    wrong_bits |= word ^ pattern_word(position++);
    word = 0;
  }
  return wrong_bits == 0;
}

}  // namespace linksurvey::io
