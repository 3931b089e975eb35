#include <fmt/format.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include <atomic>
#include <future>

#include "buffer.hpp"
#include "linksurvey/support/clock.hpp"
#include "linksurvey/support/descriptor.hpp"
#include "source.hpp"
#include "streams.hpp"

namespace linksurvey::io {
namespace {

/// The file need not exceed the drive's own cache, because data from that cache crosses the same link.
constexpr std::size_t file_bytes = 256 * mib;
constexpr std::size_t block_bytes = mib;
constexpr std::size_t file_blocks = file_bytes / block_bytes;
constexpr std::size_t blocks_per_reader = reader_memory_bytes / block_bytes;

/// Throws if the folder cannot be used, if it is in memory, or if it has less than twice the scratch file's
/// size free.
void require_room_on_a_drive(const std::string& folder) {
  struct statfs file_system {};
  if (statfs(folder.c_str(), &file_system) != 0) throw_system_error("cannot use " + folder);
  if (file_system.f_type == TMPFS_MAGIC || file_system.f_type == RAMFS_MAGIC)
    throw std::runtime_error(folder + " is in memory: give --scratch a folder on a drive");
  // The file must not take the last of the space from another program.
  const std::uint64_t free_bytes = file_system.f_bavail * file_system.f_bsize;
  if (free_bytes < 2 * file_bytes) {
    throw std::runtime_error(fmt::format("{} has {} free, and {} is needed", folder, size_text(free_bytes),
                                         size_text(2 * file_bytes)));
  }
}

/// Creates an empty scratch file for direct I/O, or throws if the folder does not suit. The file never has a
/// name, so the kernel frees it however this process ends.
Descriptor create_unnamed_file(const std::string& folder) {
  require_room_on_a_drive(folder);
  Descriptor file(folder, O_TMPFILE | O_EXCL | O_RDWR | O_DIRECT);
  if (file.valid()) return file;
  const bool flags_are_unsupported = errno == EOPNOTSUPP || errno == EINVAL;
  if (flags_are_unsupported)
    throw std::runtime_error(folder +
                             " does not support O_TMPFILE with O_DIRECT: use a folder on ext4 or XFS");
  throw_system_error("cannot create a file in " + folder);
}

/// Reads one file with several threads, each of which has one direct read under way at all times.
class DriveSource final : public Source {
 public:
  /// Creates the scratch file in `folder`, and fills it.
  DriveSource(const std::string& folder, int readers)
      : file_(create_unnamed_file(folder)),
        buffer_(readers * reader_memory_bytes),
        readers_(readers),
        block_in_slot_(readers * blocks_per_reader) {
    write_file();
  }

  void begin() override {
    // Streams takes one list of end times for each queue of a thread, and a reader has just one queue.
    streams_.begin(readers_, [this](int reader) { return std::vector(/*count=*/1, read_blocks(reader)); });
  }

  /// Reads on until the window has closed, and returns a timeline for each reader. It verifies the blocks
  /// that are still in the buffer, which are the last ones read.
  std::vector<measure::Timeline> finish(Window window) override {
    std::vector<measure::Timeline> timelines = streams_.finish(window);
    for (std::size_t slot = 0; slot < block_in_slot_.size(); ++slot) {
      const std::optional<std::size_t> number = std::exchange(block_in_slot_[slot], std::nullopt);
      if (!number) continue;  // Nothing was read into this slot in this round.
      const bool is_correct = verify_and_clear(buffer_.block(slot, block_bytes), *number);
      if (!is_correct)
        throw std::runtime_error("the scratch file was read back with wrong data: check its drives");
    }
    return timelines;
  }

 private:
  /// Fills the file with the pattern, on as many threads as will read it.
  void write_file() {
    // Allocate the space first, because some file systems run direct writes in parallel only within allocated
    // space. It is no error if the file system cannot do that.
    const bool is_allocated = fallocate(file_.get(), /*mode=*/0, /*offset=*/0, file_bytes) == 0;
    if (!is_allocated && errno != EOPNOTSUPP) throw_system_error("cannot write the scratch file");
    std::vector<std::future<void>> threads;
    threads.reserve(readers_);
    for (int writer = 0; writer < readers_; ++writer)
      threads.push_back(std::async(std::launch::async, [this, writer] { write_blocks(writer); }));
    for (std::future<void>& thread : threads) thread.get();
    if (fdatasync(file_.get()) != 0) throw_system_error("cannot write the scratch file");
  }

  /// Writes one thread's share of the file. With 16 threads, writer 3 writes blocks 3, 19, 35 and so on.
  void write_blocks(int writer) {
    // Each writer borrows the first buffer slot of the reader with the same number.
    const Words block = buffer_.block(writer * blocks_per_reader, block_bytes);
    for (std::size_t number = writer; number < file_blocks; number += readers_) {
      write_pattern(block, number);
      const ssize_t count = pwrite(file_.get(), block.data(), block_bytes, number * block_bytes);
      // A short write sets no errno, and is reported as a full drive.
      if (count != block_bytes)
        throw_system_error("cannot write the scratch file", count < 0 ? errno : ENOSPC);
    }
    // Clear the slot, or a later read that delivers nothing could pass with the data that are left in it.
    std::ranges::fill(block, 0);
  }

  /// Reads blocks until the window closes, and returns the time at which each read ended. The readers share
  /// one position in the file, and each fills its own slots of the buffer in turn.
  std::vector<double> read_blocks(int reader) {
    std::vector<double> ends;
    do {
      // With 4 slots for each reader, reader 2 fills slots 8, 9, 10 and 11, and then 8 again.
      const std::size_t reads_so_far = ends.size();
      const std::size_t slot = reader * blocks_per_reader + reads_so_far % blocks_per_reader;
      const std::size_t number = next_block_++ % file_blocks;
      const ssize_t count =
          pread(file_.get(), buffer_.block(slot, block_bytes).data(), block_bytes, number * block_bytes);
      // A short read sets no errno, and is reported as an I/O error.
      if (count != block_bytes) throw_system_error("cannot read the scratch file", count < 0 ? errno : EIO);
      ends.push_back(monotonic_seconds());
      block_in_slot_[slot] = number;
    } while (streams_.must_go_on(ends.back()));
    return ends;
  }

  Descriptor file_;
  Buffer buffer_;
  int readers_;
  /// A slot is one block of the buffer. For each slot, this is the number of the file's block that was read
  /// into it last, or nothing if the slot has not been filled since it was verified.
  std::vector<std::optional<std::size_t>> block_in_slot_;
  std::atomic<std::size_t> next_block_{0};
  Streams streams_{block_bytes};
};

}  // namespace

std::unique_ptr<Source> open_scratch_file(const std::string& folder, int readers) {
  return std::make_unique<DriveSource>(folder, readers);
}

}  // namespace linksurvey::io
