#include "cuda_device.hpp"

#include <fmt/format.h>

#include <cstdlib>
#include <future>

#include "chase_flow.hpp"
#include "feeder.hpp"
#include "heat_flow.hpp"
#include "kernels.hpp"
#include "linksurvey/backend/host/latency_test.hpp"
#include "linksurvey/hardware/cpu_time.hpp"
#include "linksurvey/measure/settings.hpp"
#include "linksurvey/measure/stalls.hpp"
#include "linksurvey/model/metric.hpp"
#include "linksurvey/support/text.hpp"

namespace linksurvey::cuda {
namespace {

/// Lists the debugging settings that make the rates meaningless, with commas. It is empty if there are none.
std::string distorting_settings() {
  std::string found;
  const auto add = [&](std::string_view setting) { found.append(found.empty() ? "" : ", ").append(setting); };
  if (std::strtol(environment("CUDA_LAUNCH_BLOCKING").c_str(), nullptr, 10) != 0)
    add("CUDA_LAUNCH_BLOCKING=1");
  if (kernels_have_debug_code()) add("a device-debug build");
  // compute-sanitizer sets this variable for its target, whose kernels then run many times slower.
  if (!environment("NV_SANITIZER_INJECTION_PORT_BASE").empty()) add("compute-sanitizer");
  return found;
}

/// Returns what moves the data of this round's copies: the GPU's copy engine, or one of two kernels.
Mover mover_of(const measure::Round& round) {
  if (round.test == TestKind::kernel_copy || round.variant == Variant::kernel) return Mover::coalesced_kernel;
  return round.variant == Variant::float3 ? Mover::float3_kernel : Mover::copy_engine;
}

/// Sets up the load of `loaded-copy`: on each NUMA node, threads that write to its own memory. They take all
/// allowed cores except one on `feeder_numa`, which is left for the thread that queues the copies.
std::vector<std::unique_ptr<host::MemoryTest>> background_load(const hardware::Topology& topology,
                                                               NumaId feeder_numa, std::uint64_t bytes) {
  std::vector<std::unique_ptr<host::MemoryTest>> tests;
  for (const NumaNode& numa : topology.layout().numa_nodes) {
    const int spare_cores = numa.os_index == feeder_numa ? 1 : 0;
    if (numa.memory_allowed && numa.memory_bytes > 0 && numa.allowed_cores > spare_cores) {
      tests.push_back(std::make_unique<host::MemoryTest>(topology, /*cpu_numa=*/numa.os_index,
                                                         /*memory_numa=*/numa.os_index, bytes, spare_cores));
    }
  }
  if (tests.empty())
    throw measure::StepError(Cause::unavailable, "the allocation has no other core to load memory with");
  return tests;
}

}  // namespace

CudaDevice::CudaDevice(int ordinal, const cudaDeviceProp& properties, const std::string& pci,
                       const hardware::Topology& topology)
    : ordinal_(ordinal), properties_(properties), topology_(topology), probe_(pci) {}

measure::GpuEvidence CudaDevice::inspect(GpuRecord gpu) {
  int memory_kilohertz = 0;
  check_cuda(cudaDeviceGetAttribute(&memory_kilohertz, cudaDevAttrMemoryClockRate, ordinal_),
             "reading the memory clock");
  gpu.model = properties_.name;
  gpu.memory_bytes = properties_.totalGlobalMem;
  gpu.copy_engines = properties_.asyncEngineCount;
  // The memory makes two transfers in each clock cycle, so 2,000 a second for each kHz. Each transfer is as
  // wide as the bus, whose width is given in bits.
  if (memory_kilohertz > 0)
    gpu.memory_peak_bytes_per_second = 2e3 * memory_kilohertz * properties_.memoryBusWidth / 8;
  gpu.distortion = distorting_settings();
  measure::GpuEvidence evidence{std::move(gpu)};
  probe_.read_before(evidence.gpu, evidence.hops);
  is_confidential_ = evidence.gpu.confidential > 0;
  return evidence;
}

measure::GpuEvidence CudaDevice::inspect_again(measure::GpuEvidence evidence, int own_ranks) {
  // The last argument is how many of the processes on the GPU are the survey's own. It is 0 if there are no
  // streams, because this rank has then never made a CUDA context.
  probe_.read_after(evidence.gpu, evidence.hops, streams_.empty() ? 0 : own_ranks);
  evidence.gpu.pinning = pinning_;
  return evidence;
}

void CudaDevice::prepare_gpu_side(std::size_t bytes) {
  if (on_device_ && on_device_->size() >= bytes) return;
  on_device_.reset();  // Free the old buffer first, so that the GPU need not hold both.
  check_cuda(cudaSetDevice(ordinal_), "making a context");
  while (streams_.size() < pipeline_streams) streams_.push_back(make_stream());
  check_cuda(preload_kernels(), "loading the kernels");
  on_device_ = Buffer::on_device(bytes, streams_[0].get());
}

/// Registering is preferred, because with huge pages it takes under half the time of cudaHostAlloc. It is
/// ruled out if the GPU does not support it, in confidential mode, and if the GPU uses the host's page
/// tables, as on Grace. In that last case it would not lock the pages (see cuda_runtime_api.h).
bool CudaDevice::can_register_memory() const {
  return properties_.hostRegisterSupported != 0 && properties_.pageableMemoryAccessUsesHostPageTables == 0 &&
         !is_confidential_;
}

void CudaDevice::place_buffers(const measure::Round& round, const measure::Load& load) {
  const std::size_t bytes = measure::pinned_bytes(round.buffer_bytes);
  if (pinned_ && pinned_numa_ == load.memory_numa && pinned_->size() >= bytes) return;
  pinned_.reset();
  // The rank of each of the round's loads may allocate this much at the same time.
  const auto ranks = static_cast<int>(round.loads.size());
  if (can_register_memory()) {
    // Touching the pages and making the context each take about 0.1 s, so they run at the same time.
    auto pages = std::async(std::launch::async, [&] {
      return std::make_unique<hardware::BoundMemory>(topology_, load.memory_numa, bytes, ranks);
    });
    prepare_gpu_side(bytes);
    pinned_ = Buffer::registered(pages.get(), streams_[0].get());
  }
  const Pinning pinning = pinned_ ? Pinning::registered : Pinning::driver_allocated;
  // The fallback is to let the driver allocate the memory. It is taken in two cases: registering was not
  // allowed, or it was tried above and the driver refused.
  if (!pinned_) {
    prepare_gpu_side(bytes);
    const KernelAccess access = is_confidential_ ? KernelAccess::forbidden : KernelAccess::allowed;
    pinned_ = Buffer::from_driver(topology_, load.memory_numa, bytes, ranks, access, streams_[0].get());
  }
  pinning_ = pinning;
  pinned_numa_ = load.memory_numa;
  // Asking for a source fills the buffer with the test data (see `Pattern`); the result is not needed. All
  // GPUs do this now, at the same time, so that it does not delay the first round of each.
  pinned_->prepare_source(round.buffer_bytes);
}

/// This runs before and after each window of GPU work, because Linux can move pages that are not locked, and
/// a cpuset can change.
void CudaDevice::prove_placement(const measure::Load& load) {
  if (!topology_.thread_is_on(load.cpu_numa)) {
    throw measure::StepError(Cause::misplaced,
                             fmt::format("Linux took the thread off NUMA node {}", load.cpu_numa));
  }
  // The host buffer in use is `pageable_` during the `pageable` test, and `pinned_` during any other.
  if ((pageable_ ? pageable_ : pinned_)->is_on(topology_, load.memory_numa)) return;
  // Forget where the buffers are, so that the next round allocates new ones.
  pinned_numa_ = no_numa;
  host_side_key_.reset();
  throw measure::StepError(Cause::misplaced,
                           fmt::format("Linux did not keep the buffer on NUMA node {}", load.memory_numa));
}

void CudaDevice::prepare_host_side(const measure::Round& round, const measure::Load& load) {
  const std::tuple key(round.test, load.cpu_numa, load.memory_numa);
  if (key == host_side_key_) return;
  host_side_key_.reset();
  pageable_.reset();
  memory_tests_.clear();
  if (round.test == TestKind::pageable) {
    pageable_ = Buffer::pageable(topology_, load.memory_numa, round.buffer_bytes + Buffer::slack_bytes,
                                 static_cast<int>(round.loads.size()));
  } else if (round.test == TestKind::host_memory) {
    // This test does not copy, so it can use the pinned buffer instead of allocating the same kind of memory.
    const bool can_lend = pinned_ && pinned_numa_ == load.memory_numa && pinning_ == Pinning::registered;
    memory_tests_.push_back(std::make_unique<host::MemoryTest>(
        topology_, load.cpu_numa, load.memory_numa, load.size_bytes, /*spare_cores=*/0,
        can_lend ? pinned_->scratch() : std::span<std::byte>()));
  } else if (round.test == TestKind::loaded_copy) {
    memory_tests_ = background_load(topology_, load.cpu_numa, round.buffer_bytes);
  }
  host_side_key_ = key;
}

void CudaDevice::prepare_flows(const measure::Round& round, const measure::Load& load) {
  Buffer& host = pageable_ ? *pageable_ : *pinned_;
  // `transfers` is the variant of the pipeline test that runs no kernel.
  if (round.variant == Variant::transfers) {
    flows_.push_back(std::make_unique<TransfersFlow>(host, *on_device_, round, load, streams_));
    return;
  }
  if (round.test == TestKind::pipeline) {
    calibration_ = calibrate_kernel(calibration_, load, *on_device_, streams_[0].get());
    flows_.push_back(
        std::make_unique<PipelineFlow>(host, *on_device_, round, load, calibration_.steps, streams_));
    return;
  }
  if (round.test == TestKind::latency) {
    flows_.push_back(std::make_unique<ChaseFlow>(host, load.size_bytes, properties_.multiProcessorCount,
                                                 streams_[0].get()));
    return;
  }
  // The other tests are copies. Each flow gets the next unused stream, so that the flows run at the same
  // time.
  const auto spec_for = [&](Direction direction) {
    return CopyFlow::Spec{direction, mover_of(round), load.size_bytes,
                          std::max(round.buffer_bytes, load.size_bytes), streams_[flows_.size()].get()};
  };
  if (round.test == TestKind::kernel_duplex) {
    flows_.push_back(std::make_unique<KernelDuplexFlow>(host, *on_device_, spec_for(Direction::h2d),
                                                        spec_for(Direction::d2h)));
    return;
  }
  for (const Direction direction : row_directions({.test = round.test, .direction = round.direction})) {
    // An upload reads the host buffer, a download writes it, and a copy inside the GPU does neither.
    flows_.push_back(std::make_unique<CopyFlow>(direction == Direction::h2d ? host : *on_device_,
                                                direction == Direction::d2h ? host : *on_device_,
                                                spec_for(direction)));
  }
  if (!round.heat) return;
  // A soak with --heat also runs a compute load, in a buffer of its own.
  cudaStream_t stream = streams_[flows_.size()].get();
  if (!for_heat_) for_heat_ = Buffer::on_device(HeatFlow::buffer_bytes, stream);
  flows_.push_back(std::make_unique<HeatFlow>(*for_heat_, round.serial, stream));
}

void CudaDevice::prepare(const measure::Round& round, const measure::Load& load) try {
  flows_.clear();
  topology_.bind_thread_to_numa(load.cpu_numa);
  prepare_host_side(round, load);
  if (round.test == TestKind::host_memory) return;  // This test does not use the GPU.
  place_buffers(round, load);
  prove_placement(load);
  // Two kinds of round give the GPU no work: one with no window, which only sets up the buffers, and the
  // `core` variant of `latency`, in which a processor reads the memory.
  const bool only_sets_up_buffers = round.window_seconds == 0 && round.test == TestKind::copy;
  if (!only_sets_up_buffers && round.variant != Variant::core) prepare_flows(round, load);
} catch (const hardware::PlacementError& error) {
  throw measure::StepError(Cause::unavailable, error.what());
}

measure::Outcome CudaDevice::run(const measure::Round& round, const measure::Load& load, double opens_at) {
  const double cpu_seconds_before = hardware::own_cpu_seconds();
  measure::Outcome outcome = run_load(round, load, opens_at);
  outcome.own_cpu_seconds = hardware::own_cpu_seconds() - cpu_seconds_before;
  return outcome;
}

measure::Outcome CudaDevice::run_load(const measure::Round& round, const measure::Load& load,
                                      double opens_at) {
  const double closes_at = opens_at + round.window_seconds;
  // Only `host-memory` and `loaded-copy` have memory threads. Those of `loaded-copy` always write.
  const Variant memory_access = round.test == TestKind::host_memory ? round.variant : Variant::write;
  for (const auto& test : memory_tests_)
    test->start(memory_access, round.serial, opens_at - round.lead_seconds);
  // `host-memory` has just one MemoryTest, whose timelines are the whole result.
  if (round.test == TestKind::host_memory) return memory_tests_.front()->finish(opens_at, closes_at);
  measure::Outcome outcome;
  if (round.variant == Variant::core) {
    // This measures the latency of the pinned buffer from a processor core, without the GPU.
    outcome.timelines = {host::chase_from_core(pinned_->host_bytes(), opens_at, closes_at)};
    outcome.stalls = measure::stalls_of_threads(outcome.timelines);
    return outcome;
  }

  // Another thread ends the memory load of `loaded-copy`, so that it stops with the window even if the GPU
  // hangs. Other tests have no such load, and `deferred` then avoids starting a thread.
  auto background = std::async(memory_tests_.empty() ? std::launch::deferred : std::launch::async, [&] {
    for (const auto& test : memory_tests_) test->finish(opens_at, closes_at);
  });
  if (round.test == TestKind::pipeline && round.variant != Variant::transfers)
    outcome.kernel_seconds = calibration_.seconds;
  const bool reads_links =
      round.test == TestKind::copy || round.test == TestKind::duplex || round.test == TestKind::soak;
  const auto read_state_under_load = [&] {
    if (reads_links) outcome.links = probe_.links_now();
    if (round.test == TestKind::soak) outcome.sensors = probe_.sensors_now();
  };
  feed_flows(flows_, round, opens_at, read_state_under_load, outcome);
  background.get();
  for (const auto& flow : flows_) flow->verify();
  prove_placement(load);
  return outcome;
}

}  // namespace linksurvey::cuda
