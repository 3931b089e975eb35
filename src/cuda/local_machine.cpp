#include "linksurvey/cuda/local_machine.hpp"

#include <future>
#include <thread>

#include "gpus.hpp"
#include "linksurvey/evidence/evidence.hpp"

namespace linksurvey {
namespace {

class LocalMachine final : public Machine {
 public:
  Inventory inventory() override {
    Inventory found{.layout = topology_.get().layout(), .hwloc_xml = topology_.get().xml()};
    describe_host(found.node);
    found.node.cuda_version = cuda_runtime_version();
    found.node.hwloc_version = hwloc_version();
    return found;
  }

  Visibility visible_gpus() override {
    // Both wait for the driver, so the second start is nearly free beside the first.
    const std::jthread nvml(preload_nvml);
    return list_cuda_gpus();
  }

  Absence explain_absence(const std::string& pci) override {
    auto [state, reason] = driver_view_of(pci);
    return {state, std::move(reason)};
  }

  std::unique_ptr<Device> attach(const VisibleGpu& gpu) override {
    return open_cuda_gpu(gpu, topology_.get());
  }

 private:
  std::shared_future<Topology> topology_ = std::async(std::launch::deferred, Topology::of_this_machine);
};

}  // namespace

std::unique_ptr<Machine> local_machine() { return std::make_unique<LocalMachine>(); }

}  // namespace linksurvey
