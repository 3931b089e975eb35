#pragma once

#include <string>
#include <string_view>

#include "linksurvey/compare/overview.hpp"

namespace linksurvey::output {

/// "1 node", "3 nodes".
std::string counted(std::size_t count, std::string_view noun);

/// Makes the text printable, and cuts it to that many bytes with "..." at the end.
std::string clipped(std::string_view text, std::size_t bytes);

/// Returns the rate in GB/s without the unit, such as "55.4". From 100 on it has no decimal. NaN gives "-".
std::string rate_text(double bytes_per_second);

/// Returns the upload and the download in GB/s, such as "26.1 / 25.3". It is "-" if neither is known.
std::string each_way_text(const EachWay& rates);

/// The type of the host link if it is not PCIe, and otherwise the given link, such as "gen5x16".
std::string host_link_text(const GpuRecord& gpu, PcieLink link);

/// "1200 ns near, 1320 ns far", without the parts that are not known.
std::string latency_text(const compare::Latency& latency);

/// One sentence for each load that the nodes have: what it costs a GPU, or why that was not measured.
std::vector<std::string> beside_sentences(const std::vector<compare::BesideRates>& loads);

/// "2027-01-31T08:00:00Z", or empty for an unknown time.
std::string utc_text(double unix_seconds);

/// "2027-01-31", or "undated".
std::string date_text(double unix_seconds);

/// Names the part that limits a node's total. `link` becomes "own link", so that it is not taken for a fault.
std::string limiting_part_text(diagnose::Bottleneck part);

}  // namespace linksurvey::output
