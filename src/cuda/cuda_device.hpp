#pragma once

#include <optional>
#include <vector>

#include "buffer.hpp"
#include "linksurvey/evidence/evidence.hpp"
#include "linksurvey/host/memory_test.hpp"
#include "linksurvey/measure/device.hpp"
#include "pipeline_flow.hpp"

namespace linksurvey {

/// A real GPU. All calls come from one thread, which it binds to the NUMA node of each round.
class CudaDevice final : public Device {
 public:
  CudaDevice(int ordinal, const cudaDeviceProp& properties, const std::string& pci, const Topology& topology);

  GpuEvidence inspect(GpuRecord gpu) override;
  void prepare(const Round& round, const Load& load) override;
  Outcome run(const Round& round, const Load& load, double opens_at) override;
  GpuEvidence inspect_again(GpuEvidence evidence, int own_ranks) override;

 private:
  void open_context(const Round& round);
  void place_buffers(const Round& round, const Load& load);
  void prepare_host_side(const Round& round, const Load& load);
  void prepare_flows(const Round& round, const Load& load);

  int ordinal_;
  cudaDeviceProp properties_;
  const Topology& topology_;
  GpuWitness witness_;

  std::vector<Stream> streams_;
  std::optional<Buffer> on_device_;
  std::optional<Buffer> pinned_;
  int pinned_numa_ = unknown_count;
  KernelCalibration calibration_;

  /// What only some tests need is kept while the test and its NUMA nodes stay the same.
  std::optional<std::tuple<TestKind, int, int>> host_side_key_;
  std::optional<Buffer> pageable_;
  std::vector<std::unique_ptr<MemoryTest>> memory_tests_;

  std::vector<std::unique_ptr<Flow>> flows_;
};

}  // namespace linksurvey
