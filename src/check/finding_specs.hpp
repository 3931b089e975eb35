#pragma once

#include "rule_context.hpp"

namespace linksurvey::check {

/// Published far rates are all under the near ones; this much over them is no noise.
inline constexpr double far_beats_near = 1.05;

/// What a later run must show, beside the finding's metrics, for a failure to be gone.
enum class Retest : std::uint8_t { metrics_only, link_state, link_counters, near_and_far, gpu_count };

/// All that is known of one kind of finding.
struct FindingSpec {
  FindingCode code;
  std::string_view title;
  void (*rule)(RuleContext&) = nullptr;  ///< Null for those that come from weighing runs against each other
  Evidence evidence = Evidence::rate;
  std::vector<Cover> covers;
  Retest retest = Retest::metrics_only;
  bool may_be_noise = false;   ///< Then it needs confirming, and a clean repeat clears it
  bool screens_peers = false;  ///< Also applied before there are peers, to keep faulty GPUs out of them
  bool diagnosed = false;      ///< On a slow solo copy, the follow-ups say what is suspected
  std::string_view suspected;  ///< These two stand wherever the rule has nothing more particular to say
  std::string_view next_step;
};

/// Each file of rules/ lists its own.
std::vector<FindingSpec> presence_findings();
std::vector<FindingSpec> health_findings();
std::vector<FindingSpec> host_findings();
std::vector<FindingSpec> link_findings();
std::vector<FindingSpec> gpu_findings();
std::vector<FindingSpec> shared_findings();
std::vector<FindingSpec> class_findings();

const FindingSpec& spec_of(FindingCode code);

/// Takes a run through the rules. With no peers yet, only through those that screen them.
RuleContext examine_run(const results::RunMetrics& run, const References& references);

}  // namespace linksurvey::check
