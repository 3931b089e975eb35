#pragma once

#include <cstdint>
#include <span>

namespace linksurvey::io {

using Words = std::span<std::uint64_t>;

/// Zeroed memory, aligned for direct I/O, on huge pages where the kernel gives them. It lies on the NUMA node
/// that the leader bound this process to.
class Buffer {
 public:
  explicit Buffer(std::size_t bytes);
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer();

  Words words() const { return words_; }
  /// Returns block number `index`, if the buffer is cut into blocks of `block_bytes`.
  Words block(std::size_t index, std::size_t block_bytes) const;

 private:
  Words words_;
};

/// Fills a block with data that depends on its number, and that a drive cannot compress.
void write_pattern(Words block, std::uint64_t number);

/// Returns whether the block holds what `write_pattern` writes for that number. It also zeroes the block, so
/// that the same data cannot pass a second time.
bool verify_and_clear(Words block, std::uint64_t number);

}  // namespace linksurvey::io
