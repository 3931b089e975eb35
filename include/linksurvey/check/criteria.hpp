#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "linksurvey/check/check.hpp"
#include "linksurvey/check/thresholds.hpp"

namespace linksurvey::check {

inline constexpr int max_criteria_gpus = 64;
/// Stands in `hops` for a hop of which nothing is demanded.
inline constexpr std::string_view any_link = "any";

/// Returns text such as "gen6x16, any, gen5x16". An unknown link is "any".
std::string hops_text(const std::vector<PcieLink>& hops);

/// Returns the hops as a criteria file lists them, such as `["gen6x16", "any", "gen5x16"]`.
std::string hops_toml(const std::vector<PcieLink>& hops);

/// Returns the value of a key that takes one for each position. That is the single value if all are equal,
/// and otherwise a list such as "[55.2, 27.6]". `values` must not be empty.
std::string one_or_list(const std::vector<std::string>& values);

/// How far a rate may be under an expected rate, or under the class level, before it warns or is low.
struct Tolerance {
  double warn = thresholds.least_warning_gap;
  double fail = thresholds.least_gap;
};

/// One value for every GPU, or one for each position. For host-memory the positions are NUMA nodes.
template <class Value>
struct ByPosition {
  std::vector<Value> values;

  /// Returns the value for that position. A single value applies to every position. It returns nothing if
  /// there are no values, or if a list has no such entry.
  std::optional<Value> at(int position) const {
    if (values.size() == 1) return values.front();
    return position >= 0 && position < std::ssize(values) ? std::optional(values[position]) : std::nullopt;
  }
};

/// One key of [class.floors], [class.expected] or [class.ceilings].
struct RateLine {
  enum Kind : std::uint8_t { expected, floor, ceiling };

  MetricId metric = 0;
  bool is_total = false;  ///< It is about the sum over all of a node's GPUs
  Kind kind = floor;
  ByPosition<double> rates;  ///< Bytes a second. A ceiling on latency is held as a floor on the rate of reads
  int line = 0;

  /// Returns the rate that the line asks of a part, or NaN if the line does not apply to it. For a pair or an
  /// uplink it is the sum over the GPUs, so a line of 25 GB/s asks 50 of a pair. A node total is returned as
  /// it is. The caller must check that the part has this metric.
  double rate_for(const Part& part, const NodeResult& node) const;
};

/// A version or a wiring that the criteria demand.
struct Demand {
  Quantity setting;
  std::vector<std::string> accepted;
};

/// Returns the class with its names in the form in which they are matched: trimmed and in lower case.
results::HardwareClass comparable_class(results::HardwareClass hardware);

/// What one hardware class has to meet.
struct ClassCriteria {
  results::HardwareClass match;    ///< An empty part matches anything
  results::HardwareClass written;  ///< The same, as the file spells it
  int line = 0;
  int gpus = 0;  ///< 0 where it is not given
  ByPosition<PcieLink> link;
  /// The link of each hop, from the GPU's own up to the root port. An unknown link demands nothing.
  ByPosition<std::vector<PcieLink>> hops;
  bool needs_c2c = false;
  std::vector<TestKind> tests;     ///< That a node has to have run
  Soak soak;                       ///< The least that it has to have run
  std::uint64_t buffer_bytes = 0;  ///< That the expected rates were measured with, or 0
  Tolerance tolerance;
  bool peers_only_warn = false;
  std::vector<RateLine> rates;
  std::vector<Demand> demands;

  bool demands_setting(Quantity setting) const {
    return std::ranges::count(demands, setting, &Demand::setting) > 0;
  }
  /// Whether a line on this metric applies to this part of the node.
  bool names_rate(MetricId id, const Part& part, const NodeResult& node) const;
};

/// The checks that a waiver names. Its `code` and `what` are turned into this as the file is read.
struct WaiverScope {
  std::vector<Quantity> quantities;
  MetricSet rates;
  std::vector<Doubt> doubts;      ///< It also names every check that is undecided for one of these reasons
  std::vector<std::string> xids;  ///< Empty for all
  /// If this is set, a GPU's rates are named only if its check of this ratio shows the fault too.
  std::optional<Quantity> symptom;
};

inline constexpr std::int64_t no_max_count = std::numeric_limits<std::int64_t>::max();

/// Accepts one known fault, by loosening the limits of the checks behind it.
struct Waiver {
  std::vector<std::string> nodes;  ///< In lower case and sorted
  GpuList gpus;                    ///< Sorted; empty for all
  WaiverScope scope;
  std::string reason;
  int line = 0;

  double max_loss = 0;              ///< Under the reference of a limit, such as the class level
  double max_loss_under_floor = 0;  ///< Under a limit that is a floor
  bool stops_at_floor = false;      ///< It accepts no rate under the built-in floor
  PcieLink least_link;              ///< Where it is known, it takes the place of `max_loss` for links
  std::int64_t max_count = 0;
  std::string ended;                     ///< Its last day, where that is past
  std::vector<std::string> unused_keys;  ///< Bounds that it gives, and that none of its checks has
};

struct Criteria {
  std::string path;
  std::string text;
  std::string sha256;      ///< Of the file's bytes
  bool simulated = false;  ///< Made from simulated nodes, and so unfit for real ones
  std::vector<ClassCriteria> classes;
  std::vector<Waiver> waivers;

  /// Returns the class that applies to this hardware, or null if none matches. If several match, the one that
  /// gives the most of `system`, `cpu` and `model` wins, and then the one with the longest `model`.
  const ClassCriteria* for_class(const results::HardwareClass& hardware) const;
  /// Says in words how the most similar class differs from hardware that no class matches. There must be at
  /// least one class.
  std::string nearest_class(const results::HardwareClass& hardware) const;
  /// Throws InputError where simulated criteria would judge real nodes.
  void require_fit(bool simulated_nodes) const;
  /// Drops every rate, test and demand that the quick profile does not measure, and the soak. A health check
  /// runs only that profile, so those lines would leave every node incomplete.
  void keep_lines_of_quick_profile();
};

/// Parses the text of a criteria file. `path` only names it in messages. For a mistake, it throws an
/// InputError with the file, the line and the cause.
Criteria parse_criteria(std::string text, const std::string& path);

Criteria read_criteria(const std::filesystem::path& path);

}  // namespace linksurvey::check
