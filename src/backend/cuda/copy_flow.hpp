#pragma once

#include "buffer.hpp"
#include "flow.hpp"

namespace linksurvey::cuda {

/// What moves the data: the GPU's copy engine, or a kernel that copies 16 bytes or one float3 in each thread.
enum class Mover { copy_engine, coalesced_kernel, float3_kernel };

/// Makes equal copies, one after another. Each uses the next slot of the source and of the destination.
class CopyFlow final : public Flow {
 public:
  struct Spec {
    Direction direction;
    Mover mover;
    std::size_t copy_bytes;
    std::size_t span_bytes;  ///< How much of each buffer is divided into slots
    cudaStream_t stream;
  };

  struct Copy {
    Region to;
    Region from;
  };

  /// Prepares the copies, and queues none yet. It writes the test pattern into `from`, unless the pattern is
  /// still intact there. The copies will overwrite the back of `to`.
  CopyFlow(Buffer& from, Buffer& to, const Spec& spec);

  Shape shape() const override;
  void enqueue_unit() override;
  void verify() override;

  /// Moves on to the next slot and returns its addresses. It queues nothing.
  Copy next_copy();

 private:
  Spec spec_;
  Buffer& to_;
  Source source_;
  Region destination_;
  Rotation rotation_;
  std::size_t copies_per_unit_;
};

/// The `kernel-duplex` test. One kernel makes an upload and a download at the same time, because two kernels
/// would take turns on the GPU's cores.
class KernelDuplexFlow final : public Flow {
 public:
  KernelDuplexFlow(Buffer& host, Buffer& device, const CopyFlow::Spec& upload,
                   const CopyFlow::Spec& download);

  Shape shape() const override;
  void enqueue_unit() override;
  void verify() override;

 private:
  std::size_t copy_bytes_;
  cudaStream_t stream_;
  CopyFlow upload_;
  CopyFlow download_;
};

}  // namespace linksurvey::cuda
