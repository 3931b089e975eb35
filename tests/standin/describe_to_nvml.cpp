#include "describe_to_nvml.hpp"

#include <fmt/format.h>

#include <cerrno>

#include "context.hpp"
#include "driver.hpp"
#include "kernel_files.hpp"
#include "nvml/fake_nvml.hpp"

namespace linksurvey::standin {
namespace {

/// ECC, row remaps, recoveries and PCIe errors: those of the health fields that an H200 answers.
constexpr auto fields_of_a_pcie_card =
    std::to_array<unsigned>({3, 4, 142, 143, 144, 145, 169, 173, 174, 177, 179, 180});

nvmlReturn_t status_of_opening(int error) {
  if (error == 0) return NVML_SUCCESS;
  // A device cgroup refuses with EPERM, and NVML then behaves as if the GPU were not there.
  return error == EIO ? NVML_ERROR_UNKNOWN : NVML_ERROR_NOT_FOUND;
}

/// Health events begin with the GPU's first round.
void refresh(const Gpu& gpu, FakeGpu& fake) {
  open_driver();
  fake.handle_status = status_of_opening(gpu.open_error());
  fake.compute_pids = context_owners(gpu);
  for (const unsigned pid : fake.compute_pids)
    fake.commands[pid] = hardware::read_attribute(fmt::format("/proc/{}/comm", pid));

  const Context* context = current_context();
  if (context == nullptr || &context->gpu() != &gpu || !context->has_run()) return;
  fake.throttle_reasons = std::stoull(gpu.fault("throttle").value_or("0"), nullptr, 0);
  fake.fields[NVML_FI_DEV_ECC_DBE_VOL_TOTAL] = std::stoull(gpu.fault("ecc").value_or("0"));
  if (const auto field = gpu.fault("field"))
    fake.fields[std::stoi(*field)] = std::stoull(field->substr(field->find(':') + 1));
  if (const auto xid = gpu.fault("xid")) fake.xids = {std::stoull(*xid)};
}

}  // namespace

void describe_to_nvml() {
  if (!fake_gpus().empty()) return;
  for (const Gpu& gpu : node_gpus()) {
    const PcieLink own = gpu.links.empty() ? PcieLink{} : gpu.links.front().trained;
    FakeGpu& fake = fake_gpus().emplace_back();
    fake.pci = gpu.pci;
    fake.uuid = gpu.uuid();
    fake.name = gpu_model;
    fake.serial = fmt::format("77000000{:02}", gpu.position);
    fake.own_generation = fake.slot_generation = invented_link.generation;
    if (const auto slot = gpu.fault("slot-generation")) fake.slot_generation = std::stoi(*slot);
    fake.trained_generation = own.generation;
    fake.trained_width = own.width;
    fake.mig = gpu.fault("mig").has_value();
    for (const unsigned field : fields_of_a_pcie_card) fake.fields[field] = 0;
    fake.refresh = [&gpu](FakeGpu& state) { refresh(gpu, state); };
  }
}

}  // namespace linksurvey::standin
