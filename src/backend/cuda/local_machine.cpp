#include "linksurvey/backend/cuda/local_machine.hpp"

#include <cstdlib>
#include <future>
#include <thread>

#include "gpus.hpp"
#include "linksurvey/backend/io/contenders.hpp"
#include "linksurvey/hardware/bound_memory.hpp"
#include "linksurvey/hardware/cpu_time.hpp"
#include "linksurvey/hardware/evidence.hpp"

namespace linksurvey::cuda {
namespace {

class LocalMachine final : public measure::Machine {
 public:
  /// Describes this host. The two functions in the result use this object, and must not outlive it.
  measure::Inventory inventory() override {
    measure::Inventory found{.layout = topology_.get().layout(), .hwloc_xml = topology_.get().xml()};
    hardware::describe_host(found.node);
    found.node.cuda_version = cuda_runtime_version();
    found.node.hwloc_version = hardware::hwloc_version();
    found.busy_seconds = [this](double /*now*/) { return hardware::busy_seconds_by_socket(topology_.get()); };
    found.open_contenders = [this](const measure::Settings& settings) {
      return io::local_contenders(settings, topology_.get(), hardware::system_root());
    };
    return found;
  }

  measure::Visibility visible_gpus() override {
    // Starting CUDA is mostly waiting for the driver, so NVML and hwloc start during that time.
    const std::jthread nvml(hardware::preload_nvml);
    const std::jthread hwloc([this] { topology_.wait(); });
    return list_cuda_gpus();
  }

  measure::Absence explain_absence(const std::string& pci) override {
    auto [state, reason, withheld] = hardware::driver_view_of(pci);
    return {state, std::move(reason), withheld};
  }

  std::unique_ptr<measure::Device> attach(const measure::VisibleGpu& gpu) override {
    // If memory runs out, Linux should kill this process, which pins the buffers, rather than another one.
    hardware::volunteer_for_oom_killer();
    return open_cuda_gpu(gpu, topology_.get());
  }

 private:
  /// The topology is read once, by the first thread that asks or waits for it.
  std::shared_future<hardware::Topology> topology_ =
      std::async(std::launch::deferred, hardware::Topology::of_this_machine);
};

}  // namespace

std::unique_ptr<measure::Machine> local_machine() { return std::make_unique<LocalMachine>(); }

void limit_work_queues(int count) {
  setenv("CUDA_DEVICE_MAX_CONNECTIONS", std::to_string(count).c_str(), /*replace=*/0);
}

}  // namespace linksurvey::cuda
