#pragma once

#include <string>
#include <string_view>

namespace linksurvey::hardware {

/// hwloc 2 drops PCI domains wider than 16 bits, so such a device keeps its address in this info.
inline constexpr const char* wide_address_info = "PCIFullAddress";

/// A topology file of hwloc 1, 2 or 3, cut down to objects, infos and NUMA distances, and spelled as hwloc
/// 2's built-in parser needs it: that one takes no comments, carriage returns or single quotes. Throws
/// InputError.
std::string plain_hwloc_xml(std::string_view xml);

}  // namespace linksurvey::hardware
