#pragma once

#include "facts.hpp"

// What the facts on hops, on whole paths and on NICs and drives have in common.

namespace linksurvey::check {

/// Returns a check that fails if `link` carries less than `wanted`. If the link slowed down during a run with
/// a soak, the check records that only as hard a soak can clear it.
Check link_check(const results::RunMetrics& run, Part part, Quantity quantity, PcieLink link, PcieLink wanted,
                 Source source);

/// The `link` of the criteria for this GPU. Unknown if they give none.
PcieLink declared_link(const Context& context, GpuPosition gpu);

/// Whether a port is a hypervisor's invention. Such a port claims 32 lanes, which no real port has, or it
/// claims to support less than its link runs at.
bool is_invented_port(PcieLink supported, PcieLink running);

/// Whether the hop's upper end is visible, and is not invented.
bool has_real_ends(const Hop& hop);

/// Returns the best link that both ends of the hop support. If an end does not report its speed or its width,
/// that is taken from the running link. A hop without real ends gives its running link.
PcieLink supported_by_both_ends(const Hop& hop);

/// Whether the hop has all of its lanes but a lower generation than its ends claim, and the run could not see
/// whether the board caps that generation. Before Linux 6.13, only root can see such a cap.
bool may_be_capped_by_design(const Hop& hop);

}  // namespace linksurvey::check
