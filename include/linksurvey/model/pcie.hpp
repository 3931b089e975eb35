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

/// One direction, after line encoding and before packet overhead. Zero where the link is unknown.
double link_bytes_per_second(PcieLink link);

/// What a one-way copy reaches over that link on healthy machines, by the published figures in
/// docs/normal-numbers.md.
double usual_bytes_per_second(PcieLink link);

/// The lower speed and the narrower width. What one side does not know, the other gives.
PcieLink weaker_link(PcieLink first, PcieLink second);

/// Reads "gen4x16", in any letter case, with or without a space before the x. Throws InputError.
PcieLink parse_link(std::string_view text);

/// "gen4x16", or "unknown".
std::string link_name(PcieLink link);

/// "0000:3b:00.0" from any spelling that CUDA, NVML, sysfs or hwloc uses. Throws InputError.
std::string canonical_pci(std::string_view address);

/// Bus order for canonical addresses, whose domains may differ in length.
bool pci_before(std::string_view first, std::string_view second);

}  // namespace linksurvey::inline model
