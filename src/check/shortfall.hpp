#pragma once

#include <span>

#include "rule_context.hpp"

namespace linksurvey::check {

/// How far outside the peers' scatter a gap has to be, in standard deviations. A node has dozens of
/// independent figures, and one in 200 healthy nodes may warn.
inline constexpr double deviations_to_warn = 4.5;
inline constexpr double deviations_to_fail = 5;

/// A rate held against what it should be. `info` means that it is not short, or cannot be judged.
struct Shortfall {
  Severity severity = Severity::info;
  MetricId figure = 0;
  double measured = unknown_quantity;
  double expected = unknown_quantity;
  Reference reference = Reference::none;
  std::string_view source;  ///< Follows the expected rate in a sentence: "on its peers"

  bool is_short() const { return severity != Severity::info; }
  bool fails() const { return severity == Severity::fail; }
  double ratio() const { return measured / expected; }
  void keep_worse(const Shortfall& other);
};

/// A finding with its severity and figures, and these in words as what was seen.
Finding finding_of_shortfall(FindingCode code, GpuList gpus, const Shortfall& shortfall);

/// The worse of a GPU's unexplained solo near copies, against the physical floor.
Shortfall against_physics(const ExaminedGpu& gpu);

/// A solo figure against `allowance` times its level, whether or not it is explained.
Shortfall against_level(const RuleContext& context, const ExaminedGpu& gpu, MetricId id,
                        double allowance = 1);

/// The worst of a GPU's unexplained solo figures among `figures`.
Shortfall worst_against_levels(const RuleContext& context, const ExaminedGpu& gpu, const MetricSet& figures);

/// The worst of a GPU's unexplained solo near copies against every reference but the criteria.
Shortfall worst_solo_copy(const RuleContext& context, const ExaminedGpu& gpu);

/// What a slow figure may bring a related one down to: 1 where it is not slow.
double allowance_for(const RuleContext& context, const ExaminedGpu& gpu, MetricId id);

/// Whether GPUs that are slow alone are expected to be slow together as well.
enum class SoloLoss : std::uint8_t { allowed_for, counted };

/// The total of some GPUs in a pair or node-scope figure, against their peers'.
Shortfall total_against_levels(const RuleContext& context, std::span<const GpuPosition> gpus, MetricId id,
                               SoloLoss loss = SoloLoss::allowed_for);
Shortfall worst_total(const RuleContext& context, std::span<const GpuPosition> gpus, const MetricSet& figures,
                      SoloLoss loss = SoloLoss::allowed_for);

/// The middle one of a NUMA node's three near rates, since each alone is noisy.
Shortfall memory_against_levels(const RuleContext& context, const ExaminedMemory& memory);

/// Against its peers or, without them, grossly against the node's other memory.
bool has_slow_memory(const RuleContext& context, int socket);

/// A socket's host-memory metrics, and the far metrics that use its memory.
std::vector<Cover> slow_memory_covers();

}  // namespace linksurvey::check
