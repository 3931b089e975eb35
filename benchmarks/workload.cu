// Times upload, kernel and download on a stream for each stage, as an application would write them. It
// shares no code with the survey, so that it can hold `linksurvey predict` to account.
//
// Each input line is "UPLOAD_BYTES KERNEL_SECONDS DOWNLOAD_BYTES CHUNKS"; each output line is its seconds.

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <iostream>
#include <stdexcept>
#include <vector>

namespace {

constexpr std::size_t most_bytes = std::size_t{2} << 30U;
constexpr int repeats = 9;

void check(cudaError_t result) {
  if (result != cudaSuccess) throw std::runtime_error(cudaGetErrorString(result));
}

__global__ void occupy(long long cycles) {
  for (const long long began = clock64(); clock64() - began < cycles;) {
  }
}

struct Workload {
  std::size_t upload = 0;
  double kernel_seconds = 0;
  std::size_t download = 0;
  std::size_t chunks = 1;
};

class Bench {
 public:
  Bench() {
    check(cudaMallocHost(&host_, 2 * most_bytes));
    check(cudaMalloc(&device_, 2 * most_bytes));
    std::memset(host_, 0x5a, 2 * most_bytes);
    check(cudaMemset(device_, 0x3c, 2 * most_bytes));
    for (cudaStream_t* stream : {&upload_, &compute_, &download_})
      check(cudaStreamCreateWithFlags(stream, cudaStreamNonBlocking));
    for (cudaEvent_t* event : {&start_, &end_}) check(cudaEventCreate(event));
    check(cudaEventCreateWithFlags(&handover_, cudaEventDisableTiming));
    // Cycles a second, from a kernel alone that spins for about 20 ms.
    cycles_per_second_ = 2e9;
    cycles_per_second_ *= 0.02 / median_seconds({0, 0.02, 0, 1});
  }

  double median_seconds(const Workload& work) {
    std::vector<double> times(repeats);
    for (double& time : times) time = seconds_once(work);
    std::sort(times.begin(), times.end());
    return times[repeats / 2];
  }

 private:
  void hand_over(cudaStream_t from, cudaStream_t to) {
    check(cudaEventRecord(handover_, from));
    check(cudaStreamWaitEvent(to, handover_));
  }

  double seconds_once(const Workload& work) {
    const std::size_t up = work.upload / work.chunks;
    const std::size_t down = work.download / work.chunks;
    check(cudaEventRecord(start_, upload_));
    for (std::size_t chunk = 0; chunk < work.chunks; ++chunk) {
      const std::size_t result = most_bytes + chunk * down;
      check(cudaMemcpyAsync(device_ + chunk * up, host_ + chunk * up, up, cudaMemcpyHostToDevice, upload_));
      hand_over(upload_, compute_);
      occupy<<<64, 128, 0, compute_>>>(
          static_cast<long long>(work.kernel_seconds * cycles_per_second_ / work.chunks));
      hand_over(compute_, download_);
      check(cudaMemcpyAsync(host_ + result, device_ + result, down, cudaMemcpyDeviceToHost, download_));
    }
    check(cudaEventRecord(end_, download_));
    check(cudaDeviceSynchronize());
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, start_, end_));
    return milliseconds * 1e-3;
  }

  char* host_ = nullptr;
  char* device_ = nullptr;
  cudaStream_t upload_{}, compute_{}, download_{};
  cudaEvent_t start_{}, end_{}, handover_{};
  double cycles_per_second_ = 0;
};

}  // namespace

int main() try {
  Bench bench;
  for (Workload work; std::cin >> work.upload >> work.kernel_seconds >> work.download >> work.chunks;) {
    if (std::max(work.upload, work.download) > most_bytes || work.chunks == 0) {
      throw std::runtime_error("sizes go up to 2 GiB, in at least one chunk");
    }
    std::printf("%.9f\n", bench.median_seconds(work));
    std::fflush(stdout);
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "workload: %s\n", error.what());
  return 1;
}
