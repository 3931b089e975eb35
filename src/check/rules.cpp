#include "rules.hpp"

namespace linksurvey::check {
namespace {

struct RuleRow {
  void (*apply)(RuleContext&);
  bool screens_peers;  ///< Applied before there are peers too, to keep faulty GPUs out of their level
};

// In the order of FindingCode, since a rule sees only the figures that those above it left unexplained.
constexpr auto rule_table = std::to_array<RuleRow>({
    {find_missing_gpus, false},   {find_lost_gpus, false},
    {find_corrupt_data, false},   {find_disturbances, true},
    {find_gaps, false},           {find_degraded_links, true},
    {find_limited_links, false},  {find_wrong_locality, true},
    {find_unstable_gpus, true},   {find_slow_uplinks, true},
    {find_slow_links, true},      {find_duplex_collapse, true},
    {find_no_overlap, true},      {find_slow_device_copies, true},
    {find_slow_sockets, false},   {find_slow_far, false},
    {find_below_criteria, false}, {find_outliers, false},
    {find_link_errors, false},    {find_differing_config, false},
    {find_shared_uplinks, false},
});

}  // namespace

RuleContext examine_run(const results::RunMetrics& run, const References& references) {
  RuleContext context(run, references);
  for (const RuleRow& rule : rule_table) {
    if (references.peers != nullptr || rule.screens_peers) rule.apply(context);
  }
  return context;
}

}  // namespace linksurvey::check
