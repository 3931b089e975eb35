// What a node reports about itself: its GPUs' health, and its versions and settings.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "causes.hpp"
#include "wording.hpp"

namespace linksurvey::diagnose {
namespace {

using check::Check;
using check::Quantity;

std::string describe_all(const Rows& rows, const check::NodeTable& table) {
  std::vector<std::string> sentences;
  for (const Check* check : rows) sentences.push_back(describe(*check, table));
  return fmt::format("{}", fmt::join(sentences, "; "));
}

bool is_beyond_repair(const Check* check) {
  return check->quantity == Quantity::remap_failed || check->quantity == Quantity::unrepairable_memory;
}

/// Replaces the advice to fit the GPU's worst health event, which is the first of `rows`. If any event is
/// beyond repair, the advice is to replace the GPU, whichever event is first. ECC errors and a pending remap
/// keep the catalog's advice.
void advise_on_health(const Rows& rows, Finding& finding) {
  const Quantity worst = rows.front()->quantity;
  if (std::ranges::any_of(rows, is_beyond_repair)) {
    finding.next_step = "have the vendor replace the GPU";
  } else if (worst == Quantity::xid) {
    finding.suspected = "a faulty GPU or driver";
    finding.next_step = "read the Xid lines in dmesg, reboot, and run this node again";
  } else if (worst == Quantity::recovery_action) {
    finding.suspected = "an earlier Xid, perhaps in another job";
    finding.next_step = "read the Xid lines in dmesg, do as the driver asks, and run this node again";
  } else if (worst == Quantity::slowdown) {
    finding.suspected = "its cooling or its power supply";
    finding.next_step = "check the fans, the airflow and the power cables";
  } else if (worst == Quantity::c2c_links_down) {
    finding.suspected = "the module or its firmware";
    finding.next_step = "compare nvidia-smi c2c -s with a good node";
  }
}

/// Whether the check is on a version, a setting or the kind of host link (PCIe or C2C).
bool is_on_configuration(const Check& check) {
  return check::is_setting(check.quantity) || check.quantity == Quantity::host_link;
}

}  // namespace

void find_health_events(Troubles& troubles) {
  for (const GpuRecord& gpu : troubles.hardware().facts.gpus) {
    Rows rows = troubles.take(
        [&](const Check& check) { return check::is_health(check.quantity) && check.part.has(gpu.gpu); });
    if (rows.empty()) continue;
    put_worst_first(rows);
    Finding& finding = troubles.report(FindingCode::gpu_health, rows, {gpu.gpu});
    finding.seen = describe_all(rows, troubles.table());
    advise_on_health(rows, finding);
  }
}

void find_differing_settings(Troubles& troubles) {
  // One finding lists all settings of a part that have the same status.
  for (Rows open = troubles.find(is_on_configuration); !open.empty();
       open = troubles.find(is_on_configuration)) {
    const Check& first = *open.front();
    const Rows rows = troubles.take([&](const Check& check) {
      return is_on_configuration(check) && check.part == first.part &&
             check.unwaived_status == first.unwaived_status;
    });
    Finding& finding = troubles.report(FindingCode::config_differs, rows, first.part.gpus);
    finding.seen = describe_all(rows, troubles.table());
    // Only the criteria can fail a setting. A difference from the class just warns.
    if (first.unwaived_status == Status::fail) finding.next_step = "bring it in line with the criteria";
  }
  // A machine that was replaced is a finding of its own.
  for (const Check* machine : troubles.take(has_result_for(Quantity::machine))) {
    Finding& finding = troubles.report(FindingCode::config_differs, {machine}, {});
    finding.suspected.clear();
    finding.next_step =
        "nothing, if it was replaced on purpose; otherwise give each machine a name of its own";
  }
}

}  // namespace linksurvey::diagnose
