#include "memory.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "host_pattern.hpp"

namespace linksurvey::standin {
namespace {

constexpr std::size_t word_bytes = sizeof(std::uint32_t);
/// A pattern repeats after 2^32 words.
constexpr std::uint64_t period_bytes = word_bytes << 32U;

std::uintptr_t number_of(const std::byte* address) { return reinterpret_cast<std::uintptr_t>(address); }

bool is_whole_pages(const std::byte* data, std::size_t bytes) {
  return number_of(data) % cuda::page_bytes == 0 && bytes % cuda::page_bytes == 0;
}

void add_mismatches(cuda::Mismatches& found, std::size_t words, std::size_t offset) {
  if (words == 0) return;
  found.words += words;
  found.first_offset = std::min<unsigned long long>(found.first_offset, offset);
}

}  // namespace

Memory::Contents Memory::Contents::starting_at(const std::byte* data, cuda::Pattern pattern) {
  return {pattern.first_index * word_bytes - number_of(data), pattern.transform};
}

cuda::Pattern Memory::Contents::pattern_at(const std::byte* word) const {
  return {static_cast<std::uint32_t>((number_of(word) + shift) / word_bytes), transform};
}

std::byte Memory::Contents::byte_at(const std::byte* address) const {
  return std::byte{cuda::Pattern{0, transform}.byte(number_of(address) + shift)};
}

bool Memory::Contents::equals(const Contents& other) const {
  return (shift - other.shift) % period_bytes == 0 && transform.multiplier == other.transform.multiplier &&
         transform.addend == other.transform.addend;
}

void Memory::Contents::write(std::byte* data, std::size_t bytes) const {
  if (is_whole_pages(data, bytes) && shift % word_bytes == 0) {
    cuda::fill_on_host(data, bytes, pattern_at(data));
    return;
  }
  for (std::byte* address = data; address < data + bytes; ++address) *address = byte_at(address);
}

void Memory::add(const Block& block) { blocks_[block.data] = block; }

void Memory::remove(const Block& block) {
  note({block.data, block.data + block.bytes, std::nullopt});
  blocks_.erase(block.data);
}

std::optional<Block> Memory::block_at(const void* address) const {
  const auto above = blocks_.upper_bound(static_cast<const std::byte*>(address));
  if (above == blocks_.begin()) return std::nullopt;
  const Block& block = std::prev(above)->second;
  return address < block.data + block.bytes ? std::optional(block) : std::nullopt;
}

void Memory::fill(std::byte* data, std::size_t bytes, cuda::Pattern pattern) {
  note({data, data + bytes, Contents::starting_at(data, pattern)});
}

void Memory::copy(std::byte* to, const std::byte* from, std::size_t bytes) {
  const bool to_pageable = !block_at(to);
  for (const Stretch& source : stretches_of(from, bytes)) {
    Stretch arrived{to + (source.begin - from), to + (source.end - from), source.contents};
    if (!source.contents) {
      std::memmove(arrived.begin, source.begin, source.bytes());
    } else {
      arrived.contents->shift += number_of(from) - number_of(to);
      if (to_pageable) arrived.contents->write(arrived.begin, arrived.bytes());
    }
    if (!to_pageable) note(arrived);
  }
}

void Memory::transform(std::byte* data, std::size_t bytes, cuda::Affine map) {
  for (Stretch& stretch : stretches_of(data, bytes)) {
    if (stretch.contents) {
      cuda::Affine& so_far = stretch.contents->transform;
      so_far = {map.multiplier * so_far.multiplier, map(so_far.addend)};
      note(stretch);
      continue;
    }
    auto* words = reinterpret_cast<std::uint32_t*>(stretch.begin);
    std::transform(words, words + stretch.bytes() / word_bytes, words, map);
  }
}

void Memory::flip_bit(std::byte* data) {
  if (const std::optional<Contents> contents = stretches_of(data, 1).front().contents)
    *data = contents->byte_at(data);
  *data ^= std::byte{1};
  note({data, data + 1, std::nullopt});
}

void Memory::check(const std::byte* data, std::size_t bytes, cuda::Pattern expected,
                   cuda::Mismatches& found) {
  const std::optional<Block> block = block_at(data);
  for (const Stretch& stretch : stretches_of(data, bytes)) {
    compare(stretch, Contents::starting_at(data, expected), data, found);
    // Or each GPU would keep as much of the host's memory as it was sent from pageable buffers.
    if (!stretch.contents && block && block->kind == MemoryKind::device &&
        is_whole_pages(stretch.begin, stretch.bytes()))
      madvise(stretch.begin, stretch.bytes(), MADV_DONTNEED);
  }
}

void Memory::compare(const Stretch& stretch, const Contents& expected, const std::byte* origin,
                     cuda::Mismatches& found) {
  const std::size_t offset = stretch.begin - origin;
  if (stretch.contents) {
    if (!stretch.contents->equals(expected))
      add_mismatches(found, (stretch.bytes() + word_bytes - 1) / word_bytes, offset);
  } else if (is_whole_pages(stretch.begin, stretch.bytes())) {
    const cuda::Mismatches wrong =
        cuda::check_on_host(stretch.begin, stretch.bytes(), expected.pattern_at(stretch.begin));
    add_mismatches(found, wrong.words, offset + wrong.first_offset);
  } else {
    for (std::size_t index = 0; index < stretch.bytes(); ++index) {
      if (stretch.begin[index] == expected.byte_at(stretch.begin + index)) continue;
      add_mismatches(found, 1, offset + index);
      index += word_bytes - 1 - (offset + index) % word_bytes;  // On to the next word
    }
  }
}

std::vector<Memory::Stretch> Memory::stretches_of(const std::byte* data, std::size_t bytes) const {
  auto* at = const_cast<std::byte*>(data);
  std::byte* const end = at + bytes;
  auto next = noted_.upper_bound(at);
  if (next != noted_.begin() && std::prev(next)->second.end > at) --next;
  std::vector<Stretch> stretches;
  for (; at < end; at = stretches.back().end) {
    if (next != noted_.end() && next->second.begin <= at) {
      stretches.push_back({at, std::min(end, next->second.end), next->second.contents});
      ++next;
    } else {
      stretches.push_back({at, next == noted_.end() ? end : std::min(end, next->second.begin), std::nullopt});
    }
  }
  return stretches;
}

void Memory::split_at(std::byte* address) {
  const auto above = noted_.lower_bound(address);
  if (above == noted_.begin()) return;
  Stretch& before = std::prev(above)->second;
  if (before.end <= address) return;
  noted_[address] = {address, before.end, before.contents};
  before.end = address;
}

void Memory::note(const Stretch& stretch) {
  split_at(stretch.begin);
  split_at(stretch.end);
  noted_.erase(noted_.lower_bound(stretch.begin), noted_.lower_bound(stretch.end));
  if (stretch.contents && stretch.bytes() > 0) noted_[stretch.begin] = stretch;
}

Memory& memory() {
  static Memory of_this_process;
  return of_this_process;
}

}  // namespace linksurvey::standin
