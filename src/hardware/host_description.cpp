#include <fmt/ranges.h>

#include <set>

#include "kernel_files.hpp"
#include "linksurvey/hardware/evidence.hpp"
#include "linksurvey/support/text.hpp"

namespace linksurvey::hardware {
namespace {

/// The vendor and the product, such as "Dell Inc. PowerEdge XE9680". Some products already name the vendor.
std::string system_name(const std::filesystem::path& dmi) {
  const std::string vendor = read_attribute(dmi / "sys_vendor");
  const std::string product = read_attribute(dmi / "product_name");
  return product.starts_with(vendor) ? product : std::string(trimmed(vendor + " " + product));
}

/// Returns the folder of the first GPU's IOMMU group, or `fallback` if no GPU has one. Groups can have
/// different modes, and it is the GPUs' mode that matters.
std::filesystem::path iommu_group_of_gpus(const std::filesystem::path& root, std::filesystem::path fallback) {
  for (const std::filesystem::path& device : entries_of(root / "sys/bus/pci/drivers/nvidia")) {
    if (is_present(device / "iommu_group")) return device / "iommu_group";
  }
  return fallback;
}

/// Returns how the IOMMU treats the GPUs: "off", "passthrough" or "translated". The result is empty if the
/// kernel does not show that.
std::string iommu_mode(const std::filesystem::path& root) {
  const std::filesystem::path folder = root / "sys/kernel/iommu_groups";
  if (!is_present(folder)) return "";
  const std::vector<std::filesystem::path> groups = entries_of(folder);
  if (groups.empty()) return "off";
  const std::string type = read_attribute(iommu_group_of_gpus(root, groups.front()) / "type");
  if (type == "identity") return "passthrough";
  if (type.starts_with("DMA")) return "translated";
  // Old kernels do not show the type, but their command line may show that passthrough was asked for.
  for (const std::string& option : split(read_attribute(root / "proc/cmdline"), " ")) {
    if (option == "iommu=pt" || option == "iommu.passthrough=1") return "passthrough";
  }
  return "";
}

/// The version of the loaded NVIDIA kernel module, such as "580.65.06". It is empty if none is shown.
std::string nvidia_driver_version(const std::filesystem::path& root) {
  if (std::string version = read_attribute(root / "sys/module/nvidia/version"); !version.empty())
    return version;
  // If sysfs does not show it, procfs may. The open and the closed module word this line differently, so the
  // version is found as the first word that consists of digits and dots.
  const std::string line = field_of(read_attribute(root / "proc/driver/nvidia/version"), "NVRM version");
  for (const std::string& word : split(line, " ")) {
    const bool has_dot = word.find('.') != std::string::npos;
    const bool is_numeric = word.find_first_not_of("0123456789.") == std::string::npos;
    if (has_dot && is_numeric) return word;
  }
  return "";
}

/// The frequency governors that are in use, such as "performance,powersave".
std::string governors(const std::filesystem::path& root) {
  std::set<std::string> names;
  for (const std::filesystem::path& policy : entries_of(root / "sys/devices/system/cpu/cpufreq"))
    names.insert(read_attribute(policy / "scaling_governor"));
  names.erase("");
  return fmt::format("{}", fmt::join(names, ","));
}

/// The selected option of a sysfs setting: "always [madvise] never" gives "madvise".
std::string chosen_in(const std::filesystem::path& file) {
  for (const std::string& word : split(read_attribute(file), " ")) {
    if (word.starts_with('[')) return word.substr(1, word.size() - 2);
  }
  return "";
}

/// Counts the DIMMs that the kernel's memory error driver, EDAC, lists. Empty slots are not listed. The count
/// is unknown_count if EDAC lists no DIMM. On some processors, it lists the DIMMs' ranks instead.
int dimm_count(const std::filesystem::path& root) {
  int count = 0;
  for (const std::filesystem::path& controller : entries_of(root / "sys/devices/system/edac/mc")) {
    for (const std::filesystem::path& entry : entries_of(controller))
      count += entry.filename().string().starts_with("dimm") ? 1 : 0;
  }
  return count > 0 ? count : unknown_count;
}

void set_if_known(std::string& field, std::string value) {
  if (!value.empty()) field = std::move(value);
}

}  // namespace

void describe_host(NodeRecord& node, const std::filesystem::path& root) {
  const std::filesystem::path dmi = root / "sys/class/dmi/id";
  set_if_known(node.system, system_name(dmi));
  set_if_known(node.serial, read_attribute(dmi / "product_serial"));
  set_if_known(node.bios, read_attribute(dmi / "bios_version"));
  set_if_known(node.kernel, read_attribute(root / "proc/sys/kernel/osrelease"));
  set_if_known(node.iommu, iommu_mode(root));
  set_if_known(node.boot_id, read_attribute(root / "proc/sys/kernel/random/boot_id"));
  set_if_known(node.driver_version, nvidia_driver_version(root));
  node.governor = governors(root);
  node.aspm = chosen_in(root / "sys/module/pcie_aspm/parameters/policy");
  node.huge_pages = chosen_in(root / "sys/kernel/mm/transparent_hugepage/enabled");
  node.numa_balancing = static_cast<int>(count_in(read_attribute(root / "proc/sys/kernel/numa_balancing")));
  node.dimms = dimm_count(root);
}

}  // namespace linksurvey::hardware
