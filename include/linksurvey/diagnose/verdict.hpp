#pragma once

#include <string>
#include <vector>

#include "linksurvey/check/contract.hpp"
#include "linksurvey/check/retest_criteria.hpp"
#include "linksurvey/diagnose/deciding_results.hpp"
#include "linksurvey/diagnose/finding.hpp"

namespace linksurvey::diagnose {

/// What a GPU's link can carry, and the floor of its upload. Both are NaN where the host link is not PCIe or
/// is not known, unless the criteria give a floor.
struct GpuLimits {
  GpuPosition gpu{};
  double link_bytes_per_second = unknown_quantity;
  double floor_bytes_per_second =
      unknown_quantity;  ///< Of copy h2d alone near, by the criteria if they have one
};

/// What the follow-up experiments say of one GPU.
struct SlowCopy {
  GpuPosition gpu{};
  Bottleneck bottleneck = Bottleneck::none;
  std::string conclusion;       ///< A sentence without its full stop
  bool is_under_limit = false;  ///< A run also follows up on copies that turn out to be normal for the class
};

/// How a node stood after one job.
struct JobVerdict {
  std::string job;
  Status status = Status::pass;
  std::vector<FindingCode> codes;  ///< Those of `findings`, once each and in the order of `FindingCode`
  std::vector<Finding> findings;   ///< Without those that are waived or only for information
};

struct NodeVerdict {
  std::string name;
  std::string partition;
  std::string hardware_class;  ///< Empty, as are the job and runs, for a node that never reported
  std::string job;
  std::vector<std::string> runs;
  Status status = Status::pass;   ///< That of its worst check
  std::vector<Finding> findings;  ///< Worst first
  std::vector<GpuLimits> gpus;
  DecidingResults deciding;
  std::vector<SlowCopy> slow_copies;
  check::RetestCriteria retest_criteria;
  std::vector<JobVerdict> jobs;  ///< Oldest first, up to the one that decides

  /// Its whole table if it is to be explained, and otherwise only the checks that do not pass.
  std::vector<check::Check> checks;
  bool is_explained = false;

  std::vector<std::string> omissions;
  std::vector<int> waiver_lines;  ///< The line in the criteria of each waiver that applies to a bad check

  /// Whether the node failed in an earlier job, and now passes or only warns.
  bool is_repaired() const {
    const bool is_fit_now = status == Status::pass || status == Status::warn;
    return is_fit_now && std::ranges::count(jobs, Status::fail, &JobVerdict::status) > 0;
  }
  /// Whether it fails by something that needs no confirmation, such as wrong data, a hang or a degraded link.
  bool fails_by_fact() const;
  /// Whether a rate is low enough to fail, but could have been a dip. Another run would settle it.
  bool has_unconfirmed_rate() const;
  /// Whether a check cannot be judged because its GPU was disturbed or the host was busy.
  bool is_disturbed() const;
  /// Returns the bottleneck that most entries of `slow_copies` name, if the node is slow as a whole. That
  /// takes an entry with `is_under_limit` for more than half of its GPUs, such as five of eight. Otherwise it
  /// returns `none`.
  Bottleneck bottleneck_of_slow_copies() const;

  /// Returns the verdicts of all jobs but the latest.
  std::span<const JobVerdict> earlier() const {
    return std::span(jobs).first(jobs.empty() ? 0 : jobs.size() - 1);
  }
};

/// Its checks point into the results and the criteria, which must outlive it.
struct Verdict {
  bool simulated = false;
  std::vector<NodeVerdict> nodes;        ///< Every node that reported or was expected, in host order
  std::vector<std::string> not_covered;  ///< Sentences on what was not tested, or could not be judged
  std::vector<check::Requirement> requirements;

  std::vector<std::string> names_with(Status status) const;
  /// Returns the node of that name, or null if the verdict does not have it.
  const NodeVerdict* find(const std::string& name) const;
};

/// Judges every node, and finds the causes of its bad checks. `criteria` may be null. Throws InputError if
/// the criteria do not fit the runs.
///
/// If `only` is not empty, the verdict has just the nodes that it names, whether or not they reported. The
/// other nodes still count as peers. The nodes of `explained` keep their whole table, with the checks that
/// pass.
Verdict judge_fleet(const results::ResultSet& fleet, const check::Criteria* criteria,
                    const std::vector<std::string>& only = {},
                    const std::vector<std::string>& explained = {});

}  // namespace linksurvey::diagnose
