#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "linksurvey/model/result.hpp"
#include "linksurvey/support/units.hpp"

namespace linksurvey::store {

/// The one test whose figures are times.
inline constexpr std::string_view latency_test = "host_device_latency_sm";

inline constexpr std::size_t max_log_bytes = 16 * mib;
inline constexpr std::size_t max_log_gpus = 64;
inline constexpr std::size_t max_logs_in_a_file = 2'000;

struct LoggedGpu {
  std::string model;
  std::string pci;
};

/// What one invocation of nvbandwidth printed. Whatever it did not print is empty.
struct NvbandwidthLog {
  std::string version;
  std::string host;
  std::string driver;
  std::string cuda;
  std::vector<LoggedGpu> gpus;  ///< By CUDA ordinal
  /// Bytes a second of each GPU, or NaN, by nvbandwidth's name of the test. Only tests that have a
  /// counterpart.
  std::map<std::string, std::vector<double>, std::less<>> rates;
  std::string failure;  ///< Why it stopped early
};

/// Reads nvbandwidth's text or JSON, of one invocation or of several in a row. Throws InputError, which
/// starts with `file`.
std::vector<NvbandwidthLog> parse_nvbandwidth(std::string_view text, const std::string& file);

/// Whether this test of nvbandwidth's measures what one of ours does.
bool has_counterpart(std::string_view test);

/// The log as a run, with the name, partition, job and run of `identity`.
NodeResult imported_run(const NvbandwidthLog& log, NodeRecord identity);

}  // namespace linksurvey::store
