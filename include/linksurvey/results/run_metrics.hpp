#pragma once

#include <array>
#include <string>
#include <vector>

#include "linksurvey/model/metric.hpp"
#include "linksurvey/model/result.hpp"
#include "linksurvey/model/sharing.hpp"
#include "linksurvey/store/completeness.hpp"

namespace linksurvey::results {

/// A soak is judged by the median of its slowest period of this length. The period is more than twice
/// `longest_dip_seconds`, so one dip cannot lower that median.
inline constexpr double soak_window_seconds = 30;

enum class Availability : std::uint8_t {
  not_asked,
  cannot_apply,  ///< Such as far memory on a machine with one NUMA node
  not_measured,  ///< It was asked for, but has no result
  disturbed,     ///< It was measured, but another process or a setting disturbed the GPU
  measured,
};

/// One metric of one GPU or NUMA node in one run.
struct Reading {
  Availability availability = Availability::not_asked;
  std::int16_t concurrent_gpus = 0;
  float at_seconds = 0;       ///< From the start of the run
  float foreign_cores = NAN;  ///< CPUs that other processes kept busy on the socket of its memory
  /// The value that is judged. For a test that runs in both directions at once, it is their sum. For a soak,
  /// it is the rate of the slowest period.
  float value = NAN;
  /// The rates that are displayed: index 1 holds the download, and index 0 any other direction. For pairs it
  /// is the GPU's rate beside its worst partner, and for a soak it is the median.
  std::array<double, 2> own{unknown_quantity, unknown_quantity};

  /// Returns the displayed rate in that direction, or NaN if there is none.
  double own_rate(Direction direction) const { return own[direction == Direction::d2h ? 1 : 0]; }
};
static_assert(sizeof(Reading) <= 32, "Readings are most of the memory that judging a fleet takes");
using Readings = std::array<Reading, metric_count>;

/// The total rate of two GPUs that copied at the same time. See `adjacent_pairs` for which pairs these are.
struct PairReading {
  std::array<GpuPosition, 2> gpus{};
  MetricId metric = 0;
  Reading reading;
};

/// The total rate of the NICs or drives on a GPU's uplink in one `beside` test: while the GPU copied
/// (`beside`), and while it was idle (`alone`).
struct NeighbourReading {
  MetricId metric = 0;
  GpuPosition gpu{};
  double beside = unknown_quantity;
  double alone = unknown_quantity;
};

/// Holds the second and third best attempts of a row that a run measured several times. The row itself holds
/// the best.
struct OtherAttempts {
  MetricId metric = 0;
  GpuPosition gpu{};
  GpuPosition partner = no_gpu;
  NumaId numa = no_numa;
  int retests = 0;  ///< Attempts that were made after a pause
  std::array<double, 2> rates{unknown_quantity, unknown_quantity};
};

/// How much the samples of a GPU's one-way copies alone vary, as a share of their median. Each value is the
/// median over several tests (of two middle values, the lower), so a dip in one test does not affect it.
struct Spreads {
  double over_link = unknown_quantity;
  double inside_gpu = unknown_quantity;
};

struct GpuMetrics {
  Readings readings;
  Spreads spreads;
  GpuPosition group{};  ///< The first GPU on its uplink, according to the topology or the measurements
  PcieLink bottleneck;
  /// How many times faster than the serial pipeline a perfectly overlapped one would be (alone, near memory).
  double possible_overlap_gain = unknown_quantity;
  /// The rate that the serial pipeline should have, from the sum of the times of its three stages.
  double expected_serial_rate = unknown_quantity;
  /// The GPU's highest one-way rate over the host link.
  double fastest = 0;
  /// The highest such rate while the GPU's own link was in the lowest state that the run saw. It is 0 if no
  /// row recorded that state.
  double fastest_on_lowest_link = 0;
  double bytes_moved = 0;
};

/// Nodes of one class should have the same rates. The partition, the GPU count and the link are left out on
/// purpose. A faulty node may differ in just these, and it must still be compared with the healthy nodes.
struct HardwareClass {
  std::string system;
  std::string cpu_model;
  std::string gpu_model;  ///< The node's most common one

  /// Joins the names that are known with " / ". If none is known, it returns "unknown hardware".
  std::string name() const;
  auto operator<=>(const HardwareClass&) const = default;
};

/// One run, with its rows reduced to one Reading for each metric. Rates are in bytes per second.
struct RunMetrics {
  NodeResult facts;  ///< Without measurements
  HardwareClass hardware;
  std::vector<GpuMetrics> gpus;
  std::vector<Readings> memories;     ///< In the order of facts.numa_nodes
  std::vector<SharingGroup> sharing;  ///< The groups within which GPUs slowed each other in the pair test
  std::vector<PairReading> pairs;
  std::vector<NeighbourReading> neighbour_rates;
  std::vector<OtherAttempts> other_attempts;
  MetricSet asked;  ///< The metrics that its settings or rows ask for, even if they cannot apply
  /// Examples of the rows that have no rate: one for each GPU and cause, and one for each reason to skip a
  /// test.
  std::vector<Measurement> missing;
  std::vector<Measurement> pipelines;           ///< The first row of each pipeline metric, for its times
  std::vector<std::pair<double, double>> soak;  ///< Pairs of a time and the node's total rate
  PcieLink lowest_soak_link;
  store::Completeness completeness;
  std::size_t job = 0;      ///< Index in `ResultSet::jobs`
  std::size_t ordinal = 0;  ///< Index among all the runs that were read
};

/// Reduces the rows of one run to one Reading for each metric. The rows and the hwloc XML are then dropped.
RunMetrics run_metrics(NodeResult result);

/// Returns the key under which a node with this many GPUs stores the rate `key`. With several GPUs, that is
/// `key` itself. A node with one GPU runs no tests together, so the scope becomes `solo`. The exception is
/// `beside command`, which is always stored as together.
MetricKey stored_key(MetricKey key, std::size_t gpus);

/// Returns the rates of the NICs or drives in this GPU's `beside` test `id`, or null if none ran in it.
const NeighbourReading* neighbour_reading(const RunMetrics& run, GpuPosition gpu, MetricId id);

/// The NICs or the drives that share the uplink over which this GPU copies. `kind` is `nic` or `drive`. There
/// are none if the root port is unknown, or if the GPU does not copy over PCIe.
std::vector<const Neighbour*> neighbours_of(const NodeResult& node, GpuPosition gpu, Variant kind);

/// Groups the GPUs by uplink, according to the topology or the measurements. The groups are sorted by their
/// first GPU.
std::vector<GpuList> uplink_groups(const RunMetrics& run);

/// Returns the PCI address of each card, in PCI order. With --share-gpu, several of the run's GPUs can be the
/// same card, which is then listed once.
std::vector<std::string> card_addresses(const RunMetrics& run);

}  // namespace linksurvey::results
