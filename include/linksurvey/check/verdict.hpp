#pragma once

#include <string>
#include <variant>
#include <vector>

#include "linksurvey/check/criteria.hpp"
#include "linksurvey/check/finding.hpp"
#include "linksurvey/results/result_set.hpp"

namespace linksurvey::check {

/// NaN where the host link is not PCIe, or is not known.
struct GpuLimits {
  GpuPosition gpu{};
  double link_bytes_per_second = unknown_quantity;
  double floor_bytes_per_second =
      unknown_quantity;  ///< Of a solo near copy h2d, by the criteria if they have one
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

  /// It failed in an earlier job, and is now fit for use.
  bool is_repaired() const {
    return status <= Severity::warn && std::ranges::count(jobs, Severity::fail, &JobVerdict::status) > 0;
  }
  /// It fails by something that needs no confirmation, such as wrong data, a hang or a degraded link.
  bool fails_by_fact() const {
    return std::ranges::any_of(findings, [](const Finding& finding) {
      const bool is_rate = !std::isnan(finding.measured) && finding.code != FindingCode::link_degraded;
      return finding.severity == Severity::fail && !is_rate;
    });
  }
  /// A rate is low enough to fail, and another run would settle it.
  bool has_unconfirmed_rate() const { return has(FindingCode::unconfirmed); }
  /// Other work kept a rate from being measured.
  bool is_disturbed() const { return has(FindingCode::disturbed); }
  bool has(FindingCode code) const {
    return std::ranges::any_of(findings, [code](const Finding& finding) {
      return finding.code == code && finding.severity != Severity::info;
    });
  }
  std::span<const JobVerdict> earlier() const {
    return std::span(jobs).first(jobs.empty() ? 0 : jobs.size() - 1);
  }
};

/// How the nodes of one hardware class stand against one line of the criteria.
struct Requirement {
  /// Bytes a second, or text.
  using Value = std::variant<double, std::string>;

  std::string hardware_class;
  std::string name;
  std::string_view kind;  ///< "floor", "expected" or "exact"
  Value required;         ///< At the worst position
  Value worst;
  Value median;  ///< Of text, the most common
  std::string worst_node;
  GpuPosition worst_gpu = no_gpu;
  double margin = unknown_quantity;  ///< Of the worst rate over what is required, as a share of that
  int nodes = 0;
  int unmet = 0;  ///< Nodes that fail it
};

struct Verdict {
  bool simulated = false;
  std::vector<NodeVerdict> nodes;        ///< Every node that reported or was expected, in host order
  std::vector<std::string> not_covered;  ///< Sentences on what was not tested, or could not be judged
  std::vector<Requirement> requirements;

  std::vector<std::string> names_with(Severity status) const;
};

/// `criteria` may be null. Throws InputError where they do not fit the runs. With `only`, the verdict has
/// just those nodes, whether or not they reported, and all others are still their peers.
Verdict judge_fleet(const results::ResultSet& fleet, const Criteria* criteria,
                    const std::vector<std::string>& only = {});

/// The rows of a run in progress that are worth measuring again, worst first: those that stand out from the
/// node's other GPUs, from related rates, or under a floor or the criteria.
std::vector<std::size_t> standout_rows(const NodeResult& result, const Criteria* criteria);

}  // namespace linksurvey::check
