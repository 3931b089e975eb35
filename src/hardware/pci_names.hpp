#pragma once

#include <string>
#include <string_view>

namespace linksurvey::hardware {

struct PciNames {
  std::string vendor;
  std::string device;
};

/// The text of the system's pci.ids, or empty.
std::string read_pci_ids();

/// Empty where `pci_ids` lacks them.
PciNames look_up_pci_names(std::string_view pci_ids, unsigned vendor, unsigned device);

/// "InfiniBand" for 0x0207.
std::string pci_class_name(unsigned class_id);

}  // namespace linksurvey::hardware
