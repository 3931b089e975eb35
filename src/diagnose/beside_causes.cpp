#include <algorithm>

#include "rate_causes.hpp"

namespace linksurvey::diagnose {

void find_slow_beside_load(Troubles& troubles, Variant load) {
  const auto is_slow_by_itself = [&](GpuPosition gpu) {
    return !unexplained_near_copies(troubles, gpu).empty();
  };
  const auto is_slow_only_beside_load = [&](const check::Check& check) {
    return check.quantity == check::Quantity::rate && key_of(check).variant == load &&
           std::ranges::none_of(check.part.gpus, is_slow_by_itself);
  };
  Rows rows = troubles.take(is_slow_only_beside_load);
  if (rows.empty()) return;
  put_worst_first(rows);
  Finding& finding = troubles.report(outlier_or_below_criteria(*rows.front()), rows, gpus_of(rows));
  if (load == Variant::command) {
    finding.suspected = "the load of the --beside command, since the GPU is normal without it";
    finding.next_step = "check that the command is the one that the criteria were written for";
    return;
  }
  const std::string device = load == Variant::nic ? "NIC" : "drive";
  finding.suspected = "the " + device + " or its PCIe switch, since the GPU is normal without that load";
  finding.next_step =
      "compare the " + device +
      "'s link, firmware and rate alone with another node's; linksurvey show --node prints them";
}

}  // namespace linksurvey::diagnose
