#pragma once

#include <string>
#include <vector>

#include "linksurvey/check/criteria.hpp"
#include "linksurvey/check/finding.hpp"
#include "linksurvey/results/result_set.hpp"

namespace linksurvey::check {

/// NaN where the host link is not PCIe, or is not known.
struct GpuLimits {
  GpuPosition gpu{};
  double link_bytes_per_second = unknown_quantity;
  double floor_bytes_per_second = unknown_quantity;  ///< Of a solo near copy
};

/// How a node stood after one job.
struct JobVerdict {
  std::string job;
  Severity status = Severity::info;
  std::vector<FindingCode> codes;
  std::vector<Finding> own_findings;  ///< Those above info that this job itself showed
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
  std::vector<JobVerdict> jobs;  ///< Oldest first, up to the one that decides

  std::span<const JobVerdict> earlier() const {
    return std::span(jobs).first(jobs.empty() ? 0 : jobs.size() - 1);
  }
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
