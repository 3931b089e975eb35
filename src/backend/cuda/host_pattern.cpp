#include "host_pattern.hpp"

#include <algorithm>
#include <future>
#include <mutex>
#include <vector>

#include "linksurvey/support/units.hpp"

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

/// Returns how many words of the page are wrong.
LINKSURVEY_WIDE_VECTORS unsigned check_page(const std::uint32_t* words, Pattern expected) {
  unsigned wrong = 0;
  for (std::uint32_t index = 0; index < page_words; ++index)
    wrong += words[index] != expected.word(index) ? 1 : 0;
  return wrong;
}

/// Divides the whole pages of `bytes` among a few threads. Each calls `work` with its first and end offset.
void in_parallel(std::size_t bytes, const auto& work) {
  constexpr std::size_t least_bytes_per_thread = 16 * mib;
  constexpr std::size_t max_threads = 16;
  const std::size_t threads = std::clamp<std::size_t>(bytes / least_bytes_per_thread, 1, max_threads);
  // Returns the offset at which thread `index` starts, which is always the start of a page. With 10 pages, 3
  // threads start at pages 0, 3 and 6.
  const auto boundary = [&](std::size_t index) { return bytes / page_bytes * index / threads * page_bytes; };
  std::vector<std::future<void>> helpers;
  for (std::size_t index = 1; index < threads; ++index) {
    // With both policies, std::async runs the work later on this thread if it cannot start another.
    helpers.push_back(
        std::async(std::launch::async | std::launch::deferred, work, boundary(index), boundary(index + 1)));
  }
  work(0, boundary(1));
  for (std::future<void>& helper : helpers) helper.get();
}

/// Returns the part of `pattern` that starts `offset` bytes in.
Pattern pattern_at(Pattern pattern, std::size_t offset) {
  pattern.first_index += offset / sizeof(std::uint32_t);
  return pattern;
}

/// Compares the bytes from offset `begin` to `end` with the pattern one by one, and adds the wrong words to
/// `found`. This is for the rest after the last whole page, which only a sweep's smallest copies have.
void check_bytes(const std::byte* data, std::size_t begin, std::size_t end, Pattern expected,
                 Mismatches& found) {
  constexpr std::size_t word_bytes = sizeof(std::uint32_t);
  for (std::size_t word = begin; word < end; word += word_bytes) {
    bool is_wrong = false;
    for (std::size_t offset = word; offset < std::min(word + word_bytes, end); ++offset) {
      if (data[offset] != std::byte{expected.byte(offset)}) is_wrong = true;
    }
    if (!is_wrong) continue;
    ++found.words;
    found.first_offset = std::min<unsigned long long>(found.first_offset, word);
  }
}

}  // namespace

void fill_on_host(std::byte* data, std::size_t bytes, Pattern pattern) {
  in_parallel(bytes, [&](std::size_t begin, std::size_t end) {
    for (std::size_t offset = begin; offset < end; offset += page_bytes)
      fill_page(reinterpret_cast<std::uint32_t*>(data + offset), pattern_at(pattern, offset));
  });
}

Mismatches check_on_host(const std::byte* data, std::size_t bytes, Pattern expected) {
  Mismatches found;
  std::mutex recording;
  in_parallel(bytes, [&](std::size_t begin, std::size_t end) {
    for (std::size_t offset = begin; offset < end; offset += page_bytes) {
      const unsigned wrong =
          check_page(reinterpret_cast<const std::uint32_t*>(data + offset), pattern_at(expected, offset));
      if (wrong == 0) continue;
      const std::lock_guard lock(recording);
      found.words += wrong;
      found.first_offset = std::min<unsigned long long>(found.first_offset, offset);
    }
  });
  // The threads checked only whole pages. This checks the rest.
  check_bytes(data, bytes / page_bytes * page_bytes, bytes, expected, found);
  return found;
}

}  // namespace linksurvey::cuda
