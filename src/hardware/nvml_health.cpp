#include "nvml_health.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <vector>

#include "nvml_call.hpp"

namespace linksurvey::hardware {
namespace {

/// nvml.h's NVML_FI_DEV_ numbers, many of which older headers lack.
enum FieldId : unsigned {
  ecc_sbe_vol_total = 3,
  ecc_dbe_vol_total = 4,
  remapped_cor = 142,
  remapped_unc = 143,
  remapped_pending = 144,
  remapped_failure = 145,
  pcie_l0_to_recovery = 169,
  c2c_link_count = 170,
  c2c_link_status = 171,
  c2c_link_megabytes_per_second = 172,
  pcie_correctable = 173,
  pcie_naks_received = 174,
  pcie_naks_sent = 177,
  pcie_non_fatal = 179,
  pcie_fatal = 180,
  recovery_action = 230,
  c2c_crc_errors = 231,
  c2c_replays = 232,
  // Drivers before release 580 use these two numbers for fixed settings, which never look like a slowdown.
  thermal_slowdown_nanoseconds = 270,
  power_brake_nanoseconds = 271,
};

/// Grace Hopper has 10. This only bounds a nonsensical answer.
constexpr std::int64_t max_c2c_links = 64;
/// A GPU in trouble can repeat an Xid without end.
constexpr int max_xid_events = 1000;

/// The counters that are reported as their rise during the run.
constexpr std::array link_counters{&GpuHealth::recoveries, &GpuHealth::naks, &GpuHealth::pcie_corrected,
                                   &GpuHealth::pcie_uncorrected, &GpuHealth::c2c_errors};

/// The whole number in one of NVML's answers, which may have 32 or 64 bits. It is unknown_count if the query
/// failed, or if the value is a floating-point number or a negative 64-bit one.
std::int64_t count_of(const nvmlFieldValue_t& field) {
  if (field.nvmlReturn != NVML_SUCCESS || field.valueType == NVML_VALUE_TYPE_DOUBLE) return unknown_count;
  // This range of types is unsigned long, unsigned long long and signed long long.
  const bool has_64_bits =
      field.valueType >= NVML_VALUE_TYPE_UNSIGNED_LONG && field.valueType <= NVML_VALUE_TYPE_SIGNED_LONG_LONG;
  if (!has_64_bits) return field.value.uiVal;
  return field.value.sllVal < 0 ? unknown_count : field.value.sllVal;
}

/// How far a counter has risen. It is unknown_count if either value is unknown, or if the counter fell, which
/// means that it was reset in between.
std::int64_t rise_of(std::int64_t before, std::int64_t after) {
  if (before == unknown_count || after < before) return unknown_count;
  return after - before;
}

/// Reads these fields from NVML and returns their sum, so a single field gives just its value. For a field
/// that each C2C link has, pass the number of links as `links`, and the sum is over all of them. The sum is
/// unknown_count if the driver fails to answer for any field, or if `links` is 0 or unknown.
std::int64_t read_sum(nvmlDevice_t device, std::initializer_list<FieldId> ids, std::int64_t links = 1) {
  std::vector<nvmlFieldValue_t> fields;
  for (unsigned link = 0; link < std::min(links, max_c2c_links); ++link) {
    for (const FieldId id : ids) fields.push_back({.fieldId = id, .scopeId = link});
  }
  if (fields.empty()) return unknown_count;
  const auto count = static_cast<int>(fields.size());
  if (call_nvml("nvmlDeviceGetFieldValues", device, count, fields.data()) != NVML_SUCCESS)
    return unknown_count;
  std::int64_t sum = 0;
  for (const nvmlFieldValue_t& field : fields) {
    if (count_of(field) == unknown_count) return unknown_count;
    sum += count_of(field);
  }
  return sum;
}

/// Reads the present totals of the counters in `link_counters`, and the number of C2C links. The other
/// members stay unknown.
GpuHealth read_link_counters(nvmlDevice_t device) {
  GpuHealth now;
  now.recoveries = read_sum(device, {pcie_l0_to_recovery});
  now.naks = read_sum(device, {pcie_naks_received, pcie_naks_sent});
  now.pcie_corrected = read_sum(device, {pcie_correctable});
  now.pcie_uncorrected = read_sum(device, {pcie_non_fatal, pcie_fatal});
  now.c2c_links = read_sum(device, {c2c_link_count});
  now.c2c_errors = read_sum(device, {c2c_crc_errors, c2c_replays}, now.c2c_links);
  return now;
}

/// Returns 1 if the driver says that the GPU's memory cannot be repaired, 0 if not, or unknown_count.
std::int64_t read_unrepairable_memory(nvmlDevice_t device) {
  // nvmlUnrepairableMemoryStatus_v1_t, which older headers lack, is one unsigned.
  unsigned flag = 0;
  if (call_nvml("nvmlDeviceGetUnrepairableMemoryFlag_v1", device, &flag) != NVML_SUCCESS)
    return unknown_count;
  return flag != 0 ? 1 : 0;
}

}  // namespace

double read_c2c_rate(nvmlDevice_t device) {
  const std::int64_t links = read_sum(device, {c2c_link_count});
  const std::int64_t megabytes = read_sum(device, {c2c_link_megabytes_per_second}, links);
  return megabytes < 0 ? unknown_quantity : 1e6 * static_cast<double>(megabytes);
}

HealthWatch::HealthWatch(nvmlDevice_t device)
    : device_(device),
      counters_before_(read_link_counters(device)),
      thermal_nanoseconds_before_(read_sum(device, {thermal_slowdown_nanoseconds})),
      power_brake_nanoseconds_before_(read_sum(device, {power_brake_nanoseconds})) {
  // The count of Xid events stays unknown unless the driver agrees to report them.
  const unsigned long long xids = nvmlEventTypeXidCriticalError;
  const nvmlReturn_t created = call_nvml("nvmlEventSetCreate", &events_);
  if (created != NVML_SUCCESS) return;
  const nvmlReturn_t registered = call_nvml("nvmlDeviceRegisterEvents", device, xids, events_);
  if (registered == NVML_SUCCESS) xid_count_ = 0;
}

HealthWatch::~HealthWatch() {
  if (events_ != nullptr) call_nvml("nvmlEventSetFree", events_);
}

unsigned long long HealthWatch::slowdowns() const {
  const auto has_advanced = [&](FieldId timer, std::int64_t before) {
    return before != unknown_count && read_sum(device_, {timer}) > before;
  };
  unsigned long long reasons = 0;
  if (has_advanced(thermal_slowdown_nanoseconds, thermal_nanoseconds_before_))
    reasons |= nvmlClocksThrottleReasonHwThermalSlowdown;
  if (has_advanced(power_brake_nanoseconds, power_brake_nanoseconds_before_))
    reasons |= nvmlClocksThrottleReasonHwPowerBrakeSlowdown;
  return reasons;
}

/// Adds the Xid events that have come so far to `xid_count_` and `xids_`, without waiting for more. It stops
/// at `max_xid_events`.
void HealthWatch::collect_xid_events() {
  if (xid_count_ == unknown_count) return;  // The driver did not agree to report them.
  constexpr unsigned wait_milliseconds = 0;
  nvmlEventData_t event{};
  while (xid_count_ < max_xid_events &&
         call_nvml("nvmlEventSetWait_v2", events_, &event, wait_milliseconds) == NVML_SUCCESS) {
    ++xid_count_;
    xids_.insert(event.eventData);
  }
}

GpuHealth HealthWatch::report() {
  GpuHealth health = read_link_counters(device_);
  for (const auto counter : link_counters)
    health.*counter = rise_of(counters_before_.*counter, health.*counter);
  health.ecc_corrected = read_sum(device_, {ecc_sbe_vol_total});
  health.ecc_uncorrected = read_sum(device_, {ecc_dbe_vol_total});
  health.remapped_rows = read_sum(device_, {remapped_cor, remapped_unc});
  health.remap_pending = read_sum(device_, {remapped_pending});
  health.remap_failed = read_sum(device_, {remapped_failure});
  health.c2c_links_up = read_sum(device_, {c2c_link_status}, health.c2c_links);
  health.c2c_bytes_per_second = read_c2c_rate(device_);
  health.recovery_action = read_sum(device_, {recovery_action});
  health.unrepairable_memory = read_unrepairable_memory(device_);

  collect_xid_events();
  health.xid_count = xid_count_;
  health.xids = fmt::format("{}", fmt::join(xids_, ","));
  return health;
}

}  // namespace linksurvey::hardware
