#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "linksurvey/check/table.hpp"
#include "linksurvey/model/imported.hpp"
#include "linksurvey/support/text.hpp"

namespace linksurvey::check {
namespace {

/// The soak to suggest if the criteria ask for one without a length. It is longer than any dip.
constexpr double default_soak_seconds = 60;

/// Collects tests, and gives the options of the smallest run that has them all.
class Rerun {
 public:
  /// Adds a metric's test and placement. If the profile so far would not run that test in the metric's
  /// scope, it changes to the smallest profile that does.
  void add(const MetricKey& key) {
    tests_.emplace(name_of(key.test));
    placements_.emplace(name_of(key.placement));
    variants_.insert(key.variant);
    for (const ScheduledTest& row : test_schedule) {
      if (row.test == key.test && row.scope == key.scope && !runs_when_named(row, profile_))
        profile_ = row.near_from;
    }
  }

  /// Makes the run's soak at least as long and as hot as this one.
  void add(const Soak& soak) { soak_ = {std::max(soak_.seconds, soak.seconds), soak_.heat || soak.heat}; }

  /// Makes the profile at least as large as that run's, and takes over its --share-gpu.
  void add_profile_of(const results::RunMetrics& run) {
    profile_ = std::max(profile_, run.facts.node.profile);
    share_gpu_ = share_gpu_ || run.facts.node.share_gpu;
  }

  /// Adds the tests and placements of that run. Its soak is left out, because few checks need it repeated.
  void add_tests_of(const results::RunMetrics& run) {
    for (std::string& test : split(run.facts.node.tests, ",")) {
      if (test != name_of(TestKind::soak)) tests_.insert(std::move(test));
    }
    for (std::string& placement : split(run.facts.node.placements, ","))
      placements_.insert(std::move(placement));
  }

  /// Returns the options for `linksurvey run`, or empty text if no test was added.
  std::string options() const {
    if (tests_.empty()) return "";
    std::string text = fmt::format("--profile {} --tests {} --placement {}", name_of(profile_),
                                   fmt::join(tests_, ","), fmt::join(placements_, ","));
    if (soak_.seconds > 0) text += fmt::format(" --soak {}{}", soak_.seconds, soak_.heat ? " --heat" : "");
    // Only the user knows which folder and which command these are, so the options have placeholders.
    if (variants_.contains(Variant::drive)) text += " --scratch FOLDER";
    if (variants_.contains(Variant::command)) text += " --beside COMMAND";
    return share_gpu_ ? text + " --share-gpu" : text;
  }

 private:
  Profile profile_ = Profile::quick;
  std::set<std::string> tests_;
  /// The order is reversed so that "near" comes before "far".
  std::set<std::string, std::greater<>> placements_;
  std::set<Variant> variants_;
  Soak soak_;
  bool share_gpu_ = false;
};

/// The upload of one GPU beside its NIC.
constexpr MetricKey beside_nic{
    .test = TestKind::beside, .direction = Direction::h2d, .variant = Variant::nic};

/// Whether the check is on a GPU's copy, and its run also measured that GPU beside its NIC. That measurement
/// tells a slow GPU from a slow uplink, so a run without it would name more suspects for the same fault.
bool has_evidence_from_nic(const Check& check) {
  const bool is_copy_of_gpu =
      check.part.kind == Part::gpu && all_metrics()[check.metric].test == TestKind::copy;
  if (!is_copy_of_gpu || check.run == nullptr) return false;
  return check.run->gpus[check.part.gpus.front()].readings[metric_id(beside_nic)].value > 0;
}

/// Adds to `rerun` what a run needs in order to make this check again.
void add_check(const Check& check, Rerun& rerun) {
  const results::RunMetrics* run = check.run != nullptr ? check.run : check.asked_by;
  if (run != nullptr) rerun.add_profile_of(*run);
  rerun.add(check.soak);
  if (check.quantity == Quantity::rate) {
    const MetricKey& key = all_metrics()[check.metric];
    rerun.add(key);
    if (has_evidence_from_nic(check)) rerun.add(beside_nic);
    if (key.test == TestKind::soak && check.soak.seconds == 0) rerun.add(Soak{default_soak_seconds});
    return;
  }
  // For any other check, repeat all tests of its run. Without a run, those tests are not known.
  if (run == nullptr) return;
  rerun.add_tests_of(*run);
  // Always add the `copy` test, because links are read during it.
  const bool needs_pairs = check.quantity == Quantity::shared;  // Only pairs show a hidden shared uplink.
  rerun.add(MetricKey{.test = TestKind::copy, .scope = needs_pairs ? Scope::pair : Scope::solo});
  // Repeat the run's soak too for two kinds of check. Link errors are cleared only by a run that moves enough
  // bytes, and a node that never reported has to run everything that its job asked for.
  if (is_link_counter(check.quantity) || check.quantity == Quantity::reported) rerun.add(soak_of(*run));
}

}  // namespace

std::string rerun_options(const NodeTable& table) {
  if (table.hardware != nullptr && is_imported(table.hardware->facts.node)) return "";
  // Warnings are left out while there is anything worse, because they can ask for tests and options that have
  // nothing to do with the fault.
  const bool node_only_warns = table.status() == Status::warn;
  Rerun rerun;
  for (const Check& check : table.checks) {
    if (check.status == Status::pass) continue;
    if (check.status != Status::warn || node_only_warns) add_check(check, rerun);
  }
  return rerun.options();
}

}  // namespace linksurvey::check
