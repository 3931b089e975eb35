#pragma once

#include <nvml.h>

#include <set>

#include "linksurvey/model/health.hpp"

namespace linksurvey::hardware {

/// Returns the rate of all the GPU's active C2C links together, in bytes a second. It is unknown if the GPU
/// has no C2C link, or if the driver does not answer for one of them.
double read_c2c_rate(nvmlDevice_t device);

/// Collects one GPU's Xid events and counters from the moment that it is constructed.
class HealthWatch {
 public:
  explicit HealthWatch(nvmlDevice_t device);
  HealthWatch(const HealthWatch&) = delete;
  HealthWatch& operator=(const HealthWatch&) = delete;
  ~HealthWatch();

  /// Returns the GPU's health, without temperature and power. The link errors and Xid events are those since
  /// the watch began. The rest, such as the ECC counts, are the driver's present values.
  GpuHealth report();

  /// Returns the thermal and power-brake slowdowns that have happened since the watch began, as NVML's bits
  /// of throttle reasons. They are read from the driver's timers, which also show a slowdown that has passed.
  unsigned long long slowdowns() const;

 private:
  void collect_xid_events();

  nvmlDevice_t device_;
  GpuHealth counters_before_;
  std::int64_t thermal_nanoseconds_before_;
  std::int64_t power_brake_nanoseconds_before_;
  nvmlEventSet_t events_ = nullptr;
  int xid_count_ = unknown_count;
  std::set<unsigned long long> xids_;
};

}  // namespace linksurvey::hardware
