// What the program and the stand-in take the CUDA runtime to do. These run on both, so a real GPU shows where
// the stand-in is wrong.

#include "runtime.hpp"

#include <gmock/gmock.h>

#include <numeric>

#include "gpus.hpp"
#include "kernels.hpp"
#include "linksurvey/support/units.hpp"
#include "standin/error_texts.hpp"

namespace linksurvey::cuda {
namespace {

TEST(RuntimeErrors, HaveTheNamesThatTheStandInGivesThem) {
  for (const standin::ErrorText& text : standin::error_texts) {
    EXPECT_STREQ(cudaGetErrorName(static_cast<cudaError_t>(text.code)), text.name);
  }
}

class Runtime : public testing::Test {
 protected:
  static constexpr std::size_t bytes = 64 * mib;
  /// Tens of milliseconds of arithmetic over `bytes`, on any GPU.
  static constexpr std::uint32_t long_steps = 100'000;
  static constexpr Affine step{3, 1};

  void SetUp() override {
    visible_ = list_cuda_gpus();
    if (visible_.gpus.empty()) GTEST_SKIP() << visible_.problem;
    ASSERT_EQ(preload_kernels(), cudaSuccess);
    stream_ = make_stream();
    device_ = allocate_on_device(bytes);
    ASSERT_EQ(launch_fill(device_.get(), bytes, {}, stream_.get()), cudaSuccess);
  }

  /// The next test's first launch would report an error that was left.
  void TearDown() override { cudaGetLastError(); }

  /// CUDA reads the variable once, so this is a new process, which exits with the error or the count.
  static void expect_listing(const std::string& list, int status) {
    const auto list_and_exit = [&] {
      setenv("CUDA_VISIBLE_DEVICES", list.c_str(), 1);
      int count = 0;
      const cudaError_t result = cudaGetDeviceCount(&count);
      std::_Exit(result == cudaSuccess ? count : result);
    };
    EXPECT_EXIT(list_and_exit(), testing::ExitedWithCode(status), "") << list;
  }

  measure::Visibility visible_;
  Stream stream_;
  DeviceMemory device_;
};

/// No SetUp, which would start CUDA in the new process before the variable is set.
class RuntimeStart : public Runtime {
  void SetUp() override {}
};

TEST_F(RuntimeStart, TheListOfVisibleDevicesEndsAtItsFirstMistake) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  if (!testing::internal::InDeathTestChild() && list_cuda_gpus().gpus.empty()) GTEST_SKIP() << "no GPU";
  expect_listing("0", 1);
  expect_listing("0,99", 1);
  expect_listing("99,0", cudaErrorNoDevice);
  expect_listing("", cudaErrorNoDevice);
  expect_listing("0,0", cudaErrorInvalidDevice);
}

TEST_F(Runtime, FindsAGpuByItsAddress) {
  int ordinal = -1;
  EXPECT_EQ(cudaDeviceGetByPCIBusId(&ordinal, visible_.gpus[0].pci.c_str()), cudaSuccess);
  EXPECT_EQ(ordinal, 0);
  EXPECT_EQ(cudaDeviceGetByPCIBusId(&ordinal, "7777:77:17.0"), cudaErrorInvalidDevice);
  EXPECT_EQ(cudaSetDevice(static_cast<int>(visible_.gpus.size())), cudaErrorInvalidDevice);
}

TEST_F(Runtime, RunningOutOfMemoryIsReportedOnceAndHarmsNothing) {
  void* data = nullptr;
  EXPECT_EQ(cudaMalloc(&data, 4096 * gib), cudaErrorMemoryAllocation);
  EXPECT_EQ(cudaGetLastError(), cudaErrorMemoryAllocation);
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
  EXPECT_EQ(cudaStreamSynchronize(stream_.get()), cudaSuccess);
}

TEST_F(Runtime, ALaunchReportsAnEarlierErrorThatNobodyFetched) {
  EXPECT_EQ(cudaSetDevice(static_cast<int>(visible_.gpus.size())), cudaErrorInvalidDevice);
  EXPECT_EQ(launch_fill(device_.get(), mib, {}, stream_.get()), cudaErrorInvalidDevice);
  EXPECT_EQ(launch_fill(device_.get(), mib, {}, stream_.get()), cudaSuccess);
}

TEST_F(Runtime, OnlyRegisteredMemoryIsMapped) {
  std::vector<std::byte> host(mib);
  void* mapped = nullptr;
  ASSERT_EQ(cudaHostRegister(host.data(), mib, cudaHostRegisterMapped), cudaSuccess);
  EXPECT_EQ(cudaHostRegister(host.data(), mib, cudaHostRegisterMapped), cudaErrorHostMemoryAlreadyRegistered);
  EXPECT_EQ(cudaHostGetDevicePointer(&mapped, host.data(), 0), cudaSuccess);
  EXPECT_EQ(cudaHostUnregister(host.data()), cudaSuccess);
  EXPECT_EQ(cudaHostUnregister(host.data()), cudaErrorHostMemoryNotRegistered);
  EXPECT_EQ(cudaHostGetDevicePointer(&mapped, host.data(), 0), cudaErrorInvalidValue);
}

TEST_F(Runtime, ACopyMayNotRunPastItsAllocation) {
  const std::vector<std::byte> host(bytes);
  EXPECT_EQ(cudaMemcpyAsync(device_.get() + bytes / 2, host.data(), bytes, cudaMemcpyDefault, stream_.get()),
            cudaErrorInvalidValue);
}

TEST_F(Runtime, PatternsAndOtherDataSurviveCopiesAndKernels) {
  constexpr std::size_t words = 4096;
  constexpr std::size_t half_bytes = words * sizeof(std::uint32_t) / 2;
  const Pattern pattern{.first_index = 0xfffffff0U};
  std::vector<std::uint32_t> sent(words);
  std::iota(sent.begin(), sent.end(), 7);
  ASSERT_EQ(launch_fill(device_.get(), 2 * half_bytes, pattern, stream_.get()), cudaSuccess);
  copy_async(device_.get(), sent.data(), half_bytes, stream_.get());
  ASSERT_EQ(launch_coalesced_copy(device_.get() + mib, device_.get(), 2 * half_bytes, stream_.get()),
            cudaSuccess);
  ASSERT_EQ(launch_work(device_.get() + mib, 2 * half_bytes, step, 2, stream_.get()), cudaSuccess);

  std::vector<std::uint32_t> received(words);
  copy_async(received.data(), device_.get() + mib, 2 * half_bytes, stream_.get());
  synchronise(stream_.get());
  for (std::size_t index = 0; index < words; ++index) {
    ASSERT_EQ(received[index], step(step(index < words / 2 ? sent[index] : pattern.word(index)))) << index;
  }
}

TEST_F(Runtime, AnEventFollowsTheWorkOfTheStreamThatItWaitedFor) {
  const Stream other = make_stream();
  const Event start = make_timing_event();
  const Event worked = make_timing_event();
  const Event waited = make_timing_event();
  record(start, stream_.get());
  ASSERT_EQ(launch_work(device_.get(), bytes, step, long_steps, stream_.get()), cudaSuccess);
  record(worked, stream_.get());
  wait_for(other.get(), worked);
  record(waited, other.get());

  float milliseconds = 0;
  EXPECT_EQ(cudaEventQuery(waited.get()), cudaErrorNotReady);
  EXPECT_EQ(cudaEventElapsedTime(&milliseconds, start.get(), waited.get()), cudaErrorNotReady);
  while (cudaEventQuery(waited.get()) == cudaErrorNotReady) {
  }
  EXPECT_GT(seconds_between(start, worked), 0);
  EXPECT_GE(seconds_between(worked, waited), 0);
}

TEST_F(Runtime, OnlyRecordedTimingEventsHaveATime) {
  const Event recorded = make_timing_event();
  const Event never_recorded = make_timing_event();
  const Event untimed = make_ordering_event();
  record(recorded, stream_.get());
  record(untimed, stream_.get());
  synchronise(stream_.get());
  float milliseconds = 0;
  EXPECT_EQ(cudaEventQuery(never_recorded.get()), cudaSuccess);
  for (const Event* event : {&never_recorded, &untimed}) {
    EXPECT_EQ(cudaEventElapsedTime(&milliseconds, recorded.get(), event->get()),
              cudaErrorInvalidResourceHandle);
  }
}

}  // namespace
}  // namespace linksurvey::cuda
