#pragma once

#include <span>

#include "rule_context.hpp"

// Rates against the three references. None of these asks whether a finding already answers for a rate, unless
// it says so.

namespace linksurvey::check {

/// A healthy rate is within this many deviations of its level.
inline constexpr double deviations_of_health = 3.5;

/// A finding with its severity and figures, and these in words as what was seen.
Finding finding_of_shortfall(FindingCode code, GpuList gpus, const Shortfall& shortfall);

/// Against a floor that a solo rate has to reach.
Shortfall against_floor(const ExaminedGpu& gpu, MetricId id, double floor, std::string_view source);

/// A solo near copy or duplex against the floor of its link, unless the criteria speak of it.
Shortfall against_physics(const RuleContext& context, const ExaminedGpu& gpu, MetricId id);

/// A solo rate against `share` of its level.
Shortfall against_level(const RuleContext& context, const ExaminedGpu& gpu, MetricId id, double share = 1);

Shortfall against_criteria(const RuleContext& context, const ExaminedGpu& gpu, MetricId id);
Shortfall against_criteria(const RuleContext& context, const ExaminedMemory& memory, MetricId id);

/// Against every reference; a pair or node-scope rate as the total of the GPU's uplink. Of equally severe
/// ones, physics comes first, then the criteria.
Shortfall against_all(const RuleContext& context, const ExaminedGpu& gpu, MetricId id);
Shortfall against_all(const RuleContext& context, const ExaminedMemory& memory, MetricId id);

/// The worst of a GPU's unexplained solo near copies against physics, or else against its level.
Shortfall worst_solo_copy(const RuleContext& context, const ExaminedGpu& gpu);

/// The lowest share that a shortfall's rate reaches of any of its references.
double share_of_references(const RuleContext& context, const Shortfall& shortfall);

/// What most of the class gives in place of a shortfall's rate, or NaN.
double typical_rate(const RuleContext& context, const Shortfall& shortfall);

/// What a slow rate may bring a related one down to: 1 where it is not slow.
double allowance_for(const RuleContext& context, const ExaminedGpu& gpu, MetricId id);

/// Whether GPUs that are slow alone are expected to be slow together as well.
enum class SoloLoss : std::uint8_t { allowed_for, counted };

/// The total of some GPUs in a pair or node-scope metric, against their peers'. With `allowed_for`, those for
/// which it is explained are left out.
Shortfall total_against_levels(const RuleContext& context, std::span<const GpuPosition> gpus, MetricId id,
                               SoloLoss loss = SoloLoss::allowed_for);
Shortfall worst_total(const RuleContext& context, std::span<const GpuPosition> gpus, const MetricSet& metrics,
                      SoloLoss loss = SoloLoss::allowed_for);

/// The middle one of a NUMA node's three rates, since each alone is noisy.
Shortfall memory_against_levels(const RuleContext& context, const ExaminedMemory& memory,
                                Placement placement = Placement::near);

/// Behind a slow uplink, GPUs move no more together than alone. If they do, each is slow by itself.
bool uplink_could_be_the_limit(const RuleContext& context, const GpuList& gpus, MetricId copy);

/// Against its peers or, without them, grossly against the node's other memory.
bool has_slow_memory(const RuleContext& context, int socket);

/// A socket's host-memory metrics, and the far metrics that use its memory.
std::vector<Cover> slow_memory_covers();

}  // namespace linksurvey::check
