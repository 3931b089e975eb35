#include "pci_names.hpp"

#include <fmt/format.h>

#include <array>
#include <filesystem>
#include <fstream>
#include <utility>

namespace linksurvey::hardware {

std::string read_pci_ids() {
  for (const char* path : {"/usr/share/misc/pci.ids", "/usr/share/hwdata/pci.ids", "/usr/share/pci.ids"}) {
    std::error_code error;
    const std::uintmax_t size = std::filesystem::file_size(path, error);
    if (error) continue;
    std::string text(size, '\0');
    if (std::ifstream(path, std::ios::binary).read(text.data(), std::ssize(text))) return text;
  }
  return "";
}

// In pci.ids, a vendor's line is "10de  NVIDIA Corporation". Its devices follow, each as a tab and then
// "2330  GH100". Comments start with "#", and any other line is the next vendor.
PciNames look_up_pci_names(std::string_view pci_ids, unsigned vendor, unsigned device) {
  const std::string vendor_key = fmt::format("\n{:04x}  ", vendor);
  const std::string device_key = fmt::format("\t{:04x}  ", device);
  const std::size_t start = pci_ids.find(vendor_key);
  if (start == std::string_view::npos) return {};
  pci_ids.remove_prefix(start + vendor_key.size());

  const auto next_line = [&pci_ids] {
    const std::string_view line = pci_ids.substr(0, pci_ids.find('\n'));
    pci_ids.remove_prefix(std::min(line.size() + 1, pci_ids.size()));
    return line;
  };
  PciNames names{.vendor = std::string(next_line())};
  while (names.device.empty() && (pci_ids.starts_with('\t') || pci_ids.starts_with('#'))) {
    const std::string_view line = next_line();
    if (line.starts_with(device_key)) names.device = line.substr(device_key.size());
  }
  return names;
}

std::string pci_class_name(unsigned class_id) {
  using Named = std::pair<unsigned, std::string_view>;
  constexpr auto classes = std::to_array<Named>({{0x0104, "RAID"},
                                                 {0x0106, "SATA"},
                                                 {0x0107, "SAS"},
                                                 {0x0108, "NVMe"},
                                                 {0x0200, "Ethernet"},
                                                 {0x0207, "InfiniBand"},
                                                 {0x0c03, "USB"},
                                                 {0x0c04, "Fibre Channel"},
                                                 {0x0c06, "InfiniBand"}});
  constexpr auto base_classes = std::to_array<Named>({{0x01, "Storage"},
                                                      {0x02, "Network"},
                                                      {0x03, "Display"},
                                                      {0x04, "Multimedia"},
                                                      {0x05, "Memory"},
                                                      {0x06, "Bridge"},
                                                      {0x08, "System peripheral"},
                                                      {0x0b, "Processor"},
                                                      {0x12, "Accelerator"}});
  for (const auto& [id, name] : classes) {
    if (id == class_id) return std::string(name);
  }
  for (const auto& [id, name] : base_classes) {
    if (id == class_id >> 8) return std::string(name);
  }
  return fmt::format("Class {:04x}", class_id);
}

}  // namespace linksurvey::hardware
