#pragma once

#include <string>
#include <vector>

#include "linksurvey/check/criteria.hpp"
#include "linksurvey/check/finding.hpp"
#include "linksurvey/results/run_metrics.hpp"

namespace linksurvey::check {

/// NaN where the host link is not PCIe, or is not known.
struct GpuLimits {
  GpuPosition gpu{};
  double link_bytes_per_second = unknown_quantity;
  double floor_bytes_per_second = unknown_quantity;  ///< Of a solo near copy
};

/// What a job gave that a later one has superseded.
struct EarlierJob {
  std::string job;
  Severity status = Severity::info;
  std::vector<FindingCode> codes;
};

struct NodeVerdict {
  std::string name;
  std::string partition;
  std::string hardware_class;  ///< Empty, as are the job and runs, for a node that never reported
  std::string job;
  std::vector<std::string> runs;
  Severity status = Severity::info;
  std::vector<Finding> findings;  ///< Worst first
  std::vector<GpuLimits> gpus;
  std::vector<EarlierJob> earlier;
};

struct Verdict {
  bool simulated = false;
  std::vector<NodeVerdict> nodes;        ///< Every node that reported or was expected, in host order
  std::vector<std::string> not_covered;  ///< Sentences on what was not tested, or could not be judged

  std::vector<std::string> names_with(Severity status) const;
};

/// `criteria` may be null. Throws InputError where they do not fit the runs.
Verdict judge_fleet(const results::ResultSet& fleet, const Criteria* criteria);

}  // namespace linksurvey::check
