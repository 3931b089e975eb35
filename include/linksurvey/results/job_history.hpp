#pragma once

#include <compare>
#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "linksurvey/model/result.hpp"

namespace linksurvey::results {

/// Nodes that should give the same figures. Partition, GPU count and link are no part of it: they differ on
/// the very nodes that must be compared with the rest.
struct HardwareClass {
  std::string system;
  std::string cpu_model;
  std::string gpu_model;  ///< The node's most common one; empty where no GPU answered

  std::string name() const;
  auto operator<=>(const HardwareClass&) const = default;
};

HardwareClass hardware_class_of(const NodeResult& node);

/// One node's runs, as indexes, by job. Jobs and their runs are in order of time, so the last job decides.
using JobHistory = std::vector<std::vector<std::size_t>>;

/// A history for each node, in host order. Of several copies of one run only the furthest is listed.
std::vector<JobHistory> job_histories(std::span<const NodeRecord* const> runs);

}  // namespace linksurvey::results
