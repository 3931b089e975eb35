#include "advice.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "catalog.hpp"
#include "linksurvey/results/link_path.hpp"
#include "linksurvey/support/text.hpp"
#include "rates.hpp"

namespace linksurvey::diagnose {
namespace {

using check::Check;
using check::Quantity;
using Reported = Troubles::Reported;

/// Two rates that differ by less than this are probably limited by the same thing.
constexpr double equally_slow = 0.03;
/// A node is like its class if it reaches this share of the class's median.
constexpr double like_its_class = 0.9;

bool has_any_word(const std::vector<std::string>& words, std::initializer_list<std::string_view> wanted) {
  return std::ranges::find_first_of(words, wanted) != words.end();
}

/// Returns the class as it stood at the earlier time when its level for this rate was highest. Returns null
/// if the level is highest now or is not known, or if the check is not on a rate.
const check::Peers* class_at_its_best(const check::NodeTable& table, const Check& rate) {
  if (rate.quantity != Quantity::rate) return nullptr;
  const check::Levels* levels = table.peers->levels_of(*table.hardware, rate.part);
  if (levels == nullptr) return nullptr;
  const check::Peers* best = (*levels)[rate.metric].best_in;
  return best == table.peers ? nullptr : best;
}

/// Whether the finding is about a low rate, and not about one that is missing or was disturbed.
bool is_about_a_low_rate(const Reported& reported) {
  return reported.lead->quantity == Quantity::rate && reported.finding.code != FindingCode::disturbed &&
         reported.finding.code != FindingCode::not_tested;
}

/// Says what has changed since the class was fastest at this rate, as in "since job 12, the driver changed
/// from 550 to 570". It is empty if the class was never faster than now, or if no change was seen.
std::string changes_since_class_was_fastest(const check::NodeTable& table, const Check& rate) {
  const check::Peers* class_then = class_at_its_best(table, rate);
  if (class_then == nullptr) return "";
  const std::string changes = changes_between(*class_then, *table.peers);
  return changes.empty() ? "" : fmt::format("since job {}, {}", class_then->job, changes);
}

/// Rewrites the advice for a fault that most of the class has, since this node's parts are then not to blame.
/// It names any version or setting that has changed since the class was faster.
void blame_class(const check::NodeTable& table, Reported& reported) {
  Finding& finding = reported.finding;
  const std::string changes = changes_since_class_was_fastest(table, *reported.lead);
  if (finding.code == FindingCode::class_slow) {
    // This finding is about the class already, so it keeps its next step.
    if (!changes.empty()) finding.suspected = "an update: " + changes;
    return;
  }
  finding.suspected =
      "a setting, a version or a batch of parts, because most nodes of this class have the same fault";
  if (!changes.empty()) finding.suspected += "; " + changes;
  // Most of the class is slow. But if the limit came from the peers, a minority of them must be faster.
  const bool has_faster_peer = finding.reference == check::Source::peers;
  if (has_faster_peer) {
    finding.next_step = "compare BIOS settings, firmware and parts with a similar node that is faster";
  } else {
    finding.next_step =
        "check the BIOS settings, IOMMU mode and driver of one node; if this is the design, say so in the "
        "criteria";
  }
  // Stop naming a hop that was only suspected because of a low rate. A hop whose speed or width is too low
  // stays named.
  if (is_about_a_low_rate(reported)) finding.hop.reset();
}

/// Replaces the advice to test one slow GPU, such as by moving it to another slot, if another GPU of the node
/// is just as slow in the same rate. Something that they share is then the likelier cause.
void blame_what_gpus_share(Troubles& troubles, Reported& own) {
  // Findings of several codes can have the advice of `slow-link`, so the text is compared and not the code.
  const bool blames_one_gpu =
      own.finding.next_step == troubles.advice_text(catalog_entry(FindingCode::slow_link).next_step);
  if (!blames_one_gpu) return;
  const auto is_just_as_slow = [&](const Reported& other) {
    if (&other == &own || !is_about_a_low_rate(other) || other.lead->part.kind != check::Part::gpu)
      return false;
    return other.lead->metric == own.lead->metric &&
           std::abs(other.lead->value / own.lead->value - 1) < equally_slow;
  };
  const auto other = std::ranges::find_if(troubles.reported(), is_just_as_slow);
  if (other == troubles.reported().end()) return;
  own.finding.suspected = fmt::format("a setting or a part that it shares with GPU {}, which is just as slow",
                                      other->lead->part.gpus.front());
  own.finding.next_step = troubles.advice_text(
      {.for_card = "compare the BIOS, IOMMU and ACS settings and the switch's firmware with a good node",
       .for_grace = "compare the firmware and the power limits with a good node"});
}

/// Whether the class's median is under this rate's limit too, and this node has more than 90% of that median.
bool is_as_slow_as_its_class(const Check& rate) {
  const bool is_class_low = rate.class_median < rate.ordinary_limit().value;
  return is_class_low && rate.value > like_its_class * rate.class_median;
}

/// Adds to the suspects each host setting, such as the governor, in which the node differs from its class.
/// Settings that are marked as versions, such as the driver and the IOMMU mode, are left out.
void name_unusual_settings(const check::NodeTable& table, Finding& finding) {
  const auto settings = check::settings_of(*table.hardware);
  for (std::size_t index = 0; index < settings.size(); ++index) {
    const check::HostSetting& own = settings[index];
    const std::string& usual = table.peers->settings[index].value;
    if (own.is_version || own.value.empty() || usual.empty() || own.value == usual) continue;
    finding.suspected += fmt::format("; {} is {} here, and {} on similar nodes", own.name, own.value, usual);
  }
}

/// Whether one dip could have slowed all attempts of the rate. A run repeats a low rate once without a pause,
/// so only a third attempt is surely later than a dip can last. A soak is longer than any dip.
bool may_be_one_dip(const Check& rate) {
  return rate.attempts.size() < 3 && key_of(rate).test != TestKind::soak;
}

/// Completes a finding that only warns of a low rate. It says if the criteria keep that rate from failing. A
/// warning needs no confirmation, so it also advises another run if the rate may be a dip.
void qualify_warning(const check::NodeTable& table, Reported& reported) {
  Finding& finding = reported.finding;
  if (finding.severity != Status::warn) return;
  if (table.criteria != nullptr && table.criteria->peers_only_warn &&
      finding.reference != check::Source::criteria)
    finding.seen += ". This cannot fail the node, because the criteria say peers = \"warn\"";
  if (may_be_one_dip(*reported.lead) && !finding.class_wide)
    finding.next_step.insert(0,
                             "run this node again, because this may be a short dip. If the rate stays low: ");
}

/// Replaces the advice on a low rate that was measured while the link of one of its GPUs was slower than it
/// is now. That happens if a repaired node has not repeated all tests yet.
void blame_link_before_repair(const check::NodeTable& table, Reported& reported) {
  const Check& rate = *reported.lead;
  if (rate.run == nullptr || !crosses_link(rate)) return;
  for (const GpuPosition gpu : rate.part.gpus) {
    const PcieLink then = rate.run->gpus[gpu].bottleneck;
    const PcieLink now = table.hardware->gpus[gpu].bottleneck;
    if (!results::carries_less(then, now)) continue;
    Finding& finding = reported.finding;
    finding.suspected =
        fmt::format("the link of GPU {}, which ran at {} when this was measured, and runs at {} now", gpu,
                    link_name(then), link_name(now));
    finding.next_step = "repeat this test before you look for another fault";
    finding.hop.reset();
    return;
  }
}

/// Replaces the next step of a finding that blames hardware with the advice to tell whoever runs the host.
/// Nobody inside a virtual machine can reseat a part, check a fan or change the BIOS.
void advise_guest(Reported& reported) {
  using enum FindingCode;
  Finding& finding = reported.finding;
  constexpr std::array hardware_codes{gpu_missing, gpu_health, link_degraded, link_errors, locality_wrong};
  const bool blames_hardware = is_about_a_low_rate(reported) || finding.hop.has_value() ||
                               std::ranges::count(hardware_codes, finding.code) > 0;
  // A `link-limited` finding keeps its advice, which says how to declare the link in the criteria.
  if (!blames_hardware || finding.code == link_limited) return;
  finding.next_step =
      "this is a virtual machine, so give this finding to whoever runs its host, or ask for another machine";
  // The built-in limits follow from the link that the guest sees, and the real path may be slower by design.
  if (finding.code == slow_link && reported.lead->ordinary_limit().source == check::Source::floor) {
    finding.next_step +=
        ". If this machine type has a slower link that the guest cannot see, declare it as link in the "
        "criteria";
  }
}

/// Blames encryption for a low rate over the host link, and leaves other findings alone. Call it only for a
/// node in confidential mode.
void blame_confidential_mode(Reported& reported) {
  Finding& finding = reported.finding;
  if (!is_about_a_low_rate(reported) || spec_of(finding.metric->test).crosses != Crosses::host_link) return;
  finding.suspected = "confidential computing, in which every copy is encrypted";
  finding.next_step = "survey the node with that mode off, unless the criteria are meant for that mode";
}

}  // namespace

Mounting mounting_of(const results::RunMetrics& run) {
  const auto has_host_link = [&](HostLink kind) {
    return std::ranges::count(run.facts.gpus, kind, &GpuRecord::host_link) > 0;
  };
  const std::string model = lower_case(run.hardware.gpu_model);
  const std::vector<std::string> words = split(model, " -");
  if (has_host_link(HostLink::c2c) || has_any_word(words, {"gh200", "gb200", "gb300"}))
    return Mounting::grace;
  if (has_host_link(HostLink::nvlink) || model.find("sxm") != std::string::npos) return Mounting::module;
  // Since Hopper, a module's name may lack "SXM". So "H200 NVL" is a card, and a plain "H200" is a module.
  if (has_any_word(words, {"pcie", "nvl"})) return Mounting::card;
  const bool is_module = has_any_word(words, {"h20", "h100", "h200", "h800", "b100", "b200", "b300"});
  return is_module ? Mounting::module : Mounting::card;
}

void fit_advice(Troubles& troubles) {
  const check::NodeTable& table = troubles.table();
  if (table.hardware == nullptr || table.hardware->gpus.empty()) return;
  const NodeResult& node = table.hardware->facts;
  // One GPU is enough to show a guest or confidential mode, because a missing GPU reports nothing.
  const bool is_guest =
      std::ranges::any_of(node.gpus, [&](const GpuRecord& gpu) { return check::is_in_guest(node, gpu); });
  const bool is_confidential =
      std::ranges::any_of(node.gpus, [](const GpuRecord& gpu) { return gpu.confidential > 0; });

  // The order matters, because a later step may overwrite the advice of an earlier one.
  for (Reported& reported : troubles.reported()) {
    Finding& finding = reported.finding;
    if (is_about_a_low_rate(reported)) {
      blame_what_gpus_share(troubles, reported);
      if (is_as_slow_as_its_class(*reported.lead)) finding.class_wide = true;
    }
    if (finding.class_wide) blame_class(table, reported);
    if (is_guest) advise_guest(reported);
    if (is_confidential) blame_confidential_mode(reported);
    if (is_about_a_low_rate(reported)) {
      name_unusual_settings(table, finding);
      qualify_warning(table, reported);
      blame_link_before_repair(table, reported);
    }
  }
}

std::string changes_between(const check::Peers& before, const check::Peers& now) {
  std::vector<std::string> changes;
  for (std::size_t index = 0; index < now.settings.size(); ++index) {
    const std::string& from = before.settings[index].value;
    const std::string& to = now.settings[index].value;
    if (!from.empty() && !to.empty() && from != to)
      changes.push_back(fmt::format("{} changed from {} to {}", now.settings[index].name, from, to));
  }
  return fmt::format("{}", fmt::join(changes, ", and "));
}

}  // namespace linksurvey::diagnose
