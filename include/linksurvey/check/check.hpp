#pragma once

#include <span>
#include <string>
#include <vector>

#include "linksurvey/results/run_metrics.hpp"

// A check is one row of a node's table: a part, a quantity, its value, its limit, and where that limit came
// from. A node's status is the worst status of its checks, and nothing else decides it. docs/findings.md
// gives the whole rule.

namespace linksurvey::check {

/// In rising order of severity.
enum class Status : std::uint8_t { pass, warn, incomplete, fail };
constexpr auto enum_names(Status /*tag*/) {
  return std::to_array<std::string_view>({"pass", "warn", "incomplete", "fail"});
}

/// The piece of a node that a check is about.
struct Part {
  enum Kind : std::uint8_t { node, gpu, hop, neighbour, pair, uplink, socket, all_gpus, memory };

  Kind kind = node;
  /// In rising order. For a hop, those below it; for a NIC or drive, those beside it; for memory, none.
  GpuList gpus;
  /// Of the socket or the NUMA node. For a hop, its depth above the first of its GPUs. For a NIC or drive,
  /// its index among the run's neighbours.
  int number = 0;

  bool has(GpuPosition position) const { return std::ranges::binary_search(gpus, position); }
  auto operator<=>(const Part&) const = default;
};

/// What a check measures or reads. The names are what `--explain` prints, and what a waiver's `what` takes.
enum class Quantity : std::uint8_t {
  // Measured, and so open to noise
  rate,  ///< Of one metric
  overlap_gain,
  steadiness,
  near_over_far,
  // Whether the node could be judged
  reported,
  finished,
  machine,
  criteria_class,
  near_memory,
  counters,
  fastest_rate,
  // Whether its GPUs were there and worked. A GPU has one of the six from `state` on
  gpu_count,
  state,
  missing,
  hang,
  error,
  mig,
  hidden,
  wrong_data,
  // Health
  xid,
  ecc,
  remap_pending,
  remap_failed,
  unrepairable_memory,
  recovery_action,
  slowdown,
  c2c_links_down,
  // Links
  hop_link,
  link,
  slot,
  neighbour_link,
  hop_count,
  host_link,
  replays,
  pcie_errors,
  uncorrected,
  recoveries,
  // Settings
  driver,
  bios,
  vbios,
  gpu_model,
  numa_nodes,
  near_numa,
  shared,
  iommu,
  layout,
  memory,
};
constexpr auto enum_names(Quantity /*tag*/) {
  return std::to_array<std::string_view>({"rate",
                                          "overlap-gain",
                                          "steadiness",
                                          "near-over-far",
                                          "reported",
                                          "finished",
                                          "machine",
                                          "class",
                                          "near-memory",
                                          "counters",
                                          "fastest-rate",
                                          "gpus",
                                          "state",
                                          "missing",
                                          "hang",
                                          "error",
                                          "mig",
                                          "hidden",
                                          "wrong-data",
                                          "xid",
                                          "ecc",
                                          "remap-pending",
                                          "remap-failed",
                                          "unrepairable-memory",
                                          "recovery-action",
                                          "slowdown",
                                          "c2c-links-down",
                                          "hop",
                                          "link",
                                          "slot",
                                          "neighbour-link",
                                          "hop-count",
                                          "host-link",
                                          "replays",
                                          "pcie-errors",
                                          "uncorrected",
                                          "recoveries",
                                          "driver",
                                          "bios",
                                          "vbios",
                                          "gpu_model",
                                          "numa_nodes",
                                          "near_numa",
                                          "shared",
                                          "iommu",
                                          "layout",
                                          "memory"});
}

/// Whether `quantity` lies from `first` to `last` in the order of the enum. Related quantities stand together
/// there.
constexpr bool is_among(Quantity quantity, Quantity first, Quantity last) {
  return quantity >= first && quantity <= last;
}
/// Whether the quantity is a rate or a ratio of rates, and not a fact. Those come first in the enum.
constexpr bool is_measured(Quantity quantity) { return quantity <= Quantity::near_over_far; }
/// Whether the quantity says how a GPU ended its run: `state` (it worked), `missing`, `hang`, `error`, `mig`
/// or `hidden`.
constexpr bool is_gpu_state(Quantity quantity) {
  return is_among(quantity, Quantity::state, Quantity::hidden);
}
/// Whether a GPU cannot be used if this check does not pass: it is missing, hung, had an error, is in MIG
/// mode, is hidden, or delivered wrong data.
constexpr bool puts_gpu_out_of_use(Quantity quantity) {
  return is_among(quantity, Quantity::missing, Quantity::wrong_data);
}
/// Whether the quantity is a health event that the driver reports, such as an Xid or an ECC error.
constexpr bool is_health(Quantity quantity) {
  return is_among(quantity, Quantity::xid, Quantity::c2c_links_down);
}
/// Whether the quantity is the speed and width of a link: `hop_link`, `link`, `slot` or `neighbour_link`.
constexpr bool is_link_state(Quantity quantity) {
  return is_among(quantity, Quantity::hop_link, Quantity::neighbour_link);
}
/// Whether the quantity counts link errors: `replays`, `pcie_errors`, `uncorrected` or `recoveries`.
constexpr bool is_link_counter(Quantity quantity) {
  return is_among(quantity, Quantity::replays, Quantity::recoveries);
}
/// Whether the quantity is a version or a part of the configuration. Those come last in the enum.
constexpr bool is_setting(Quantity quantity) { return quantity >= Quantity::driver; }

/// The values of the check `reported`.
namespace reported {
inline constexpr std::string_view yes = "yes";
inline constexpr std::string_view never = "never";
inline constexpr std::string_view not_in_latest_job = "not in the latest job";
inline constexpr std::string_view only_imported = "only as an imported log";
inline constexpr std::string_view no_rate = "with no rate";
}

/// Where a limit came from. `floor` stands for every limit that is built in.
enum class Source : std::uint8_t { none, floor, criteria, peers, siblings, past, waiver };
constexpr auto enum_names(Source /*tag*/) {
  return std::to_array<std::string_view>({"", "floor", "criteria", "peers", "siblings", "past", "waiver"});
}

struct Limit {
  double value = unknown_quantity;
  double reference = unknown_quantity;  ///< What it was derived from, such as the class level
  Source source = Source::none;
  /// Whether `reference` is the hardware's theoretical peak, and not a rate that a healthy part reaches.
  bool is_share_of_peak = false;
};

/// Why a check could not be decided.
enum class Doubt : std::uint8_t {
  none,
  no_result,      ///< Nothing was measured or read. Also a low rate where the near memory was only a guess
  gpu_in_use,     ///< Another process used this GPU, or one that competes with it
  busy_host,      ///< Other work loaded the host, or stalled the survey
  unconfirmed,    ///< The value is low, but that could have been a dip
  unknown_model,  ///< The rate is under its peers, but they may have other GPU models
  confidential    ///< The copies were encrypted, which slows them
};

/// Why a low value counts as a fault and not as a dip.
enum class Proof : std::uint8_t {
  none,
  repeated,       ///< It was low again, later than a dip can last
  other_rates,    ///< Most of the part's other rates are low too
  lasting,        ///< It comes from a soak that is longer than any dip
  several_rounds  ///< It is a ratio that was computed from several rounds
};

/// The count behind `Proof::other_rates`. For example, 3 of the part's 4 related "h2d" rates are low.
struct Agreement {
  int low = 0;
  int all = 0;
  std::string_view kind;  ///< Such as "h2d", "copy" or "near". It is empty if all related rates were counted
  bool rests_on_deep_losses =
      false;  ///< One dip could have slowed them all, but they lost more than a dip takes
};

/// How hard a soak is: its length, and whether it ran with --heat. A length of 0 means no soak.
struct Soak {
  double seconds = 0;
  bool heat = false;

  /// Whether this soak is at least as long as `other`, and is heated if `other` is.
  bool is_as_hard_as(const Soak& other) const { return seconds >= other.seconds && (heat || !other.heat); }
};

inline Soak soak_of(const results::RunMetrics& run) {
  return {run.facts.node.soak_seconds, run.facts.node.heat};
}

struct Waiver;

struct Check {
  Part part;
  Quantity quantity = Quantity::rate;
  MetricId metric = 0;  ///< Of a rate. For a ratio, the metric that it rests on most

  /// Rates and links are bytes a second, and a latency is the rate of its reads, so that more is better for
  /// all of them. Counts of errors are the exception.
  double value = unknown_quantity;
  Limit fail;
  Limit warn;
  /// For what is no number, such as a link or a version.
  std::string value_text;
  std::string limit_text;
  PcieLink wanted_link;  ///< For a check on a link's state, the link that `limit_text` names

  Status status = Status::pass;
  Doubt doubt = Doubt::none;
  Proof proof = Proof::none;
  Agreement agreement;
  const results::RunMetrics* run = nullptr;  ///< That gave the value. Null where there is none
  /// Where a result is missing: a run, of any node, that was asked for it.
  const results::RunMetrics* asked_by = nullptr;
  Soak soak;  ///< A later run needs at least this soak in order to replace this result

  /// A waiver that names the check. `waived` is its limit, which has a source only if it accepts the value.
  const Waiver* waiver = nullptr;
  Limit waived;
  Status unwaived_status = Status::pass;

  // Only for what is measured
  std::vector<float> attempts;  ///< Of the deciding job, and of the low jobs just before it
  int low_measurements = 0;     ///< How many of them in a row were low. Those within one dip count as one
  double lowest_run = unknown_quantity;    ///< The value of the deciding job's worst run
  double floor = unknown_quantity;         ///< The built-in one, where it applies
  double normal = unknown_quantity;        ///< What a healthy part gives, as far as is known
  double class_median = unknown_quantity;  ///< Known from two nodes on. Links have it too

  bool is_waived() const { return waived.source == Source::waiver; }
  /// Whether the value is under the limit for a failure. It is false if either of them is NaN.
  bool is_low() const { return value < fail.value; }
  /// Whether the value may be judged. It may not if it is missing, or if other work, encryption or peers of
  /// unknown model cast doubt on it. A low value that is only unconfirmed is usable.
  bool has_usable_value() const { return doubt == Doubt::none || doubt == Doubt::unconfirmed; }
  /// Returns the limit that decides the check if no waiver applies. That is `warn` if the check has no `fail`
  /// limit, or if its value misses only `warn`. Otherwise it is `fail`, also for a check that passes.
  const Limit& ordinary_limit() const;
  const Limit& deciding_limit() const { return is_waived() ? waived : ordinary_limit(); }
};

Status worst_status(std::span<const Check> checks);

/// Counts the node's parts that have the same trouble as `check`: a check of the same quantity that does not
/// pass unless it is waived. For example, the count is 2 for a `hang` on a node where two GPUs hung.
std::int64_t count_of_like_troubles(const Check& check, std::span<const Check> table);

/// Whether the check is a rate or ratio without a result, and the loss of `gpu` would explain that. It would
/// for that GPU's own checks, and for those of every total and of host memory.
bool is_result_lost_with(const Check& check, GpuPosition gpu);

/// Whether a higher value is worse. That is so for counts of link errors and health events, and for
/// `fastest_rate`. It is not so for a latency, which is held as a rate.
bool is_ceiling(Quantity quantity);

/// Whether the check is the latency of a read, which people know as a time.
bool is_latency(const Check& check);

/// Returns how far the value lies on the good side of the deciding limit, as a share of that limit. For
/// example, 45 GB/s against a limit of 50 gives -0.1. It is NaN for text, and for a limit of 0 or none.
double margin_of(const Check& check);

/// Returns the GPUs of the check's part. Host memory has none of its own, so it gives the GPUs of its socket,
/// or none if the check has no run.
GpuList gpus_of(const Check& check);

/// The bytes that the part's GPUs moved over their host links in that run.
double bytes_moved(const results::RunMetrics& run, const Part& part);

GpuList gpus_of_socket(const NodeResult& node, int socket);

/// Returns the socket of a NUMA node, or -1 if the run does not list that NUMA node.
int socket_of(const NodeResult& node, NumaId numa);

/// Returns the hop that a check is about. It is null if the check's part is not a hop, or if its run does not
/// list that hop.
const Hop* hop_of(const Check& check);

/// The NIC or drive that a check is about. The check's part must be a `neighbour`.
const Neighbour& neighbour_of(const Check& check);

/// Whether the GPU is in a virtual machine: the driver says so, or the GPU has no real port above it.
bool is_in_guest(const NodeResult& node, const GpuRecord& gpu);

/// Returns text such as "GPU 2" or "GPUs 0-3,6". The positions must be in rising order.
std::string gpu_list_text(const GpuList& gpus);

/// Names the check's part, such as "gpu 2", "socket 0", "numa 1" or "hop 0000:21:00.0".
std::string part_name(const Check& check);

/// Names what the check measures or reads, such as "copy h2d alone near", "soak of 600 s" or "replays".
std::string quantity_name(const Check& check);

}  // namespace linksurvey::check
