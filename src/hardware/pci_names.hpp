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

/// Finds the names for a vendor id and a device id in the text of pci.ids. A name that it lacks is empty.
PciNames look_up_pci_names(std::string_view pci_ids, unsigned vendor, unsigned device);

/// Names a PCI class: 0x0207 gives "InfiniBand". An unlisted class gets the name of its upper byte, so 0x0280
/// gives "Network". If that is unlisted too, the result is like "Class ff00".
std::string pci_class_name(unsigned class_id);

}  // namespace linksurvey::hardware
