#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "linksurvey/check/finding.hpp"
#include "linksurvey/results/result_set.hpp"

namespace linksurvey::check {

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

/// What one hardware class has to meet.
struct ClassCriteria {
  results::HardwareClass match;  ///< An empty part matches anything
  int gpus = 0;                  ///< 0 where it is not given
  ByPosition<PcieLink> link;
  std::vector<TestKind> tests;     ///< That a node has to have run
  std::uint64_t buffer_bytes = 0;  ///< That the expected rates were measured with, or 0
  Tolerance tolerance;
  std::array<ByPosition<double>, metric_count> expected;  ///< Bytes a second
  std::array<ByPosition<double>, metric_count> floors;
};

struct Waiver {
  std::vector<std::string> nodes;  ///< In lower case and sorted
  FindingCode code = FindingCode::outlier;
  GpuList gpus;  ///< Empty for all
  std::string reason;
  int line = 0;

  bool covers(const std::string& node, const Finding& finding) const;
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
  /// Throws InputError where simulated criteria would judge real nodes.
  void require_fit(bool simulated_nodes) const;
};

/// `path` names the text in messages. Throws InputError with file, line and cause.
Criteria parse_criteria(std::string text, const std::string& path);

Criteria read_criteria(const std::filesystem::path& path);

}  // namespace linksurvey::check
