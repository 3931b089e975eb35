#pragma once

#include <optional>
#include <string>
#include <vector>

#include "linksurvey/check/check.hpp"

// A finding names the cause behind some checks that do not pass. It is made from the finished table, and
// cannot change a status.

namespace linksurvey::diagnose {

using check::Status;

/// Findings of one severity are listed in this order.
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
  neighbour_link,
  config_differs,
  shared_uplink,
  class_slow,
  unconfirmed,
  dip,
};
constexpr auto enum_names(FindingCode /*tag*/) {
  return std::to_array<std::string_view>(
      {"gpu-missing",      "timeout",        "gpu-error",       "data-corrupt",
       "gpu-health",       "disturbed",      "not-tested",      "link-degraded",
       "link-limited",     "locality-wrong", "host-slow",       "unstable",
       "uplink-slow",      "slow-link",      "duplex-collapse", "no-overlap",
       "device-copy-slow", "socket-slow",    "far-slow",        "below-criteria",
       "outlier",          "link-errors",    "neighbour-link",  "config-differs",
       "shared-uplink",    "class-slow",     "unconfirmed",     "dip"});
}

/// Returns the word that is printed for a severity. A finding with the severity `pass` does not count against
/// its node, and is called "info".
constexpr std::string_view severity_name(Status severity) {
  return severity == Status::pass ? "info" : name_of(severity);
}

/// The kind of evidence with which someone can confirm a finding, using only NVIDIA's and Linux's own tools.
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

/// The part that holds a copy back.
enum class Bottleneck : std::uint8_t { none, undecided, copy_engine, link, uplink, socket_link, memory };
constexpr auto enum_names(Bottleneck /*tag*/) {
  return std::to_array<std::string_view>(
      {"", "undecided", "copy-engine", "link", "uplink", "socket-link", "memory"});
}

std::string_view title_of(FindingCode code);
Evidence evidence_of(FindingCode code);

struct HopAtFault {
  std::string lower_pci;
  std::string upper_pci;  ///< Empty where it is hidden
  PcieLink trained;
  PcieLink expected;  ///< Unknown where the hop runs as it should, and is suspected for another reason
};

/// `seen`, `suspected` and `next_step` have no full stop at their end, and may hold any text of the survey.
struct Finding {
  FindingCode code = FindingCode::not_tested;
  Status severity = Status::fail;
  GpuList gpus;
  std::string seen;
  std::string suspected;
  std::string next_step;

  std::optional<HopAtFault> hop;
  std::optional<MetricKey> metric;     ///< The rate that it is about. In JSON this is `figure`
  double measured = unknown_quantity;  ///< Bytes a second
  double expected = unknown_quantity;
  check::Source reference = check::Source::none;  ///< Where the limit that was missed came from
  Bottleneck limited_by = Bottleneck::none;

  /// The part of `seen` about the check that decides the severity. A one-line verdict quotes its start.
  std::string deciding_evidence;
  std::vector<std::string> pci;
  std::string good_peer;
  std::string waiver;  ///< Its reason. A waived finding has the severity `pass`
  Status waived_severity = Status::pass;

  bool class_wide = false;        ///< Most of its class is the same
  bool from_earlier_job = false;  ///< The node's latest job has not measured it
  std::string retest;             ///< Its node's `check::rerun_options`
};

/// Returns text such as "25.5 GB/s". A rate under 10 GB/s gets two decimals.
std::string rate_words(double bytes_per_second);

/// "uploads" or "downloads".
std::string_view direction_word(Direction direction);

/// Names the finding's GPUs, as in "GPU 2 (0000:3b:00.0)". Of three or more GPUs it gives only the first and
/// the last address. It is empty for a finding about the whole node.
std::string finding_subject(const Finding& finding);

/// Returns the finding as one paragraph: its subject, what was seen, what is suspected, the waiver's reason
/// and the next step. Empty parts are left out.
std::string finding_message(const Finding& finding);

}  // namespace linksurvey::diagnose
