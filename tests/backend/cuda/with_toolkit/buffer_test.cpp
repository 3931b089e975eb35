#include "buffer.hpp"

#include <gmock/gmock.h>

#include "gpus.hpp"
#include "host_pattern.hpp"
#include "kernels.hpp"
#include "linksurvey/support/units.hpp"
#include "pipeline_flow.hpp"
#include "support/usable_node.hpp"

namespace linksurvey::cuda {
namespace {

TEST(Pattern, IsNeverZeroAndDiffersByPosition) {
  const Pattern pattern{.first_index = 0xfffff000U};
  for (std::uint64_t index = 0; index < 0x2000; ++index) {
    ASSERT_NE(pattern.word(index), 0U);
    ASSERT_NE(pattern.word(index), pattern.word(index + 1));
  }
}

TEST(Pattern, ManyStepsAreOneMap) {
  const Affine step{1664525, 1013904223};
  std::uint32_t value = 12345;
  for (int done = 0; done < 1000; ++done) value = step(value);
  EXPECT_EQ(step.repeated(1000)(12345), value);
}

TEST(HostPattern, ThreadsCoverEveryPageAndFindTheFirstWrongOne) {
  const std::size_t bytes = 50 * mib + page_bytes;  // Three threads, with unequal shares
  std::vector<std::uint32_t> words(bytes / sizeof(std::uint32_t));
  auto* data = reinterpret_cast<std::byte*>(words.data());
  const Pattern pattern{.first_index = 77};
  fill_on_host(data, bytes, pattern);
  EXPECT_EQ(words.back(), pattern.word(words.size() - 1));
  data[20 * mib + 5] ^= std::byte{1};
  data[bytes - 1] ^= std::byte{1};
  const Mismatches found = check_on_host(data, bytes, pattern);
  EXPECT_EQ(found.words, 2);
  EXPECT_EQ(found.first_offset, 20 * mib);
}

TEST(HostPattern, ChecksDataThatEndInsideAPage) {
  std::vector<std::uint32_t> words(2 * page_bytes / sizeof(std::uint32_t));
  auto* data = reinterpret_cast<std::byte*>(words.data());
  const Pattern pattern{.first_index = 77};
  fill_on_host(data, 2 * page_bytes, pattern);
  data[page_bytes + 4] ^= std::byte{1};
  data[page_bytes + 5] ^= std::byte{1};  // This byte is past the end
  const Mismatches found = check_on_host(data, page_bytes + 5, pattern);
  EXPECT_EQ(found.words, 1);
  EXPECT_EQ(found.first_offset, page_bytes + 4);
}

enum class MemoryKind { device, registered, from_driver, confidential, pageable };

class BufferOnGpu : public testing::TestWithParam<MemoryKind> {
 protected:
  static constexpr std::size_t span = 4 * mib;

  void SetUp() override {
    if (const measure::Visibility visible = list_cuda_gpus(); visible.gpus.empty())
      GTEST_SKIP() << visible.problem;
    stream_ = make_stream();
    from_ = Buffer::on_device(span + Buffer::slack_bytes, stream_.get());
    const std::optional<NumaNode> node = usable_node(topology_);
    if (!node) GTEST_SKIP() << no_usable_node;
    const NumaId numa = node->os_index;
    if (GetParam() == MemoryKind::device) to_ = Buffer::on_device(span, stream_.get());
    if (GetParam() == MemoryKind::pageable) to_ = Buffer::pageable(topology_, numa, span);
    if (GetParam() == MemoryKind::from_driver)
      to_ = Buffer::from_driver(topology_, numa, span, 1, KernelAccess::allowed, stream_.get());
    if (GetParam() == MemoryKind::confidential)
      to_ = Buffer::from_driver(topology_, numa, span, 1, KernelAccess::forbidden, stream_.get());
    if (GetParam() == MemoryKind::registered)
      to_ = Buffer::registered(std::make_unique<hardware::BoundMemory>(topology_, numa, span), stream_.get());
    if (!to_) GTEST_SKIP() << "this GPU cannot register host memory";
    ASSERT_TRUE(GetParam() == MemoryKind::device || to_->is_on(topology_, numa));
  }

  /// Copies a source into the destination, which it returns.
  Region deliver(const Source& source) {
    const Region destination = to_->destination(span);
    copy_async(destination.for_copies, source.region.for_copies, span, stream_.get());
    synchronise(stream_.get());
    return destination;
  }

  std::string complaint_about(const Source& source) {
    try {
      to_->verify(span, source.pattern, "the test's copy");
    } catch (const measure::StepError& error) {
      EXPECT_EQ(error.cause(), Cause::data_corrupt);
      return error.what();
    }
    return "";
  }

  hardware::Topology topology_ = hardware::Topology::of_this_machine();
  Stream stream_;
  std::optional<Buffer> from_;
  std::optional<Buffer> to_;
};

TEST_P(BufferOnGpu, AcceptsWhatWasSent) {
  const Source source = from_->prepare_source(span);
  deliver(source);
  EXPECT_EQ(complaint_about(source), "");
}

TEST_P(BufferOnGpu, FindsOneFlippedBit) {
  const Source source = from_->prepare_source(span);
  std::byte* victim = deliver(source).for_copies + mib;
  const auto flipped = static_cast<unsigned char>(source.pattern.byte(mib) ^ 4U);
  copy_async(victim, &flipped, 1, stream_.get());
  synchronise(stream_.get());
  EXPECT_THAT(complaint_about(source),
              testing::AllOf(testing::StartsWith("1 of "), testing::EndsWith("byte 1048576")));
}

TEST_P(BufferOnGpu, ACopyThatNeverRanDoesNotPassOnFreshMemory) {
  to_->destination(span);
  EXPECT_NE(complaint_about(from_->prepare_source(span)), "");
}

TEST_P(BufferOnGpu, ACopyThatNeverRanDoesNotPassOnEarlierData) {
  const Source earlier = from_->prepare_source(span);
  deliver(earlier);
  ASSERT_EQ(complaint_about(earlier), "");
  for (int round = 0; round < 20; ++round) {
    to_->destination(span);
    EXPECT_THAT(complaint_about(from_->prepare_source(span)),
                testing::StartsWith("1048576 of 1048576 words"));
  }
}

TEST_P(BufferOnGpu, RefusesToLendMoreThanItHas) {
  EXPECT_THROW(to_->destination(span + page_bytes), std::logic_error);
  EXPECT_THROW(to_->prepare_source(span), std::logic_error);
}

INSTANTIATE_TEST_SUITE_P(Memory, BufferOnGpu,
                         testing::Values(MemoryKind::device, MemoryKind::registered, MemoryKind::from_driver,
                                         MemoryKind::confidential, MemoryKind::pageable));

}  // namespace
}  // namespace linksurvey::cuda
