#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "linksurvey/compare/significance.hpp"
#include "linksurvey/compare/trend.hpp"
#include "linksurvey/model/column.hpp"
#include "linksurvey/model/metric.hpp"
#include "linksurvey/results/result_set.hpp"

namespace linksurvey::compare {

enum class CompareBy : std::uint8_t { partition, hardware_class, run };
constexpr auto enum_names(CompareBy /*tag*/) {
  return std::to_array<std::string_view>({"partition", "class", "run"});
}

/// A compared value is a rate in bytes a second, or the ratio of two rates of one GPU.
enum class ComparedQuantity : std::uint8_t { rate, far_over_near, together_over_alone };
constexpr auto enum_names(ComparedQuantity /*tag*/) {
  return std::to_array<std::string_view>({"rate", "far-over-near", "together-over-alone"});
}

/// Names one thing that is compared, such as "copy h2d alone far / near". A ratio has the key of its
/// numerator.
struct ComparedMetric {
  ComparedQuantity quantity = ComparedQuantity::rate;
  MetricKey key;  ///< Always with a direction, so a duplex test gives two metrics

  auto operator<=>(const ComparedMetric&) const = default;
};

/// The settings that must be equal for two runs to be comparable. The size of a copy is not among them,
/// because each run chooses it from the rate that it measures.
struct ComparedSettings {
  std::uint64_t buffer_bytes = 0;
  bool share_gpu = false;

  auto operator<=>(const ComparedSettings&) const = default;
};

/// The statistics of one metric over all GPUs of one group.
struct GroupMetric {
  ComparedMetric metric;
  int concurrent_gpus = 0;
  int nodes = 0;
  int values = 0;
  double median = 0;
  double spread = 0;                     ///< The robust standard deviation, divided by the median
  double link_share = unknown_quantity;  ///< The median share of its link's rate that a GPU achieves
  double worst = 0;
  std::string worst_node;
  GpuPosition worst_gpu = no_gpu;  ///< Host memory has a NUMA node instead
  NumaId worst_numa = no_numa;
  std::optional<LevelShift> shift;  ///< The difference from the reference group, if that has this metric too
  std::vector<std::string> unlike;  ///< The settings that differ from the reference's
};

/// Nodes of one partition, class or job. Each group has one class and one set of settings.
struct ComparedGroup {
  std::string name;
  std::string hardware_class;
  ComparedSettings settings;
  std::vector<std::string> labels;
  std::vector<std::string> nodes;
  int gpus = 0;
  std::optional<std::size_t> reference;  ///< The index of the group that this one is compared with
  std::vector<GroupMetric> metrics;      ///< Sorted by metric
};

/// How one rate of a node changed from one job to the next.
struct MetricMove {
  /// Duplex counts as the sum of both directions, and "together" as the sum of all GPUs.
  ComparedMetric metric;
  GpuPosition gpu = no_gpu;  ///< `no_gpu` for a rate of the whole node or of host memory
  NumaId numa = no_numa;     ///< The NUMA node of a host-memory rate
  double before = 0;
  double after = 0;
};

/// A node's status and finding codes after one job.
struct JobStanding {
  std::string job;
  std::string status;
  std::vector<std::string> codes;

  auto operator<=>(const JobStanding&) const = default;
};

/// A node's last two jobs.
struct BeforeAndAfter {
  std::string node;
  JobStanding before;
  JobStanding after;
  std::vector<std::string> unlike;  ///< The differences that kept some or all rates from being compared
  int metrics_compared = 0;
  std::vector<MetricMove> moves;  ///< The changes that are beyond noise, the largest first
  GpuList new_cards;              ///< Positions whose UUID changed

  /// Whether the node is known to have the same status, findings, rates and cards as before. That is not
  /// known if `unlike` kept some rates from being compared, or if no rate was compared at all.
  bool unchanged() const {
    return before.status == after.status && before.codes == after.codes && unlike.empty() &&
           metrics_compared > 0 && moves.empty() && new_cards.empty();
  }
};

/// What became of a fault in a later job. docs/compare.md explains each outcome under "Card or slot".
enum class FaultFate : std::uint8_t {
  followed_card,
  stayed_in_slot,
  card_and_slot,   ///< Both are faulty now, or the card went to a slot that was faulty already
  left_with_card,  ///< The slot is healthy, and the card has not been tested since
  went_away,
  persists,  ///< The card is still in the same slot, so either of them may be at fault
  not_retested,
};
constexpr auto enum_names(FaultFate /*tag*/) {
  return std::to_array<std::string_view>({"followed-card", "stayed-in-slot", "card-and-slot",
                                          "left-with-card", "went-away", "persists", "not-retested"});
}

struct GpuSlot {
  std::string node;
  GpuPosition gpu{};

  auto operator<=>(const GpuSlot&) const = default;
};

/// What became of one finding on one GPU.
struct FaultTrace {
  std::string code;
  GpuSlot slot;
  std::string uuid;
  std::optional<GpuSlot> card_now;  ///< Where a later job last saw that card
  FaultFate fate = FaultFate::persists;
};

struct Comparison {
  CompareBy by = CompareBy::partition;
  bool simulated = false;
  std::vector<GroupOverview> overview;
  std::vector<ComparedGroup> groups;
  std::vector<std::string> notes;
  std::vector<BeforeAndAfter> nodes;  ///< This and the members below are filled only when comparing by run
  std::vector<std::string> surveyed_once;
  std::vector<FaultTrace> faults;
  std::vector<Trend> trends;
};

/// Works out all that the `compare` command prints. It compares groups of nodes with each other. With
/// `CompareBy::run`, it also follows the nodes and their faults over time. Nodes are judged without criteria
/// here. Throws InputError if no node has reported.
Comparison compare_results(const results::ResultSet& results, CompareBy by);

}  // namespace linksurvey::compare
