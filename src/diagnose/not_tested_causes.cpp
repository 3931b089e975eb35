// Checks that could not be decided, because a result is missing or cannot be trusted.

#include <fmt/format.h>

#include <algorithm>

#include "causes.hpp"
#include "linksurvey/model/imported.hpp"
#include "linksurvey/model/skip_reasons.hpp"
#include "wording.hpp"

namespace linksurvey::diagnose {
namespace {

using check::Check;
using check::Doubt;
using check::Part;
using check::Quantity;

constexpr std::string_view run_when_idle =
    "run this node again when it is idle, with all of its cores and memory";

bool is_missing_rate(const Check& check) {
  return check.doubt == Doubt::no_result && check::is_measured(check.quantity);
}

Finding& report_not_tested(Troubles& troubles, const Rows& rows) {
  return troubles.report(FindingCode::not_tested, rows, gpus_of(rows));
}

/// Makes one finding for each kind of incomplete check that puts a whole run in doubt, such as that of a node
/// that never reported. Where that also explains why rates are missing, their checks are closed too.
void find_doubts_about_run(Troubles& troubles) {
  using enum Quantity;
  for (const Quantity quantity :
       {reported, finished, machine, criteria_class, near_memory, counters, fastest_rate}) {
    const Rows rows = troubles.take([&](const Check& check) {
      return check.quantity == quantity && check.unwaived_status == Status::incomplete;
    });
    if (rows.empty()) continue;
    report_not_tested(troubles, rows).next_step = next_step_for_doubtful_run(*rows.front());
    const bool explains_missing_rates =
        quantity == reported || quantity == finished || quantity == near_memory;
    if (explains_missing_rates) troubles.take(is_missing_rate);
  }
}

/// Returns the job's first measurement without a rate that belongs to one of these checks, because it stores
/// the reason. It must be of the same test, and of one of the check's GPUs if the check has any. Tests that
/// cannot apply to the node are skipped. Returns null if there is no such measurement.
const Measurement* stored_cause(const Rows& rows, const check::NodeTable& table) {
  for (const results::RunMetrics* run : *table.job) {
    for (const Measurement& row : run->missing) {
      const auto is_its_check = [&](const Check* check) {
        if (all_metrics()[check->metric].test != row.test) return false;
        return check->part.gpus.empty() || check->part.has(row.gpu);
      };
      if (row.cause != Cause::not_applicable && std::ranges::any_of(rows, is_its_check)) return &row;
    }
  }
  return nullptr;
}

/// Whether the check stands for a line of the criteria that fits no part of the node.
/// `add_lines_without_parts` makes such a check on the node itself.
bool is_of_line_without_part(const Check& check) { return check.part.kind == Part::node; }

/// Returns a line of the criteria on this metric whose list leaves out some of the node's GPUs, or null if
/// there is none.
const check::RateLine* line_with_short_list(const check::NodeTable& table, MetricId metric) {
  for (const check::RateLine& line : table.criteria->rates) {
    const std::size_t values = line.rates.values.size();
    // A single value applies to all GPUs.
    if (line.metric == metric && values > 1 && values < table.hardware->facts.gpus.size()) return &line;
  }
  return nullptr;
}

/// Whether the node has the hardware to measure a rate that the criteria require. For example, a pair's rate
/// needs two GPUs, and a far rate needs a second NUMA node.
bool has_hardware_for(const Check& check, const results::RunMetrics& hardware) {
  if (is_of_line_without_part(check)) return false;
  const bool needs_far_memory = all_metrics()[check.metric].placement == Placement::far;
  return !needs_far_memory || hardware.facts.numa_nodes.size() != 1;
}

/// Says in the finding why the node cannot have the rate that the criteria require in this check.
void explain_unfitting_line(const Troubles& troubles, const Check& check, Finding& finding) {
  finding.metric.reset();
  const check::RateLine* short_line =
      is_of_line_without_part(check) ? line_with_short_list(troubles.table(), check.metric) : nullptr;
  if (short_line != nullptr) {
    finding.seen = fmt::format("the criteria give {} values for {}, but this node has {} GPUs",
                               short_line->rates.values.size(), check::quantity_name(check),
                               troubles.hardware().facts.gpus.size());
    finding.next_step =
        fmt::format("in line {} of the criteria, give one value, or one for each GPU", short_line->line);
  } else {
    finding.seen = fmt::format("the criteria name {}, which this node's hardware does not have",
                               check::quantity_name(check));
    finding.next_step = "take that line out of the criteria, or give such nodes a class of their own";
  }
}

/// Makes one finding of all rates that have no result. It gives the reason where there is one: a line of the
/// criteria does not fit the node, or the run stored why it skipped the test.
void find_missing_rates(Troubles& troubles) {
  Rows rows = troubles.take(is_missing_rate);
  if (rows.empty()) return;
  put_worst_first(rows);
  Finding& finding = report_not_tested(troubles, rows);
  if (rows.size() > 1) finding.seen += fmt::format(" ({} checks have none)", rows.size());

  const Check& first = *rows.front();
  const bool is_demanded_by_criteria = first.fail.source == check::Source::criteria;
  if (is_demanded_by_criteria && !has_hardware_for(first, troubles.hardware())) {
    explain_unfitting_line(troubles, first, finding);
    return;
  }
  const Measurement* cause = stored_cause(rows, troubles.table());
  if (cause == nullptr) return;
  finding.seen = fmt::format("{} has no result: {}", metric_words(metric_of(*cause)), cause->reason);
  finding.metric = metric_of(*cause);

  // An imported log keeps the catalog's advice, because the advice below is about linksurvey's own runs.
  if (is_imported(troubles.hardware().facts.node)) return;
  finding.next_step = run_when_idle;
  const bool needed_empty_numa_node = cause->reason.find(empty_numa_node_words) != std::string::npos;
  if (needed_empty_numa_node)
    finding.next_step = "check the DIMMs of the socket that has no memory, and run this node again";
}

/// Reports imported rates that are low against their peers, where the logs name no GPU model. The peers may
/// then have faster hardware.
void find_unknown_model(Troubles& troubles) {
  Rows rows = troubles.take([](const Check& check) { return check.doubt == Doubt::unknown_model; });
  if (rows.empty()) return;
  put_worst_first(rows);
  Finding& finding = report_not_tested(troubles, rows);
  finding.seen += ". The logs name no GPU model, so the other nodes may be of a newer kind";
  finding.next_step = "import the logs of each kind of node by themselves, with --model";
}

/// Reports low rates that cannot be judged because the copies were encrypted.
void find_confidential_mode(Troubles& troubles) {
  Rows rows = troubles.take([](const Check& check) { return check.doubt == Doubt::confidential; });
  if (rows.empty()) return;
  put_worst_first(rows);
  constexpr int protected_pcie = 2;
  const bool is_protected_pcie = record_of(*rows.front()).confidential == protected_pcie;
  Finding& finding = report_not_tested(troubles, rows);
  finding.seen += fmt::format(
      ". The GPUs are in confidential mode{}, which encrypts every copy, so this says "
      "nothing about the link",
      is_protected_pcie ? " (protected PCIe)" : "");
  finding.next_step =
      "survey the node with that mode off. To accept it in that mode, give its rates in the criteria, and "
      "waive not-tested with what = \"confidential\" for the other rates";
}

/// Reports the lines of the criteria that could not be checked, because the run did not read that link,
/// version or wiring, or read too few hops.
void find_unread_facts(Troubles& troubles) {
  using enum Quantity;
  for (const Quantity quantity :
       {link, host_link, driver, bios, vbios, gpu_model, numa_nodes, near_numa, shared}) {
    const Rows rows = troubles.take(
        [&](const Check& check) { return check.quantity == quantity && check.doubt == Doubt::no_result; });
    if (rows.empty()) continue;
    report_not_tested(troubles, rows).next_step =
        "run this node again with the standard profile, where NVML is available";
  }
  const Rows rows = troubles.take([](const Check& check) { return check.quantity == hop_count; });
  if (rows.empty()) return;
  report_not_tested(troubles, rows).next_step =
      "check that hops in the criteria matches what linksurvey topology shows on this node, and that the run "
      "includes the copy test";
}

}  // namespace

std::string_view next_step_for_doubtful_run(const Check& check) {
  switch (check.quantity) {
    case Quantity::reported:
      if (check.value_text == check::reported::no_rate) return "run this node again with a whole profile";
      return "check that the node is up, and survey it";
    case Quantity::finished:
      if (!is_imported(check.run->facts.node)) return "run this node again, in a job step of its own";
      if (check.run->facts.node.cuda_start_error.empty())
        return "fix what the log reports, and run nvbandwidth on this node again";
      return "check that nvidia-smi works and that nvbandwidth was built for this driver, and run it again";
    case Quantity::machine:
      return "give each machine a name of its own";
    case Quantity::criteria_class:
      return "correct that class or add one, and check again";
    case Quantity::counters:
      return "look for Xid and AER lines in dmesg, and run this node again";
    case Quantity::fastest_rate:
      return "check that the node's clock keeps time and that its GPUs are not in confidential mode, and "
             "run it again";
    default:  // `near_memory`
      return run_when_idle;
  }
}

void find_undecided_checks(Troubles& troubles) {
  find_doubts_about_run(troubles);
  find_missing_rates(troubles);
  find_unknown_model(troubles);
  find_confidential_mode(troubles);
  find_unread_facts(troubles);
}

}  // namespace linksurvey::diagnose
