#pragma once

#include <span>
#include <vector>

#include "buffer.hpp"
#include "copy_flow.hpp"
#include "linksurvey/measure/round.hpp"

namespace linksurvey::cuda {

inline constexpr std::size_t pipeline_streams = 4;

/// How many steps of arithmetic on each word make the pipeline's kernel take `target_seconds` over `bytes`.
struct KernelCalibration {
  std::size_t bytes = 0;
  double target_seconds = 0;
  std::uint32_t steps = 0;
  double seconds = 0;  ///< What `steps` over `bytes` took
};

/// Finds the number of steps with which the kernel takes the load's `kernel_seconds`. It returns `earlier` if
/// that was for the same size and time, and otherwise uses it as the first guess. The trial runs overwrite
/// the back of `device`.
KernelCalibration calibrate_kernel(const KernelCalibration& earlier, const measure::Load& load,
                                   Buffer& device, cudaStream_t stream);

/// Uploads a buffer, runs a kernel on it and downloads it. A unit is one such pass, and passes do not
/// overlap.
class PipelineFlow final : public Flow {
 public:
  /// The input is at the front of `host` and the output at its back. Each pass uses the next
  /// `load.size_bytes` of both. `kernel_steps` comes from `calibrate_kernel`.
  PipelineFlow(Buffer& host, Buffer& device, const measure::Round& round, const measure::Load& load,
               std::uint32_t kernel_steps, std::span<const Stream> streams);

  Shape shape() const override;
  void enqueue_unit() override;
  void verify() override;

 private:
  /// The `staged` variant reuses a few slots of device memory, each of which holds one chunk. These events
  /// say how far the chunk in a slot has come.
  struct SlotEvents {
    Event uploaded = make_ordering_event();
    Event computed = make_ordering_event();
    Event downloaded = make_ordering_event();
  };

  /// Queues one pass of `serial` or `streams`. A chunk's upload, kernel and download all go to one stream,
  /// and the streams take turns. `offset` is where the pass starts in the host's input and output.
  void enqueue_round_robin(std::size_t offset);
  /// Queues one pass of `staged`, with one stream for the uploads, one for the kernels and one for the
  /// downloads. Events make each stage of a chunk wait for the one before.
  void enqueue_staged(std::size_t offset);
  void enqueue_kernel(std::byte* chunk, cudaStream_t stream) const;

  Variant variant_;
  std::size_t chunks_;
  std::size_t chunk_bytes_;
  std::uint32_t kernel_steps_;
  std::span<const Stream> streams_;
  Buffer& host_;
  Source input_;
  Region output_;
  std::byte* on_device_;
  Rotation rotation_;
  std::vector<SlotEvents> slots_;
  Event barrier_ = make_ordering_event();
};

/// Uploads and downloads the bytes of a pipeline's pass at the same time, with no kernel. A pipeline's
/// efficiency is measured against this. A unit is one such pass.
class TransfersFlow final : public Flow {
 public:
  TransfersFlow(Buffer& host, Buffer& device, const measure::Round& round, const measure::Load& load,
                std::span<const Stream> streams);

  Shape shape() const override;
  void enqueue_unit() override;
  void verify() override;

 private:
  std::span<const Stream> streams_;
  CopyFlow upload_;
  CopyFlow download_;
  std::size_t units_per_pass_;  ///< How many units of `upload_`, and of `download_`, make one pass
  Event barrier_ = make_ordering_event();
};

}  // namespace linksurvey::cuda
