#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "pattern.hpp"

namespace linksurvey::standin {

enum class MemoryKind { device, registered, host_allocated };

struct Block {
  std::byte* data;
  std::size_t bytes;
  MemoryKind kind;
};

/// The memory that the runtime knows, and what it holds. Moving gigabytes a second would take every core, so
/// a stretch that holds a pattern is only noted as such, and the note moves with each copy. Other data, and
/// all that goes to pageable memory, really move. So the processor cannot read a pattern in pinned memory.
class Memory {
 public:
  void add(const Block& block);
  void remove(const Block& block);
  /// The one that holds this address. None for pageable memory.
  std::optional<Block> block_at(const void* address) const;

  void fill(std::byte* data, std::size_t bytes, cuda::Pattern pattern);
  void copy(std::byte* to, const std::byte* from, std::size_t bytes);
  void transform(std::byte* data, std::size_t bytes, cuda::Affine map);
  void flip_bit(std::byte* data);
  /// Adds to `found` as the check kernel does.
  void check(const std::byte* data, std::size_t bytes, cuda::Pattern expected, cuda::Mismatches& found);

 private:
  /// A pattern, tied to addresses: the byte at an address is the pattern's at `address + shift`.
  struct Contents {
    std::uint64_t shift = 0;
    cuda::Affine transform;

    static Contents starting_at(const std::byte* data, cuda::Pattern pattern);
    cuda::Pattern pattern_at(const std::byte* word) const;
    std::byte byte_at(const std::byte* address) const;
    bool equals(const Contents& other) const;
    void write(std::byte* data, std::size_t bytes) const;
  };

  struct Stretch {
    std::byte* begin;
    std::byte* end;
    std::optional<Contents> contents;  ///< None where the memory itself holds the data

    std::size_t bytes() const { return end - begin; }
  };

  std::vector<Stretch> stretches_of(const std::byte* data, std::size_t bytes) const;
  void split_at(std::byte* address);
  void note(const Stretch& stretch);
  static void compare(const Stretch& stretch, const Contents& expected, const std::byte* origin,
                      cuda::Mismatches& found);

  std::map<const std::byte*, Block> blocks_;
  std::map<const std::byte*, Stretch> noted_;
};

Memory& memory();

}  // namespace linksurvey::standin
