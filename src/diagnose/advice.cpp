#include "advice.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "catalog.hpp"
#include "linksurvey/support/text.hpp"

namespace linksurvey::diagnose {
namespace {

using check::Check;
using check::Quantity;
using Reported = Troubles::Reported;

/// Rates that differ by less are held back by the same thing.
constexpr double equally_slow = 0.03;

/// An SXM module or a Grace board cannot be moved or reseated on site. The driver gives only the product's
/// name.
bool is_module(const GpuRecord& gpu) {
  if (gpu.host_link == HostLink::c2c || gpu.host_link == HostLink::nvlink) return true;
  constexpr auto of_cards = std::to_array<std::string_view>({"pcie", "nvl"});
  constexpr auto of_modules = std::to_array<std::string_view>(
      {"hbm3", "hbm3e", "h20", "h200", "h800", "b100", "b200", "b300", "gh200", "gb200", "gb300"});
  const std::string model = lower_case(gpu.model);
  const std::vector<std::string> words = split(model, " -");
  if (std::ranges::find_first_of(words, of_cards) != words.end()) return false;
  return model.find("sxm") != std::string::npos ||
         std::ranges::find_first_of(words, of_modules) != words.end();
}

bool is_about_a_rate(const Reported& reported) {
  return reported.lead->quantity == Quantity::rate && reported.finding.code != FindingCode::disturbed &&
         reported.finding.code != FindingCode::not_tested;
}

void blame_class(const check::NodeTable& table, Reported& reported) {
  Finding& finding = reported.finding;
  const Check& lead = *reported.lead;
  const check::Peers* best = class_at_its_best(table, lead);
  const std::string changes = best == nullptr ? "" : changes_between(*best, *table.peers);
  if (finding.code == FindingCode::class_slow) {
    if (!changes.empty()) finding.suspected = fmt::format("that {} since job {}", changes, best->job);
    return;
  }
  finding.suspected = "a setting, a version or a batch of parts, because most of its class is the same";
  if (!changes.empty()) finding.suspected += fmt::format("; since job {}, {}", best->job, changes);
  finding.next_step =
      finding.reference == check::Source::peers
          ? "compare BIOS settings, firmware and parts with one of the class's faster nodes"
          : "check the BIOS settings, IOMMU mode and driver of one node; if this is the design, say so in "
            "the criteria";
  if (is_about_a_rate(reported)) finding.hop.reset();
}

/// Moving one card proves nothing where another is just as slow.
void blame_what_gpus_share(const std::vector<Reported>& all, Reported& own) {
  if (own.finding.next_step != catalog_entry(FindingCode::slow_link).next_step) return;
  const auto other = std::ranges::find_if(all, [&](const Reported& one) {
    return &one != &own && is_about_a_rate(one) && one.lead->part.kind == check::Part::gpu &&
           std::abs(one.lead->value / own.lead->value - 1) < equally_slow;
  });
  if (other == all.end()) return;
  own.finding.suspected = fmt::format("a setting or a part that it shares with GPU {}, which is just as slow",
                                      other->lead->part.gpus.front());
  own.finding.next_step =
      "compare the BIOS, IOMMU and ACS settings and the switch's firmware with a good node";
}

void fit_to_module(Finding& finding) {
  const bool suspects_riser_or_slot = finding.suspected.find("riser") != std::string::npos ||
                                      finding.suspected.find("its slot") != std::string::npos;
  if (suspects_riser_or_slot && finding.code != FindingCode::data_corrupt)
    finding.suspected = "the module, its board, or a firmware setting";
  for (const FindingCode code : {finding.code, FindingCode::slow_link}) {
    const CatalogEntry& entry = catalog_entry(code);
    if (finding.next_step == entry.next_step && !entry.next_step_for_module.empty())
      finding.next_step = entry.next_step_for_module;
  }
}

void name_unusual_settings(const check::NodeTable& table, Finding& finding) {
  for (std::size_t index = 0; const check::HostSetting& own : check::settings_of(*table.hardware)) {
    const std::string& usual = table.peers->settings[index++].value;
    if (!own.is_version && !own.value.empty() && !usual.empty() && own.value != usual)
      finding.suspected += fmt::format("; {} is {} here, and {} in its class", own.name, own.value, usual);
  }
}

void fit_to_gpu(const GpuRecord& gpu, Reported& reported) {
  Finding& finding = reported.finding;
  if (is_module(gpu)) fit_to_module(finding);
  const bool blames_hardware =
      is_about_a_rate(reported) || finding.hop || finding.code == FindingCode::gpu_missing;
  if (gpu.is_in_guest() && blames_hardware && finding.code != FindingCode::link_limited)
    finding.next_step =
        "this is a virtual machine: give this finding to whoever runs its host, or ask for another";
  if (gpu.confidential > 0 && is_about_a_rate(reported) &&
      spec_of(finding.figure->test).crosses == Crosses::host_link) {
    finding.suspected = "confidential computing, in which every copy is encrypted";
    finding.next_step = "survey the node with that mode off, or give its rates in the criteria";
  }
}

}  // namespace

void fit_advice(Troubles& troubles) {
  const check::NodeTable& table = troubles.table();
  if (table.hardware == nullptr || table.hardware->gpus.empty()) return;
  const std::vector<GpuRecord>& gpus = table.hardware->facts.gpus;
  for (Reported& reported : troubles.reported()) {
    Finding& finding = reported.finding;
    const Check& lead = *reported.lead;
    if (is_about_a_rate(reported)) {
      blame_what_gpus_share(troubles.reported(), reported);
      const bool is_like_its_class =
          lead.class_median < lead.ordinary_limit().value && lead.value > 0.9 * lead.class_median;
      finding.class_wide = finding.class_wide || is_like_its_class;
    }
    if (finding.class_wide) blame_class(table, reported);
    const bool names_present_gpu = !finding.gpus.empty() && finding.gpus.front() < std::ssize(gpus);
    fit_to_gpu(gpus[names_present_gpu ? finding.gpus.front() : 0], reported);
    if (is_about_a_rate(reported)) name_unusual_settings(table, finding);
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

const check::Peers* class_at_its_best(const check::NodeTable& table, const Check& rate) {
  const check::Levels* levels =
      rate.quantity == Quantity::rate ? table.peers->levels_of(*table.hardware, rate.part) : nullptr;
  if (levels == nullptr || (*levels)[rate.metric].best_in == table.peers) return nullptr;
  return (*levels)[rate.metric].best_in;
}

}  // namespace linksurvey::diagnose
