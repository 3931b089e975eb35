#pragma once

#include <string>
#include <string_view>

namespace linksurvey::hardware {

/// hwloc 2 drops PCI domains wider than 16 bits, so such a device keeps its address in this info.
inline constexpr const char* wide_address_info = "PCIFullAddress";

/// Rewrites a topology file of hwloc 1, 2 or 3 so that hwloc 2's built-in parser can read it. That parser
/// takes no comments, carriage returns or single quotes. Only objects, their infos and the NUMA distances are
/// kept. Throws InputError.
std::string plain_hwloc_xml(std::string_view xml);

}  // namespace linksurvey::hardware
