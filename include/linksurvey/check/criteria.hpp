#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "linksurvey/check/finding.hpp"
#include "linksurvey/results/result_set.hpp"

namespace linksurvey::check {

inline constexpr int max_criteria_gpus = 64;

/// The shares under an expected rate, or under the peers' level, from which a figure warns and fails.
struct Tolerance {
  double warn = 0.05;
  double fail = 0.10;
};

/// One value for every GPU, or one for each position. For host-memory the positions are NUMA nodes.
template <class Value>
struct ByPosition {
  std::vector<Value> values;

  std::optional<Value> at(int position) const {
    if (values.size() == 1) return values.front();
    return position >= 0 && position < std::ssize(values) ? std::optional(values[position]) : std::nullopt;
  }
};

/// What criteria can demand of a node beside rates, links and its number of GPUs.
enum class Property : std::uint8_t { driver, bios, vbios, gpu_model, numa_nodes, near_numa, shared };
constexpr auto enum_names(Property /*tag*/) {
  return std::to_array<std::string_view>(
      {"driver", "bios", "vbios", "gpu_model", "numa_nodes", "near_numa", "shared"});
}

struct Demand {
  Property property;
  std::vector<std::string> accepted;
};

/// What one hardware class has to meet.
struct ClassCriteria {
  results::HardwareClass match;    ///< An empty part matches anything
  results::HardwareClass written;  ///< The same, as the file spells it
  int line = 0;
  int gpus = 0;  ///< 0 where it is not given
  ByPosition<PcieLink> link;
  std::vector<TestKind> tests;     ///< That a node has to have run
  std::uint64_t buffer_bytes = 0;  ///< That the expected rates were measured with, or 0
  Tolerance tolerance;
  std::array<ByPosition<double>, metric_count> expected;  ///< Bytes a second
  std::array<ByPosition<double>, metric_count> floors;
  std::vector<Demand> demands;

  bool speaks_of(MetricId id) const { return !expected[id].values.empty() || !floors[id].values.empty(); }
  bool speaks_of(Property property) const {
    return std::ranges::count(demands, property, &Demand::property) > 0;
  }
};

/// Accepts one known state, and nothing worse.
struct Waiver {
  std::vector<std::string> nodes;  ///< In lower case and sorted
  FindingCode code = FindingCode::outlier;
  GpuList gpus;  ///< Empty for all
  std::string reason;
  int line = 0;

  /// Under the finding's reference. Half of a rate is another fault than a known slow part.
  double max_loss = 0.35;
  PcieLink least_link;  ///< Unknown for half of the link that is expected: one step of speed or width
  std::int64_t max_count = 1;
  std::string ended;  ///< Its last day, where that is past

  bool concerns(const std::string& node, const Finding& finding) const;
  /// Why it does not cover a finding that it concerns, or empty.
  std::string excess(const Finding& finding) const;
};

struct Criteria {
  std::string path;
  std::string text;
  std::string sha256;      ///< Of the file's bytes
  bool simulated = false;  ///< Made from simulated nodes, and so unfit for real ones
  std::vector<ClassCriteria> classes;
  std::vector<Waiver> waivers;

  /// The matching class that names the most parts, or null.
  const ClassCriteria* for_class(const results::HardwareClass& hardware) const;
  /// In words: how the most similar class differs.
  std::string nearest_class(const results::HardwareClass& hardware) const;
  /// Makes a finding `info` where a waiver covers it, and returns that waiver. Otherwise says in the finding
  /// why the waiver that concerns it does not.
  const Waiver* waive(const std::string& node, Finding& finding) const;
  /// Throws InputError where simulated criteria would judge real nodes.
  void require_fit(bool simulated_nodes) const;
};

/// `path` names the text in messages. Throws InputError with file, line and cause.
Criteria parse_criteria(std::string text, const std::string& path);

Criteria read_criteria(const std::filesystem::path& path);

}  // namespace linksurvey::check
