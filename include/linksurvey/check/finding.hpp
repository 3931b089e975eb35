#pragma once

#include <optional>
#include <string>
#include <vector>

#include "linksurvey/model/metric.hpp"

namespace linksurvey::check {

/// Rules run in this order, and see what those above them left unexplained.
enum class FindingCode : std::uint8_t {
  gpu_missing,
  timeout,
  gpu_error,
  data_corrupt,
  gpu_health,
  disturbed,
  not_tested,
  link_degraded,
  link_limited,
  locality_wrong,
  host_slow,
  unstable,
  uplink_slow,
  slow_link,
  duplex_collapse,
  no_overlap,
  device_copy_slow,
  socket_slow,
  far_slow,
  below_criteria,
  outlier,
  link_errors,
  config_differs,
  shared_uplink,
  class_slow,
  unconfirmed,
  dip,
};
constexpr auto enum_names(FindingCode /*tag*/) {
  return std::to_array<std::string_view>({"gpu-missing",    "timeout",          "gpu-error",
                                          "data-corrupt",   "gpu-health",       "disturbed",
                                          "not-tested",     "link-degraded",    "link-limited",
                                          "locality-wrong", "host-slow",        "unstable",
                                          "uplink-slow",    "slow-link",        "duplex-collapse",
                                          "no-overlap",     "device-copy-slow", "socket-slow",
                                          "far-slow",       "below-criteria",   "outlier",
                                          "link-errors",    "config-differs",   "shared-uplink",
                                          "class-slow",     "unconfirmed",      "dip"});
}

/// In rising order.
enum class Severity : std::uint8_t { info, warn, incomplete, fail };
constexpr auto enum_names(Severity /*tag*/) {
  return std::to_array<std::string_view>({"info", "warn", "incomplete", "fail"});
}

/// A node's status is the severity of its worst finding, under these names.
inline constexpr auto status_names = std::to_array<std::string_view>({"pass", "warn", "incomplete", "fail"});
constexpr std::string_view status_name(Severity worst) {
  return status_names.at(static_cast<std::size_t>(worst));
}

/// What a figure or a link was held against.
enum class Reference : std::uint8_t { none, physics, peers, criteria };
constexpr auto enum_names(Reference /*tag*/) {
  return std::to_array<std::string_view>({"", "physics", "peers", "criteria"});
}

/// What shows a finding to someone who has only NVIDIA's and Linux's own tools.
enum class Evidence : std::uint8_t {
  none,
  inventory,
  breakdown,
  rate,
  link_rate,
  link_state,
  link_counters,
  locality,
  duplex,
  overlap,
  samples
};
constexpr auto enum_names(Evidence /*tag*/) {
  return std::to_array<std::string_view>({"none", "inventory", "breakdown", "rate", "link-rate", "link-state",
                                          "link-counters", "locality", "duplex", "overlap", "samples"});
}

/// Where experiments place the limit of a slow copy.
enum class Limit : std::uint8_t { none, undecided, copy_engine, link, uplink, socket_link, memory };
constexpr auto enum_names(Limit /*tag*/) {
  return std::to_array<std::string_view>(
      {"", "undecided", "copy-engine", "link", "uplink", "socket-link", "memory"});
}

std::string_view title_of(FindingCode code);
Evidence evidence_of(FindingCode code);

struct HopAtFault {
  std::string lower_pci;
  std::string upper_pci;  ///< Empty where it is hidden
  PcieLink trained;
  PcieLink expected;
};

/// A rate held against what it should be. `info` means that it is not short, or cannot be judged.
struct Shortfall {
  Severity severity = Severity::info;
  MetricId metric = 0;
  double measured = unknown_quantity;
  double expected = unknown_quantity;
  Reference reference = Reference::none;
  std::string_view source;  ///< Follows the expected rate in a sentence: "on its peers"
  double clears_at = 0;     ///< What another run must reach to show that it is gone
  GpuList gpus;             ///< Whose rates were added up
  NumaId numa = no_numa;    ///< Instead, for host memory
  double margin = 0;        ///< From `clears_at` down to where another run would have it too

  bool is_short() const { return severity != Severity::info; }
  bool fails() const { return severity == Severity::fail; }
  double ratio() const { return measured / expected; }
  void keep_worse(const Shortfall& other);
  /// "copy h2d solo near is 44.0 GB/s, 20% under the 55.0 GB/s on its peers".
  std::string words() const;
};

/// `seen`, `suspected` and `next_step` are sentences with no full stop, and may hold any text of the survey.
struct Finding {
  FindingCode code = FindingCode::not_tested;
  Severity severity = Severity::fail;
  GpuList gpus;
  std::string seen;
  std::string suspected;
  std::string next_step;

  std::optional<HopAtFault> hop;
  std::optional<MetricKey> figure;
  double measured = unknown_quantity;  ///< Bytes a second
  double expected = unknown_quantity;
  Reference reference = Reference::none;
  Limit limit = Limit::none;

  NumaId numa = no_numa;  ///< Where it is about one NUMA node's memory
  std::vector<std::string> pci;
  std::string good_peer;
  std::string waiver;  ///< Its reason. A waived finding is `info`
  Severity waived_severity = Severity::info;
  int waiver_line = 0;

  std::vector<Shortfall> shortfalls;  ///< Every low rate that it accounts for, the one in `seen` first
  std::int64_t count = 0;             ///< Of errors, or of the node's GPUs that have it
  bool confirmed = false;             ///< More than one moment's figure speaks for it
  bool class_wide = false;            ///< Most of its class is the same
  std::string retest;                 ///< Options of the run that would close all of its node's
};

/// "25.5 GB/s".
std::string rate_words(double bytes_per_second);

/// "GPU 2", "GPUs 0-3,6". Positions are in rising order.
std::string gpu_list_text(const GpuList& gpus);

/// "GPU 2 (0000:3b:00.0)", or empty for a finding about the whole node.
std::string finding_subject(const Finding& finding);

/// Subject, what was seen, what is suspected and the next step, as one paragraph.
std::string finding_message(const Finding& finding);

}  // namespace linksurvey::check
