#include "catalog.hpp"

#include <algorithm>

namespace linksurvey::diagnose {
namespace {

constexpr std::string_view reboot = "look for Xid lines in dmesg, reboot, and run this node again";
constexpr std::string_view compare_with_good_node =
    "run this node again; if it stays slow, compare its settings and parts with a good node";

constexpr auto catalog = [] {
  using enum FindingCode;
  return std::to_array<CatalogEntry>({
      {gpu_missing, "GPU missing", Evidence::inventory,
       "a card that fell off the bus or lost power, or a driver that failed to start it",
       "look for Xid and NVRM lines in dmesg, then power-cycle the node and reseat the card",
       "look for Xid and NVRM lines in dmesg, then power-cycle the node; if it stays missing, call the "
       "vendor"},
      {timeout, "GPU stopped answering", Evidence::breakdown, "a hung GPU or driver", reboot},
      {gpu_error, "GPU error", Evidence::breakdown, "a faulty GPU or driver", reboot},
      {data_corrupt, "Wrong data arrived", Evidence::breakdown,
       "faulty GPU or host memory, or a faulty riser or switch",
       "keep jobs off this node, read the ECC counts of GPU and host, and give it to the vendor. Only a run "
       "after a "
       "reboot, or on another card, clears this"},
      {gpu_health, "GPU reports a fault", Evidence::breakdown, "failing GPU memory",
       "reset the GPU or reboot, and run this node again; if it comes back, give the card to the vendor"},
      {disturbed, "Test was disturbed", Evidence::none, "",
       "run this node again when it is idle, because these rates say nothing about the hardware"},
      {not_tested, "Not tested", Evidence::none, "", "run this node again"},
      {link_degraded, "PCIe link degraded", Evidence::link_state,
       "a PCIe speed set in the firmware, or poor signal quality",
       "compare LnkCap with LnkSta in lspci -vv at both ends, check the BIOS, then reseat",
       "compare LnkCap with LnkSta in lspci -vv at both ends, check the BIOS, then call the vendor"},
      {link_limited, "Slot limits the link", Evidence::link_state},
      {locality_wrong, "Near and far swapped", Evidence::locality,
       "the firmware's ACPI tables name the wrong socket, so jobs are bound to the wrong memory",
       "compare the GPU's numa_node in sysfs with the slot's wiring, and update the BIOS"},
      {host_slow, "Host too slow", Evidence::rate, "host memory, or other work that competes for it",
       "check that socket's DIMMs, memory channels and the BIOS's power settings"},
      {unstable, "Unstable results", Evidence::samples,
       "a link that keeps retraining, throttling, or other traffic on the host",
       "run this node again when it is idle, with --soak 600"},
      {uplink_slow, "Shared uplink slow", Evidence::link_rate,
       "the switch, its cable or root port, or another card's traffic on it",
       "reseat the switch's cable, and compare its firmware and its other cards with a good node"},
      {slow_link, "Copies too slow for the link", Evidence::link_rate,
       "the card, its riser, or IOMMU, ACS or payload-size settings",
       "move the card to another slot and run again, to see whether the fault follows it",
       "compare the BIOS, IOMMU and ACS settings with a good node; if they are the same, call the vendor"},
      {duplex_collapse, "Slow both ways at once", Evidence::duplex,
       "flow-control or ordering settings of the switch or root port, or their firmware",
       "confirm with nvbandwidth's bidirectional tests, then compare BIOS and switch firmware with a good "
       "node"},
      {no_overlap, "Copies do not overlap", Evidence::overlap,
       "the driver, a profiler or debugger, or another card behind the same switch",
       "compare driver settings and the switch's other cards with a good node"},
      {device_copy_slow, "GPU memory slow", Evidence::rate,
       "clocks held low by power or heat, or failing GPU memory",
       "read nvidia-smi -q -d CLOCK,PERFORMANCE,ECC, and check the GPU's power and cooling"},
      {socket_slow, "One socket slow", Evidence::rate,
       "missing or slow DIMMs, or the socket's memory settings",
       "compare dmidecode -t memory and the BIOS memory settings with a good node"},
      {far_slow, "Far memory slow", Evidence::rate,
       "a link between the sockets (UPI, xGMI) that is down or slow",
       "compare the BIOS's socket-link width and speed with a good node, then reseat the processors",
       "compare the BIOS's socket-link width and speed with a good node, then call the vendor"},
      {below_criteria, "Under the criteria", Evidence::rate, "", compare_with_good_node},
      {outlier, "Slower than its peers", Evidence::rate, "", compare_with_good_node},
      {link_errors, "Errors on the link", Evidence::link_counters,
       "poor signal quality: a card, riser, cable or retimer",
       "reseat both ends, then run with --soak 600 and see whether the count still rises",
       "run with --soak 600; if the count still rises, give it to the vendor"},
      {config_differs, "Configuration differs", Evidence::none,
       "an update, a setting or a part that this node missed",
       "bring it in line with its class, or waive this with the reason"},
      {shared_uplink, "GPUs share an uplink", Evidence::none, "",
       "nothing to mend; spread copy-heavy ranks over different uplinks"},
      {class_slow, "The whole class has slowed", Evidence::none, "a setting, since no version has changed",
       "undo the change on one node, and survey it again"},
      {unconfirmed, "A low rate, not yet confirmed", Evidence::rate, "",
       "run this node again, at least ten seconds later"},
      {dip, "A dip that did not repeat", Evidence::none, "", "nothing, unless it comes back"},
  });
}();
static_assert(catalog.size() == enum_names(FindingCode{}).size(), "every code needs an entry");

}  // namespace

const CatalogEntry& catalog_entry(FindingCode code) {
  return *std::ranges::find(catalog, code, &CatalogEntry::code);
}
std::string_view title_of(FindingCode code) { return catalog_entry(code).title; }
Evidence evidence_of(FindingCode code) { return catalog_entry(code).evidence; }

}  // namespace linksurvey::diagnose
