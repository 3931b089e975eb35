#pragma once

#include <cstddef>
#include <vector>

#include "linksurvey/model/enums.hpp"
#include "runtime.hpp"

namespace linksurvey::cuda {

/// A series of equal units of work on the GPU. A unit is the work that is timed as one: a copy, a batch of
/// short copies, or a pass of a pipeline. A flow queues and verifies its units, and `feed_flows` times them.
class Flow {
 public:
  /// What `feed_flows` must know to queue and time the units.
  struct Shape {
    std::vector<Direction> directions;  ///< A unit moves `unit_bytes` in each of these
    std::size_t unit_bytes;
    std::size_t queue_depth;  ///< How many units are kept queued or running
    cudaStream_t stream;      ///< Each unit begins and ends on it
  };

  virtual ~Flow() = default;
  virtual Shape shape() const = 0;
  /// Queues one more unit on the GPU, without waiting for it to end.
  virtual void enqueue_unit() = 0;

  /// Checks the data after all units have ended. Throws StepError(data_corrupt) if they are wrong.
  virtual void verify() = 0;
};

/// Hands out the equal slots of a buffer in turn.
class Rotation {
 public:
  Rotation(std::size_t buffer_bytes, std::size_t slot_bytes)
      : slot_bytes_(slot_bytes), slots_(buffer_bytes / slot_bytes) {}

  /// Returns the offset of the next slot. After the last slot comes the first again.
  std::size_t next_offset() { return used_++ % slots_ * slot_bytes_; }
  /// How much of the buffer, from its start, has been handed out at least once.
  std::size_t touched_bytes() const { return (used_ < slots_ ? used_ : slots_) * slot_bytes_; }

 private:
  std::size_t slot_bytes_;
  std::size_t slots_;
  std::size_t used_ = 0;
};

}  // namespace linksurvey::cuda
