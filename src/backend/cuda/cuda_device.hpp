#pragma once

#include <optional>
#include <vector>

#include "buffer.hpp"
#include "linksurvey/backend/host/memory_test.hpp"
#include "linksurvey/hardware/evidence.hpp"
#include "linksurvey/measure/device.hpp"
#include "pipeline_flow.hpp"

namespace linksurvey::cuda {

/// A real GPU. All calls come from one thread, which it binds to the NUMA node of each round.
class CudaDevice final : public measure::Device {
 public:
  CudaDevice(int ordinal, const cudaDeviceProp& properties, const std::string& pci,
             const hardware::Topology& topology);

  measure::GpuEvidence inspect(GpuRecord gpu) override;
  void prepare(const measure::Round& round, const measure::Load& load) override;
  measure::Outcome run(const measure::Round& round, const measure::Load& load, double opens_at) override;
  measure::GpuEvidence inspect_again(measure::GpuEvidence evidence, int own_ranks) override;

 private:
  /// Whether memory that we allocate ourselves may be pinned by registering it with the driver.
  bool can_register_memory() const;
  /// Makes the CUDA context, the streams and a device buffer of `bytes`, and loads the kernels. It does
  /// nothing if the device buffer is already large enough.
  void prepare_gpu_side(std::size_t bytes);
  /// Makes sure that there is a pinned host buffer on the load's NUMA node, and a device buffer of at least
  /// that size. The buffers of an earlier round are kept if they are large enough and on the right node.
  void place_buffers(const measure::Round& round, const measure::Load& load);
  /// Throws StepError(misplaced) unless this thread and the host buffer are on the load's NUMA nodes.
  void prove_placement(const measure::Load& load);
  /// Sets up what three tests need on the host: the buffer of `pageable`, and the threads of `host-memory`
  /// and `loaded-copy`. It first frees those of an earlier round. It does nothing if that round had the same
  /// test and NUMA nodes.
  void prepare_host_side(const measure::Round& round, const measure::Load& load);
  /// Fills `flows_` with the GPU's work for this round: for example, one flow for a copy and two for duplex.
  void prepare_flows(const measure::Round& round, const measure::Load& load);
  /// Runs the prepared load through the window, verifies its data, and returns its timelines. Depending on
  /// the test, the outcome also has the links and sensors under load, or the time of the pipeline's kernel.
  measure::Outcome run_load(const measure::Round& round, const measure::Load& load, double opens_at);

  int ordinal_;
  cudaDeviceProp properties_;
  const hardware::Topology& topology_;
  hardware::GpuProbe probe_;
  bool is_confidential_ = false;

  std::vector<Stream> streams_;  ///< Empty until this process has a CUDA context
  std::optional<Buffer> on_device_;
  std::optional<Buffer> for_heat_;
  std::optional<Buffer> pinned_;
  NumaId pinned_numa_ = no_numa;
  Pinning pinning_ = Pinning::unknown;
  KernelCalibration calibration_;

  /// The test, the NUMA node of the thread and that of the memory, for which the two members below were set
  /// up. They are kept until one of these changes.
  std::optional<std::tuple<TestKind, int, int>> host_side_key_;
  std::optional<Buffer> pageable_;
  std::vector<std::unique_ptr<host::MemoryTest>> memory_tests_;

  std::vector<std::unique_ptr<Flow>> flows_;
};

}  // namespace linksurvey::cuda
