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
  // The top bits of the state are the index of the next word: with 1,024 words, the top 10. If the number of
  // words is no power of two, it is in effect rounded down to one.
  const int shift = std::countl_zero(std::uint64_t{memory.size() / sizeof(std::uint64_t)}) + 1;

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
