#include "findings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "advice.hpp"
#include "catalog.hpp"
#include "causes.hpp"
#include "notes.hpp"
#include "wording.hpp"

namespace linksurvey::diagnose {
namespace {

using check::Check;
using check::Quantity;

/// Adds the PCI address of each of the finding's GPUs. A GPU that this run does not list gets an empty one.
void add_addresses(const results::RunMetrics& run, Finding& finding) {
  for (const GpuPosition gpu : finding.gpus)
    finding.pci.push_back(gpu < std::ssize(run.gpus) ? run.facts.gpus[gpu].pci : "");
}

/// Appends details of the finding's worst check to its message, `finding.seen`. Each is added if it applies:
/// - the check itself, if the message so far quotes another one, the `lead`;
/// - why the node gave no result;
/// - the nearest class of the criteria, if none matches the node;
/// - the job that the check is from, if that is an earlier one. This also sets `from_earlier_job`;
/// - what a waiver that names the check accepts.
/// It also sets `deciding_evidence`, which leaves out the last two.
void complete_message(const check::FleetNode& node, const check::NodeTable& table,
                      const check::Criteria* criteria, Troubles::Reported& entry) {
  Finding& finding = entry.finding;
  const Check& worst = *entry.worst;
  std::size_t start_of_worst = 0;
  if (&worst != entry.lead) {
    finding.seen += ". Also, ";
    start_of_worst = finding.seen.size();
    finding.seen += describe(worst, table);
  }
  if (worst.quantity == Quantity::reported && node.expected && !node.expected->reason.empty())
    finding.seen += ": " + node.expected->reason;
  if (worst.quantity == Quantity::criteria_class)
    finding.seen += ": " + criteria->nearest_class(table.hardware->hardware);
  finding.deciding_evidence = finding.seen.substr(start_of_worst);
  const bool is_from_earlier_job = worst.run != nullptr && worst.run->job != table.job->front()->job;
  // The check `criteria_class` is made anew for every table, so it is current even if its run is an old one.
  if (is_from_earlier_job && worst.quantity != Quantity::criteria_class) {
    finding.from_earlier_job = true;
    finding.seen +=
        fmt::format(" (in job {}; {})", worst.run->facts.node.job,
                    table.is_order_in_doubt ? "job ids and this node's clock disagree on which job is later"
                                            : "no later run has cleared it");
  }
  if (const std::string accepted = what_waiver_accepts(worst, table); !accepted.empty())
    finding.seen += ". " + accepted;
}

/// Turns a finding on a low rate that is not confirmed yet into the advice to run the node again. Its cause
/// stays as the second suspect.
void mark_unconfirmed(Finding& finding) {
  finding.code = FindingCode::unconfirmed;
  finding.suspected =
      "a passing disturbance" + (finding.suspected.empty() ? "" : ", or else " + finding.suspected);
  finding.next_step = catalog_entry(FindingCode::unconfirmed).next_step.for_card;
}

/// Appends the finding to the list, or merges it into an earlier one. It is merged if it names no hop, and
/// both are `class_wide` with the same code, severity and waiver. The earlier one then gains its GPUs, so
/// that a fault of the whole class is listed once for the node.
void add_or_merge_finding(Finding finding, std::vector<Finding>& findings) {
  const auto is_same_fault = [&](const Finding& other) {
    return other.class_wide && other.code == finding.code && other.severity == finding.severity &&
           other.waiver == finding.waiver;
  };
  const bool may_merge = finding.class_wide && !finding.hop;
  const auto same = std::ranges::find_if(findings, is_same_fault);
  if (!may_merge || same == findings.end()) {
    findings.push_back(std::move(finding));
    return;
  }
  GpuList both;
  std::ranges::set_union(same->gpus, finding.gpus, std::back_inserter(both));
  same->gpus = std::move(both);
}

/// Tries every cause, completes the advice and the message of each finding, and adds it to `findings`. With a
/// null `waiver` the findings explain the checks that do not pass. Otherwise they explain the checks that
/// this waiver has accepted, and get the severity `pass`.
void add_findings(const check::FleetNode& node, const check::NodeTable& table,
                  const check::Criteria* criteria, const check::Waiver* waiver,
                  std::vector<Finding>& findings) {
  Troubles troubles(table, waiver);
  if (table.hardware == nullptr) {
    // The node never reported, and the other causes need its hardware.
    find_undecided_checks(troubles);
  } else {
    for (const auto find : {find_lost_gpus, find_disturbances, find_undecided_checks, find_health_events,
                            find_differing_settings, find_link_faults, find_slow_parts})
      find(troubles);
  }
  fit_advice(troubles);
  for (Troubles::Reported& reported : troubles.reported()) {
    complete_message(node, table, criteria, reported);
    Finding& finding = reported.finding;
    if (reported.worst->doubt == check::Doubt::unconfirmed && waiver == nullptr) mark_unconfirmed(finding);
    if (waiver != nullptr) {
      finding.waiver = waiver->reason;
      finding.waived_severity = finding.severity;
      finding.severity = Status::pass;
    }
    add_or_merge_finding(std::move(finding), findings);
  }
}

/// Stores in the finding the `options` with which `linksurvey run` repeats the node's worst checks. The
/// advice quotes them too in three cases, in which a plain run might leave the check out: the check is from
/// an earlier job, its test has no result, or its test is the soak.
void add_retest(const std::string& options, Finding& finding) {
  finding.retest = options;
  const bool is_missing_test = finding.code == FindingCode::not_tested && finding.metric;
  const bool needs_soak = finding.metric && finding.metric->test == TestKind::soak;
  if (!options.empty() && (finding.from_earlier_job || is_missing_test || needs_soak))
    finding.next_step += fmt::format(". To measure it again, use linksurvey run {}", options);
}

/// The worst findings come first, and those of one severity are in the order of their codes.
bool is_listed_before(const Finding& first, const Finding& second) {
  if (first.severity != second.severity) return first.severity > second.severity;
  return first.code < second.code;
}

}  // namespace

std::vector<Finding> findings_of(const check::FleetNode& node, const check::NodeTable& table,
                                 const check::Criteria* criteria) {
  std::vector<Finding> findings;
  if (table.status() != Status::pass) add_findings(node, table, criteria, /*waiver=*/nullptr, findings);
  std::set<const check::Waiver*> waivers;
  for (const Check& check : table.checks) {
    if (check.is_waived()) waivers.insert(check.waiver);
  }
  for (const check::Waiver* waiver : waivers) add_findings(node, table, criteria, waiver, findings);
  if (table.hardware != nullptr) add_notes(table, findings);

  const std::string rerun = check::rerun_options(table);
  for (Finding& finding : findings) {
    if (table.hardware != nullptr) add_addresses(*table.hardware, finding);
    // `rerun` repeats what fails or is incomplete. It repeats warnings only if the node has nothing worse.
    const bool fails_or_is_incomplete =
        finding.severity == Status::fail || finding.severity == Status::incomplete;
    const bool is_warning_and_worst = finding.severity == Status::warn && table.status() == Status::warn;
    if (fails_or_is_incomplete || is_warning_and_worst) add_retest(rerun, finding);
  }
  std::ranges::stable_sort(findings, is_listed_before);
  return findings;
}

}  // namespace linksurvey::diagnose
