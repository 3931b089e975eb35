#include "memory_share.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <set>

#include "linksurvey/measure/device.hpp"

namespace linksurvey::host {
namespace {

class EachKernelSet : public testing::TestWithParam<Kernels> {
 protected:
  static constexpr std::size_t grain_words = kernel_grain_bytes / sizeof(std::uint64_t);
  static constexpr std::size_t unit_bytes = 4096;

  alignas(kernel_grain_bytes) std::array<std::uint64_t, 2048> words{};
};

void expect_corrupt(MemoryShare& share) {
  EXPECT_THAT([&] { share.verify(); }, testing::Throws<measure::StepError>(testing::Property(
                                           &measure::StepError::cause, Cause::data_corrupt)));
}

TEST_P(EachKernelSet, WritesThePatternAndNothingAroundIt) {
  for (const auto write : {GetParam().write, GetParam().write_nt}) {
    words.fill(0);
    write(std::span(words).subspan(grain_words, 3 * grain_words), 77);
    for (std::size_t index = 0; index < words.size(); ++index) {
      const bool inside = index >= grain_words && index < 4 * grain_words;
      ASSERT_EQ(words[index], inside ? 77 + (index - grain_words) * pattern_step : 0) << index;
    }
  }
}

TEST_P(EachKernelSet, ReadsEveryWordOnce) {
  for (std::uint64_t index = 0; index < words.size(); ++index) words[index] = index * index * pattern_step;
  const auto part = std::span(words).subspan(grain_words, 3 * grain_words);
  EXPECT_EQ(GetParam().read(part), std::accumulate(part.begin(), part.end(), std::uint64_t{0}));
}

TEST_P(EachKernelSet, NoWordIsZeroOrRepeatsBetweenPlacesAndPasses) {
  MemoryShare share(words, unit_bytes, GetParam());
  std::set<std::uint64_t> seen{0};
  for (const Variant variant : {Variant::write, Variant::write_nt, Variant::write}) {
    for (std::size_t unit = 0; unit < sizeof(words) / unit_bytes; ++unit) share.step(variant, 1);
    seen.insert(words.begin(), words.end());
    share.step(Variant::read, 2);
    EXPECT_NO_THROW(share.verify());
  }
  EXPECT_EQ(seen.size(), 3 * words.size() + 1);
}

TEST_P(EachKernelSet, AReadNoticesOneFlippedBit) {
  MemoryShare share(words, unit_bytes, GetParam());
  share.fill();
  words[123] ^= 1U << 17U;
  share.step(Variant::read, 1);
  expect_corrupt(share);
}

TEST_P(EachKernelSet, AWriteThatDidNotArriveIsNoticed) {
  MemoryShare share(words, unit_bytes, GetParam());
  share.fill();
  const auto stale = words;
  share.step(Variant::write_nt, 1);
  words = stale;
  expect_corrupt(share);
}

INSTANTIATE_TEST_SUITE_P(Host, EachKernelSet, testing::ValuesIn(supported_kernels()),
                         [](const auto& set) { return std::string(set.param.name); });

}  // namespace
}  // namespace linksurvey::host
