#include "pci_path.hpp"

#include <linux/pci_regs.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "kernel_files.hpp"
#include "linksurvey/support/descriptor.hpp"
#include "linksurvey/support/text.hpp"

namespace linksurvey::hardware {
namespace {

/// Whether a folder's name is like "0000:17:00.0". That of a host bridge, such as "pci0000:17", is not.
bool is_pci_address(std::string_view name) {
  return name.find_first_not_of("0123456789abcdef:.") == std::string_view::npos &&
         std::ranges::count(name, ':') == 2 && std::ranges::count(name, '.') == 1;
}

/// The PCIe generation of a speed in sysfs. "8 GT/s" and "8.0 GT/s PCIe" give 3, and "Unknown speed" gives 0.
int generation_of(std::string_view speed) {
  constexpr std::array gigatransfers{2.5, 5.0, 8.0, 16.0, 32.0, 64.0, 128.0};
  double rate = 0;
  std::from_chars(speed.data(), speed.data() + speed.size(), rate);
  const auto* found = std::ranges::find(gigatransfers, rate);
  return found == gigatransfers.end() ? 0 : static_cast<int>(found - gigatransfers.begin()) + 1;
}

/// The number of lanes, or 0 if no link can have that many. A device that does not answer shows 63 or 255.
int width_of(std::string_view text) {
  constexpr std::array widths{1, 2, 4, 8, 12, 16, 32};
  const std::int64_t width = count_in(text);
  return std::ranges::count(widths, width) > 0 ? static_cast<int>(width) : 0;
}

/// Adds `count` to `total`, unless `count` is unknown. An unknown `total` is replaced by the first known
/// count.
void add_known(std::int64_t& total, std::int64_t count) {
  if (count == unknown_count) return;
  total = total == unknown_count ? count : total + count;
}

/// Whether max_link_speed in sysfs includes a cap that the board has set. It does from Linux 6.13. Before
/// that, it shows what the silicon can do.
bool kernel_shows_capped_speeds(const std::filesystem::path& root) {
  const std::vector<std::string> parts = split(read_attribute(root / "proc/sys/kernel/osrelease"), ".-+");
  if (parts.size() < 2) return false;
  const std::int64_t major = count_in(parts[0]);
  const std::int64_t minor = count_in(parts[1]);
  return major > 6 || (major == 6 && minor >= 13);
}

/// Reads the highest PCIe generation that a device supports from its `config` file in sysfs. The value comes
/// from the Link Capabilities register, and includes any cap that the board has set. Only root can read that
/// register, so the result is 0 for other users.
int generation_in_config(const std::filesystem::path& config) {
  constexpr int max_capabilities = 48;  // No more fit, so this ends a list that loops
  const Descriptor file(config, O_RDONLY);
  const auto byte_at = [&](int offset) {
    unsigned char byte = 0;
    return pread(file.get(), &byte, 1, offset) == 1 ? byte : 0;
  };
  // The capabilities are a linked list. The register is in the one for PCI Express.
  int capability = byte_at(PCI_CAPABILITY_LIST);
  for (int seen = 0; capability != 0 && seen < max_capabilities; ++seen) {
    if (byte_at(capability) == PCI_CAP_ID_EXP)
      return byte_at(capability + PCI_EXP_LNKCAP) & PCI_EXP_LNKCAP_SLS;
    capability = byte_at(capability + PCI_CAP_LIST_NEXT);
  }
  return 0;
}

}  // namespace

PciPath::PciPath(const std::string& pci, std::filesystem::path root)
    : root_(std::move(root)), addresses_{pci} {
  // The device's symbolic link leads to a folder such as devices/pci0000:17/0000:17:00.0/0000:18:00.0. The
  // folders above it that are named like PCI addresses are the ports above the device.
  std::error_code error;
  std::filesystem::path folder = std::filesystem::read_symlink(root_ / "sys/bus/pci/devices" / pci, error);
  for (folder = folder.parent_path(); is_pci_address(folder.filename().string());
       folder = folder.parent_path()) {
    addresses_.push_back(folder.filename());
  }
}

Hop PciPath::describe(int depth) const {
  const AerCounts counts = errors(depth);
  Hop hop{.depth = depth,
          .lower_pci = lower_end(depth),
          .upper_pci = upper_end(depth),
          .lower_supported = link_of(lower_end(depth), "max"),
          .upper_supported = link_of(upper_end(depth), "max"),
          .idle = trained_link(depth),
          .correctable_before = counts.correctable,
          .uncorrectable_before = counts.uncorrectable};
  if (kernel_shows_capped_speeds(root_)) return hop;

  // An older kernel may overstate what a port supports, so the port's register is read too. If it cannot be
  // read, the hop's generations are marked as not exact.
  const auto apply_cap = [&](const std::string& port, PcieLink& supported) {
    if (supported.generation == 0) return;  // It is unknown, so there is nothing to correct.
    const int capped = generation_in_config(root_ / "sys/bus/pci/devices" / port / "config");
    if (capped > 0) {
      supported.generation = std::min(supported.generation, capped);
    } else {
      hop.generations_exact = false;
    }
  };
  apply_cap(hop.upper_pci, hop.upper_supported);
  // The GPU's own end is left alone, because some GPUs lower that register while they idle.
  if (depth > 0) apply_cap(hop.lower_pci, hop.lower_supported);
  return hop;
}

PcieLink PciPath::trained_link(int depth) const {
  const PcieLink link = link_of(lower_end(depth), "current");
  // If the lower end shows no link, the port above it is asked. That is not done for the device's own link,
  // because a device that shows none is in a virtual machine, where the port's values are invented.
  if (link.known() || depth == 0) return link;
  return link_of(upper_end(depth), "current");
}

// A root port's aer_rootport_total_* files are left out: they count every device below it once more.
AerCounts PciPath::errors(int depth) const {
  AerCounts counts;
  for (const std::string& end : {lower_end(depth), upper_end(depth)}) {
    const auto total = [&](const char* file, const char* key) {
      return count_in(field_of(attribute(end, file), key));
    };
    add_known(counts.correctable, total("aer_dev_correctable", "TOTAL_ERR_COR"));
    add_known(counts.uncorrectable, total("aer_dev_nonfatal", "TOTAL_ERR_NONFATAL"));
    add_known(counts.uncorrectable, total("aer_dev_fatal", "TOTAL_ERR_FATAL"));
  }
  if (kernel_owns_aer()) return counts;
  // The firmware handles the errors and may never tell the kernel, so a zero proves nothing.
  for (std::int64_t* count : {&counts.correctable, &counts.uncorrectable}) {
    if (*count == 0) *count = unknown_count;
  }
  return counts;
}

/// Whether the kernel, and not the firmware, handles PCIe errors. Its AER driver is then bound to the root
/// port.
bool PciPath::kernel_owns_aer() const {
  return std::ranges::any_of(entries_of(root_ / "sys/bus/pci_express/drivers/aer"), [&](const auto& service) {
    return service.filename().string().starts_with(addresses_.back() + ":");
  });
}

std::string PciPath::slot() const {
  const std::vector<std::filesystem::path> slots = entries_of(root_ / "sys/bus/pci/slots");
  for (const std::string& pci : addresses_) {
    for (const std::filesystem::path& slot : slots) {
      // A slot's address has no function: "0000:3b:00" holds the device "0000:3b:00.0".
      if (pci.starts_with(read_attribute(slot / "address") + ".")) return slot.filename();
    }
  }
  return "";
}

std::string PciPath::lower_end(int depth) const { return addresses_.at(2 * static_cast<std::size_t>(depth)); }

std::string PciPath::upper_end(int depth) const {
  const std::size_t position = 2 * static_cast<std::size_t>(depth) + 1;
  return position < addresses_.size() ? addresses_[position] : "";
}

std::string PciPath::attribute(const std::string& pci, const std::string& name) const {
  return pci.empty() ? "" : read_attribute(root_ / "sys/bus/pci/devices" / pci / name);
}

/// Reads a link's generation and width from the device's sysfs files. `kind` is "max" for what the device
/// supports, or "current" for its trained link.
PcieLink PciPath::link_of(const std::string& pci, const std::string& kind) const {
  return {generation_of(attribute(pci, kind + "_link_speed")),
          width_of(attribute(pci, kind + "_link_width"))};
}

}  // namespace linksurvey::hardware
