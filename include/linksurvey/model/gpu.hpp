#pragma once

#include <cstdint>
#include <string>

#include "linksurvey/model/column.hpp"
#include "linksurvey/model/enums.hpp"
#include "linksurvey/model/follow_ups.hpp"
#include "linksurvey/model/health.hpp"
#include "linksurvey/model/pcie.hpp"

namespace linksurvey::inline model {

/// One GPU of a node, tested or not. Under --share-gpu each rank has a record, with the same address.
struct GpuRecord {
  GpuPosition gpu{};
  std::string pci;
  std::string uuid;
  std::string model;
  GpuState state = GpuState::ready;
  std::string reason;

  int socket = unknown_count;
  NumaId near_numa = no_numa;
  NumaId far_numa = no_numa;
  Locality locality = Locality::unknown;
  std::string root_port;
  std::string slot;
  HostLink host_link = HostLink::unknown;
  PcieLink supported;

  std::string serial;
  std::string vbios;
  std::uint64_t memory_bytes = 0;
  double memory_peak_bytes_per_second = unknown_quantity;
  int copy_engines = unknown_count;
  int sm_clock_mhz = unknown_count;
  int memory_clock_mhz = unknown_count;
  std::string throttle_reasons;
  int displays = unknown_count;

  int foreign_processes = unknown_count;
  std::string foreign_process_names;
  std::string distortion;
  std::int64_t replays_before = unknown_count;
  std::int64_t replays_after = unknown_count;
  Pinning pinning = Pinning::unknown;
  GpuHealth health;
  int persistence_mode = unknown_count;
  int confidential = unknown_count;
  std::string virtualisation;
  FollowUps follow_ups;

  /// Whether another process used the GPU, or a setting distorted its rates. If so, its rates say nothing
  /// about the hardware.
  bool was_disturbed() const { return foreign_processes > 0 || !distortion.empty(); }
  /// Whether the driver says that the GPU is in a virtual machine.
  bool is_in_guest() const { return virtualisation == "passthrough" || virtualisation == "vgpu"; }
  /// Whether the topology puts both GPUs under one root port. This is also true for two ranks on one card.
  bool shares_uplink_with(const GpuRecord& other) const {
    return pci == other.pci || (!root_port.empty() && root_port == other.root_port);
  }

  template <class Self, class Visit>
  static void columns(Self& self, Visit&& visit) {
    visit({"gpu", "Position among the node's GPUs in PCI order, from 0"}, self.gpu);
    visit({"pci", "PCI address", 20}, self.pci);
    visit({"uuid", "The card's UUID", 48}, self.uuid);
    visit({"model", "Product name", 96}, self.model);
    visit({"state", "'ready' where it was tested to the end"}, self.state);
    visit({"reason", "Why it is not 'ready', and in which step that happened", 320}, self.reason);
    visit({"socket", "Socket of its near memory"}, self.socket);
    visit({"near_numa", "NUMA node used as near"}, self.near_numa);
    visit({"far_numa", "NUMA node used as far, or -1"}, self.far_numa);
    visit({"locality", "How its near NUMA node was found"}, self.locality);
    visit({"root_port", "PCI address of its root port", 20}, self.root_port);
    visit({"slot", "Physical slot", 32}, self.slot);
    visit({"host_link", "What carries host transfers"}, self.host_link);
    visit({"supported_generation", "PCIe generation of the GPU itself, 0 if unknown"},
          self.supported.generation);
    visit({"supported_width", "PCIe lanes of the GPU itself, 0 if unknown"}, self.supported.width);
    visit({"serial", "Board serial", 32}, self.serial);
    visit({"vbios", "VBIOS version", 32}, self.vbios);
    visit({"memory_bytes", "Device memory"}, self.memory_bytes);
    visit({"memory_peak_bytes_per_second", "From memory clock and bus width; read plus written"},
          self.memory_peak_bytes_per_second);
    visit({"copy_engines", "Copy engines"}, self.copy_engines);
    visit({"sm_clock_mhz", "Core clock after the last round"}, self.sm_clock_mhz);
    visit({"memory_clock_mhz", "Memory clock after the last round"}, self.memory_clock_mhz);
    visit({"throttle_reasons", "Why clocks were held down, with commas", 128}, self.throttle_reasons);
    visit({"displays", "1 where a display is attached"}, self.displays);
    visit({"foreign_processes", "Highest number of other compute processes seen on it"},
          self.foreign_processes);
    visit({"foreign_process_names", "Their names and ids", 192}, self.foreign_process_names);
    visit({"distortion", "Settings that distort its rates", 96}, self.distortion);
    visit({"replays_before", "PCIe replay counter before the first round"}, self.replays_before);
    visit({"replays_after", "PCIe replay counter after the last round"}, self.replays_after);
    visit({"pinning", "How its host buffers were pinned"}, self.pinning);
    GpuHealth::columns(self.health, visit);
    visit({"persistence_mode", "1 where the driver stays loaded"}, self.persistence_mode);
    visit({"confidential", "1 in confidential-computing mode, 2 in protected PCIe mode"}, self.confidential);
    visit({"virtualisation", "none, passthrough, vgpu or vgpu-host", 16}, self.virtualisation);
    FollowUps::columns(self.follow_ups, visit);
    GpuHealth::later_columns(self.health, visit);
  }
};

/// One PCIe link on the way from a GPU to its root port.
struct Hop {
  GpuPosition gpu{};
  int depth = 0;
  std::string lower_pci;
  std::string upper_pci;
  PcieLink lower_supported;
  PcieLink upper_supported;
  PcieLink idle;
  PcieLink loaded;
  std::int64_t correctable_before = unknown_count;
  std::int64_t correctable_after = unknown_count;
  std::int64_t uncorrectable_before = unknown_count;
  std::int64_t uncorrectable_after = unknown_count;
  bool generations_exact = true;

  template <class Self, class Visit>
  static void columns(Self& self, Visit&& visit) {
    visit({"gpu", "Position of the GPU"}, self.gpu);
    visit({"depth", "0 is the GPU's own link; the highest ends at the root port"}, self.depth);
    visit({"lower_pci", "The end towards the GPU", 20}, self.lower_pci);
    visit({"upper_pci", "The end towards the processor; empty where it is hidden", 20}, self.upper_pci);
    visit({"lower_generation", "Supported by the lower end, 0 if unknown"}, self.lower_supported.generation);
    visit({"lower_width", "Supported by the lower end, 0 if unknown"}, self.lower_supported.width);
    visit({"upper_generation", "Supported by the upper end, 0 if unknown"}, self.upper_supported.generation);
    visit({"upper_width", "Supported by the upper end, 0 if unknown"}, self.upper_supported.width);
    visit({"idle_generation", "PCIe generation before any load"}, self.idle.generation);
    visit({"idle_width", "PCIe lanes before any load"}, self.idle.width);
    visit({"loaded_generation", "Lowest seen under load"}, self.loaded.generation);
    visit({"loaded_width", "Narrowest seen under load"}, self.loaded.width);
    visit({"correctable_before", "AER errors at both ends before the first round"}, self.correctable_before);
    visit({"correctable_after", "AER errors at both ends after the last round"}, self.correctable_after);
    visit({"uncorrectable_before", "Fatal and non-fatal AER errors, before"}, self.uncorrectable_before);
    visit({"uncorrectable_after", "Fatal and non-fatal AER errors, after"}, self.uncorrectable_after);
    visit({"generations_exact", "0 where the kernel may overstate a port's generation"},
          self.generations_exact);
  }
};

}  // namespace linksurvey::inline model
