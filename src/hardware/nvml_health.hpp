#pragma once

#include <nvml.h>

#include <set>

#include "linksurvey/model/health.hpp"

namespace linksurvey::hardware {

/// One GPU's Xid events and counters, from its making on.
class HealthWatch {
 public:
  explicit HealthWatch(nvmlDevice_t device);
  HealthWatch(const HealthWatch&) = delete;
  HealthWatch& operator=(const HealthWatch&) = delete;
  ~HealthWatch();

  /// All but temperature and power.
  GpuHealth report();

 private:
  nvmlDevice_t device_;
  GpuHealth counters_before_;
  nvmlEventSet_t events_ = nullptr;
  int xid_count_ = unknown_count;
  std::set<unsigned long long> xids_;
};

}  // namespace linksurvey::hardware
