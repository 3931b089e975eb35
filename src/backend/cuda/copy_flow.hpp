#pragma once

#include "buffer.hpp"
#include "flow.hpp"

namespace linksurvey::cuda {

enum class Mover { copy_engine, coalesced_kernel, float3_kernel };

/// Equal copies, one after another, rotating through two buffers.
class CopyFlow final : public Flow {
 public:
  struct Spec {
    Direction direction;
    Mover mover;
    std::size_t copy_bytes;
    std::size_t span_bytes;  ///< What the copies rotate through
    std::uint32_t serial;
    cudaStream_t stream;
  };

  CopyFlow(Buffer& from, Buffer& to, const Spec& spec);

  Shape shape() const override;
  void enqueue_unit() override;
  void verify() override;

 private:
  Spec spec_;
  Buffer& to_;
  Source source_;
  Region destination_;
  Rotation rotation_;
  std::size_t copies_per_unit_;
};

}  // namespace linksurvey::cuda
