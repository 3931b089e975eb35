#include "catalog.hpp"

#include <algorithm>

namespace linksurvey::diagnose {
namespace {

constexpr Advice no_suspect;
constexpr Advice reboot{"look for Xid lines in dmesg, reboot, and run this node again"};
constexpr Advice compare_with_good_node{
    "compare its settings and parts with a good node; if they are the same, call the vendor"};

constexpr auto catalog = [] {
  using enum FindingCode;
  return std::to_array<CatalogEntry>({
      {gpu_missing,
       "GPU missing",
       Evidence::inventory,
       {"a GPU that fell off the bus or lost power, or a driver that failed to start it"},
       {.for_card = "look for Xid and NVRM lines in dmesg, then power-cycle the node and reseat the card",
        .for_module = "look for Xid and NVRM lines in dmesg, then power-cycle the node; if the GPU stays "
                      "missing, call the vendor"}},
      {timeout, "GPU stopped answering", Evidence::breakdown, {"a hung GPU or driver"}, reboot},
      {gpu_error, "GPU error", Evidence::breakdown, {"a faulty GPU or driver"}, reboot},
      {data_corrupt,
       "Wrong data arrived",
       Evidence::breakdown,
       {.for_card = "faulty GPU or host memory, or a faulty riser or switch",
        .for_module = "faulty GPU or host memory, or a faulty board or switch",
        .for_grace = "faulty GPU or host memory, or a faulty C2C link"},
       {"keep jobs off this node, read the ECC counts of GPU and host, and give the node to the vendor. "
        "To clear this finding, reboot the node or replace the card, and then run it again"}},
      {gpu_health,
       "GPU reports a fault",
       Evidence::breakdown,
       {"failing GPU memory"},
       {"reset the GPU or reboot, and run this node again; if the fault comes back, call the vendor"}},
      {disturbed,
       "Test was disturbed",
       Evidence::none,
       no_suspect,
       {"run this node again when it is idle, because these rates say nothing about the hardware"}},
      {not_tested, "Not tested", Evidence::none, no_suspect, {"run this node again"}},
      {link_degraded,
       "PCIe link degraded",
       Evidence::link_state,
       {"a PCIe speed set in the firmware, or poor signal quality"},
       {.for_card =
            "compare LnkCap with LnkSta in lspci -vv at both ends, check the BIOS, then reseat both ends",
        .for_module =
            "compare LnkCap with LnkSta in lspci -vv at both ends, check the BIOS, then call the vendor"}},
      {link_limited, "Slot limits the link", Evidence::link_state},
      {locality_wrong,
       "Near and far swapped",
       Evidence::locality,
       {"the firmware's ACPI tables name the wrong socket, so jobs are bound to the wrong memory"},
       {"compare the GPU's numa_node in sysfs with the server's block diagram, and update the BIOS"}},
      {host_slow,
       "Host too slow",
       Evidence::rate,
       {"host memory, or other work that competes for it"},
       {.for_card = "check that socket's DIMMs, memory channels and the BIOS's power settings",
        .for_grace =
            "compare the processor's firmware and power limit with a good node; if they are the same, "
            "call the vendor"}},
      {unstable,
       "Unstable results",
       Evidence::samples,
       {"a link that keeps retraining, throttling, or other traffic on the host"},
       {"run this node again when it is idle, with --soak 600"}},
      {uplink_slow,
       "Shared uplink slow",
       Evidence::link_rate,
       {.for_card = "the switch, its cable or root port, or another card's traffic on it",
        .for_grace = "the processor that these GPUs share, or the module's firmware"},
       {.for_card =
            "reseat the switch's cable, and compare its firmware and its other cards with a good node",
        .for_module =
            "compare the switch's firmware and its other cards with a good node; if they are the same, "
            "call the vendor",
        .for_grace = "compare the firmware and the power limits with a good node; if they are the same, call "
                     "the vendor"}},
      {slow_link,
       "Copies too slow for the link",
       Evidence::link_rate,
       {.for_card = "the card, its riser, or a setting (IOMMU, ACS or payload size)",
        .for_module = "the GPU module, its board, or a setting (IOMMU, ACS or payload size)",
        .for_grace = "the module's C2C link, its firmware, or its power limit"},
       {.for_card = "move the card to another slot and run again, to see whether the fault follows it",
        .for_module = "compare the BIOS, IOMMU and ACS settings with a good node; if they are the same, call "
                      "the vendor",
        .for_grace =
            "compare nvidia-smi c2c -s, the firmware and the power limit with a good node; if they are "
            "the same, call the vendor"}},
      {duplex_collapse,
       "Duplex too slow",
       Evidence::duplex,
       {.for_card = "flow-control or ordering settings of the switch or root port, or their firmware",
        .for_grace = "the module's firmware, or the processor's memory"},
       {"confirm with nvbandwidth's bidirectional tests, then compare all firmware versions with a good "
        "node"}},
      {no_overlap,
       "Copies do not overlap",
       Evidence::overlap,
       {.for_card = "the driver, a profiler or debugger, or another card behind the same switch",
        .for_grace = "the driver, a profiler or a debugger"},
       {.for_card = "compare driver settings and the switch's other cards with a good node",
        .for_grace = "compare driver settings with a good node"}},
      {device_copy_slow,
       "GPU memory slow",
       Evidence::rate,
       {"clocks held low by power or heat, or failing GPU memory"},
       {"read nvidia-smi -q -d CLOCK,PERFORMANCE,ECC, and check the GPU's power and cooling"}},
      {socket_slow,
       "One socket slow",
       Evidence::rate,
       {.for_card = "missing or slow DIMMs, or the socket's memory settings",
        .for_grace = "the memory on that processor's module, or its settings"},
       {"compare dmidecode -t memory and the BIOS memory settings with a good node"}},
      {far_slow,
       "Far memory slow",
       Evidence::rate,
       {.for_card = "a link between the sockets (UPI, xGMI) that is down or slow",
        .for_grace = "a link between the sockets that is down or slow"},
       {.for_card =
            "compare the BIOS's socket-link width and speed with a good node, then reseat the processors",
        .for_module = "compare the BIOS's socket-link width and speed with a good node, then call the vendor",
        .for_grace = "compare the firmware with a good node, then call the vendor"}},
      {below_criteria, "Slower than the criteria require", Evidence::rate, no_suspect,
       compare_with_good_node},
      {outlier, "Slower than similar hardware", Evidence::rate, no_suspect, compare_with_good_node},
      {link_errors,
       "Errors on the link",
       Evidence::link_counters,
       {.for_card = "poor signal quality: a card, riser, cable or retimer",
        .for_module = "poor signal quality: the GPU module, its board, a cable or a retimer",
        .for_grace = "poor signal quality on the module"},
       {.for_card = "reseat both ends, then run with --soak 600 and see whether the link passes",
        .for_module = "run with --soak 600; if the link still has too many errors, call the vendor"}},
      {neighbour_link,
       "NIC or drive link degraded",
       Evidence::link_state,
       {"a badly seated card or cable, a slot with fewer lanes than its port, or a PCIe speed set in the "
        "firmware"},
       {"compare LnkCap with LnkSta in lspci -vv, and reseat that device; if this is the design, add a "
        "waiver"}},
      {config_differs,
       "Configuration differs",
       Evidence::none,
       {"an update, a setting or a part that this node missed"},
       {"bring it in line with similar nodes, or add a waiver if the difference is intended"}},
      {shared_uplink,
       "GPUs share an uplink",
       Evidence::none,
       no_suspect,
       {"nothing is faulty; spread copy-heavy ranks over different uplinks"}},
      {class_slow,
       "All similar nodes have slowed",
       Evidence::none,
       {"a change that the survey cannot see, such as a BIOS setting"},
       {"undo the change on one node, and survey it again"}},
      {unconfirmed,
       "A low rate, not yet confirmed",
       Evidence::rate,
       no_suspect,
       {"run this node again, at least ten seconds later"}},
      {dip, "A dip that did not repeat", Evidence::none, no_suspect, {"nothing, unless it comes back"}},
  });
}();
static_assert(catalog.size() == enum_names(FindingCode{}).size(), "every code needs an entry");

}  // namespace

std::string Advice::text_for(Mounting mounting) const {
  if (mounting == Mounting::grace && !for_grace.empty()) return std::string(for_grace);
  if (mounting != Mounting::card && !for_module.empty()) return std::string(for_module);
  return std::string(for_card);
}

const CatalogEntry& catalog_entry(FindingCode code) {
  return *std::ranges::find(catalog, code, &CatalogEntry::code);
}

std::string_view title_of(FindingCode code) { return catalog_entry(code).title; }
Evidence evidence_of(FindingCode code) { return catalog_entry(code).evidence; }

}  // namespace linksurvey::diagnose
