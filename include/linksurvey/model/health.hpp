#pragma once

#include <cstdint>
#include <string>

#include "linksurvey/model/column.hpp"

namespace linksurvey::inline model {

/// A GPU's sensors at one moment.
struct Sensors {
  double temperature_celsius = unknown_quantity;
  double power_watts = unknown_quantity;
  int sm_clock_mhz = unknown_count;
};

/// What NVML reports about a GPU's health. It is stored as columns of the GPU's record.
struct GpuHealth {
  int xid_count = unknown_count;
  std::string xids;
  std::int64_t ecc_corrected = unknown_count;
  std::int64_t ecc_uncorrected = unknown_count;
  std::int64_t remapped_rows = unknown_count;
  std::int64_t remap_pending = unknown_count;
  std::int64_t remap_failed = unknown_count;
  double temperature_celsius = unknown_quantity;
  double power_watts = unknown_quantity;

  std::int64_t recoveries = unknown_count;
  std::int64_t naks = unknown_count;
  std::int64_t pcie_corrected = unknown_count;
  std::int64_t pcie_uncorrected = unknown_count;

  std::int64_t c2c_links = unknown_count;
  std::int64_t c2c_links_up = unknown_count;
  std::int64_t c2c_errors = unknown_count;
  double c2c_bytes_per_second = unknown_quantity;

  std::int64_t recovery_action = unknown_count;
  std::int64_t unrepairable_memory = unknown_count;

  template <class Self, class Visit>
  static void columns(Self& self, Visit&& visit) {
    visit({"xid_count", "Xid events during the run"}, self.xid_count);
    visit({"xids", "Their numbers, each once, with commas", 48}, self.xids);
    visit({"ecc_corrected", "Corrected ECC errors since the driver was loaded"}, self.ecc_corrected);
    visit({"ecc_uncorrected", "Uncorrected ECC errors since the driver was loaded"}, self.ecc_uncorrected);
    visit({"remapped_rows", "Rows of its memory that were ever remapped"}, self.remapped_rows);
    visit({"remap_pending", "1 where a remap waits for a reset"}, self.remap_pending);
    visit({"remap_failed", "1 where a remap has failed"}, self.remap_failed);
    visit({"temperature_celsius", "Highest temperature during the run"}, self.temperature_celsius);
    visit({"power_watts", "Highest power draw during the run"}, self.power_watts);
    visit({"recoveries", "Times that its link retrained during the run, changes of speed included"},
          self.recoveries);
    visit({"naks", "NAKs sent and received during the run"}, self.naks);
    visit({"pcie_corrected", "Correctable PCIe errors that the GPU counted during the run"},
          self.pcie_corrected);
    visit({"pcie_uncorrected", "Fatal and non-fatal PCIe errors that the GPU counted during the run"},
          self.pcie_uncorrected);
    visit({"c2c_links", "C2C links that it has"}, self.c2c_links);
    visit({"c2c_links_up", "C2C links that are active"}, self.c2c_links_up);
    visit({"c2c_errors", "CRC errors and replays on its C2C links during the run"}, self.c2c_errors);
    visit({"c2c_bytes_per_second", "Rate of the active C2C links together"}, self.c2c_bytes_per_second);
  }

  /// Lists the columns that must come at the very end of the GPU's record. Part files store fields by
  /// position, so putting these in `columns` above would make older part files unreadable.
  template <class Self, class Visit>
  static void later_columns(Self& self, Visit&& visit) {
    visit({"recovery_action",
           "The driver asks for: 0 nothing, 1 GPU reset, 2 reboot, 3 drain, 4 drain and reset, "
           "5 IMEX recovery, 6 bus reset, 7 system reboot"},
          self.recovery_action);
    visit({"unrepairable_memory", "1 where the driver cannot repair a fault in its memory"},
          self.unrepairable_memory);
  }
};

}  // namespace linksurvey::inline model
