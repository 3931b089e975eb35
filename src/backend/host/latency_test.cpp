#include "linksurvey/backend/host/latency_test.hpp"

#include <bit>

#include "linksurvey/model/test_spec.hpp"
#include "linksurvey/support/clock.hpp"

namespace linksurvey::host {

measure::Timeline chase_from_core(std::span<const std::byte> memory, double opens_at, double closes_at) {
  // The clock is read once after this many reads. They take about 0.1 ms, so the clock's own time does not
  // matter.
  constexpr int reads_per_unit = 1024;
  // This is the multiplier of Knuth's linear congruential generator, whose high bits are the random ones.
  constexpr std::uint64_t multiplier = 6364136223846793005U;
  const auto* words = reinterpret_cast<const volatile std::uint64_t*>(memory.data());
  // The top bits of the state are the index of the next word: with 1,024 words, the top 10. With 1,500 words
  // it is also 10 bits, so only the first 1,024 are read.
  const std::uint64_t word_count = memory.size() / sizeof(std::uint64_t);
  const int index_bits = static_cast<int>(std::bit_width(word_count)) - 1;
  const int shift = 64 - index_bits;

  measure::Timeline timeline{.unit_bytes = reads_per_unit * chase_read_bytes,
                             .start = monotonic_seconds() - opens_at};
  std::uint64_t state = 1;
  do {
    for (int read = 0; read < reads_per_unit; ++read) {
      // The word goes into the state, so the next read cannot start before this one has ended. It is shifted
      // to leave the low bits alone, so that no contents of the memory can bring the generator to a halt.
      const std::uint64_t word = words[state >> shift];
      state = (state + (word << 2U)) * multiplier + 1;
    }
    timeline.ends.push_back(monotonic_seconds() - opens_at);
  } while (opens_at + timeline.ends.back() <= closes_at);
  return timeline;
}

}  // namespace linksurvey::host
