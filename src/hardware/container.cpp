#include "linksurvey/hardware/container.hpp"

#include "kernel_files.hpp"

namespace linksurvey::hardware {
namespace {

/// Whether this process is in another PID namespace than the host's.
bool has_own_process_ids(const std::filesystem::path& root) {
  // The kernel gives the host's namespace a fixed number, PROC_PID_INIT_INO.
  constexpr std::string_view hosts_namespace = "pid:[4026531836]";
  std::error_code unknown;
  const std::string own = std::filesystem::read_symlink(root / "proc/self/ns/pid", unknown);
  return !unknown && own != hosts_namespace;
}

}  // namespace

std::vector<std::string> hidden_by_container(const std::filesystem::path& root) {
  std::vector<std::string> notes;
  if (entries_of(root / "sys/bus/pci/devices").empty()) {
    notes.emplace_back(
        "/sys/bus/pci shows no devices, so switches, PCIe errors and GPUs that the driver has lost are not "
        "seen");
  }
  if (entries_of(root / "sys/devices/system/cpu").empty()) {
    notes.emplace_back(
        "/sys/devices/system is hidden, so the machine counts as one NUMA node, and near and far memory are "
        "not told apart");
  }
  if (read_attribute(root / "proc/stat").empty())
    notes.emplace_back("/proc/stat cannot be read, so other programs' load on the processors is not seen");
  if (has_own_process_ids(root)) {
    notes.emplace_back(
        "the container has its own process ids, so a process outside it that uses a GPU may be missed or "
        "unnamed");
  }
  return notes;
}

}  // namespace linksurvey::hardware
