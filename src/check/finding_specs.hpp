#pragma once

#include "rule_context.hpp"

namespace linksurvey::check {

/// What a later run must have measured to show that a failure is gone.
enum class Retest : std::uint8_t { its_metric, link_state, near_and_far };

/// All that is known of one kind of finding.
struct FindingSpec {
  FindingCode code;
  std::string_view title;
  void (*rule)(RuleContext&);  ///< Rules run in the order of their codes
  Evidence evidence = Evidence::rate;
  std::vector<Cover> covers;
  Retest retest = Retest::its_metric;
  bool screens_peers = false;  ///< Also applied before there are peers, to keep faulty GPUs out of them
  std::string_view suspected;  ///< These two stand wherever the rule has nothing more particular to say
  std::string_view next_step;
};

/// Each file of rules/ lists its own.
std::vector<FindingSpec> presence_findings();
std::vector<FindingSpec> link_findings();
std::vector<FindingSpec> gpu_findings();
std::vector<FindingSpec> shared_findings();
std::vector<FindingSpec> class_findings();

const FindingSpec& spec_of(FindingCode code);

/// Takes a run through the rules. With no peers yet, only through those that screen them.
RuleContext examine_run(const results::RunMetrics& run, const References& references);

}  // namespace linksurvey::check
