#include "linksurvey/support/clock.hpp"
#include "loopback.hpp"
#include "source.hpp"
#include "streams.hpp"

namespace linksurvey::io {
namespace {

constexpr std::size_t block_bytes = 512 * kib;
/// The first half of the buffer holds the data, and the NIC copies it to the second half.
constexpr std::size_t blocks_per_half = nic_memory_bytes / 2 / block_bytes;

/// Each write makes the NIC read a block from host memory and write it back, which loads both directions.
class NicSource final : public Source {
 public:
  /// Connects the port to itself, and fills the first half of the buffer with test data.
  NicSource(const std::string& device, int port) : device_(device), loopback_(device, port, buffer_.words()) {
    for (std::size_t number = 0; number < blocks_per_half; ++number) write_pattern(origin(number), number);
  }

  void begin() override {
    streams_.begin(/*thread_count=*/1, [this](int /*thread*/) { return write_blocks(); });
  }

  /// Writes on until the window has closed, verifies the written blocks, and returns a timeline for each
  /// queue.
  std::vector<measure::Timeline> finish(Window window) override {
    std::vector<measure::Timeline> timelines = streams_.finish(window);
    // A short round may not reach the last blocks, and a long one writes each block several times.
    const std::size_t written_blocks = std::min(posted_, blocks_per_half);
    for (std::size_t number = 0; number < written_blocks; ++number) {
      const bool is_correct = verify_and_clear(destination(number), number);
      if (!is_correct)
        throw std::runtime_error(device_ + ": a write to itself delivered wrong data: check the NIC");
    }
    return timelines;
  }

 private:
  /// Fills both queues with writes, and replaces each write that completes until the window closes. Returns,
  /// for each queue, the times at which its writes completed.
  std::vector<std::vector<double>> write_blocks() {
    posted_ = 0;
    for (int depth = 0; depth < Loopback::queue_depth; ++depth) {
      for (int queue = 0; queue < Loopback::queue_count; ++queue) post_next(queue);
    }
    std::vector<std::vector<double>> ends(Loopback::queue_count);
    // `posted_` grows until the window closes. The loop then ends once the writes under way have completed.
    for (std::size_t completed = 0; completed < posted_;) {
      const std::optional<int> queue = loopback_.poll();
      if (!queue) continue;
      ++completed;
      const double now = monotonic_seconds();
      ends.at(*queue).push_back(now);
      if (streams_.must_go_on(now)) post_next(*queue);
    }
    return ends;
  }

  /// Queues the write of the next block, and counts it. After the last block it begins again with the first.
  void post_next(int queue) {
    const std::size_t number = posted_++ % blocks_per_half;
    loopback_.post_write(queue, origin(number), destination(number));
  }

  Words origin(std::size_t number) const { return buffer_.block(number, block_bytes); }
  Words destination(std::size_t number) const { return buffer_.block(blocks_per_half + number, block_bytes); }

  std::string device_;
  Buffer buffer_{nic_memory_bytes};
  Loopback loopback_;
  std::size_t posted_ = 0;  ///< The number of writes that were queued in this round
  Streams streams_{block_bytes};
};

}  // namespace

std::unique_ptr<Source> open_nic(const std::string& device, int port) {
  return std::make_unique<NicSource>(device, port);
}

}  // namespace linksurvey::io
