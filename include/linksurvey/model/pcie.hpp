#pragma once

#include <string>
#include <string_view>

namespace linksurvey::inline model {

/// A PCIe link's speed and lanes. Zero means unknown.
struct PcieLink {
  int generation = 0;
  int width = 0;

  bool known() const { return generation > 0 && width > 0; }
  bool operator==(const PcieLink&) const = default;
};

/// The link's raw rate in one direction, after line encoding and before packet overhead. It is zero for an
/// unknown link.
double link_bytes_per_second(PcieLink link);

/// The rate of a one-way copy over this link on a healthy machine, from the published results in
/// docs/normal-numbers.md. For gen5x16 it is 87.5% of 63.0 GB/s, or 55.1 GB/s. It is zero for an unknown
/// link.
double usual_bytes_per_second(PcieLink link);

/// Returns the lower generation and the narrower width of the two, so gen4x16 and gen5x8 give gen4x8. An
/// unknown generation or width is ignored, and the other link's is used.
PcieLink weaker_link(PcieLink first, PcieLink second);

/// Reads "gen4x16", in any letter case, with or without a space before the x. Throws InputError.
PcieLink parse_link(std::string_view text);

/// For example "gen4x16", or "unknown".
std::string link_name(PcieLink link);

/// Converts a PCI address from CUDA, NVML, sysfs or hwloc to the form "0000:3b:00.0". Throws InputError.
std::string canonical_pci(std::string_view address);

/// Whether the address `first` comes before `second` on the bus. Both must be in the form that
/// `canonical_pci` gives. Plain text order would put the domain "10000" before "2000", so length is compared
/// first.
bool pci_before(std::string_view first, std::string_view second);

}  // namespace linksurvey::inline model
