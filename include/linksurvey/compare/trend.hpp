#pragma once

#include <string>
#include <vector>

#include "linksurvey/compare/overview.hpp"

namespace linksurvey::compare {

inline constexpr std::size_t least_jobs_for_drift = 5;

/// A sudden change of a whole group: most nodes differ from their previous job by more than noise.
struct RateStep {
  std::string_view view;  ///< One of `copy_views`
  Direction direction = Direction::h2d;
  double change = 0;  ///< -0.04 is a loss of 4%
};

/// One job in the history of a group.
struct TrendPoint {
  std::string job;
  double started_unix_seconds = 0;
  int nodes = 0;
  std::size_t nodes_surveyed_before = 0;  ///< Only these can show a sudden change
  CopyRates rates;
  std::vector<RateStep> steps;       ///< The largest first
  std::vector<std::string> changes;  ///< "driver 550.54 -> 570.86"
};

/// A GPU that has become slower over time, by more than the rest of its group has.
struct GpuDrift {
  std::string node;
  GpuPosition gpu{};
  std::string uuid;
  Direction direction = Direction::none;  ///< None for both
  double loss = 0;
  double loss_per_job = 0;           ///< 0 if the whole loss came in one job
  std::string since_job;             ///< Its first job, or the one in which the sudden loss came
  std::vector<std::string> changes;  ///< The versions that changed on its node with a sudden loss
  std::vector<double> course;        ///< Its rate in each job, as a share of its rate in the first
};

/// The jobs of one partition and hardware class that ran with the same settings.
struct Trend {
  std::string partition;
  results::HardwareClass hardware;
  Profile profile = Profile::standard;
  std::vector<TrendPoint> points;  ///< Oldest first, without the jobs that repeated only a few nodes
  std::vector<GpuDrift> drifts;    ///< The largest loss first
  std::size_t cards_tested = 0;    ///< How many of the group's cards had enough jobs to be tested for drift
};

/// Returns a trend for each group in which some node was surveyed in more than one job. A group is the nodes
/// with one partition, class and set of settings. A trend with only one point and no drift is left out.
///
/// `only` is a sorted list of node names. If it is not empty, the result has just the groups that contain one
/// of those nodes, and just the drifts of those nodes. The points still describe the whole group.
std::vector<Trend> trends_of(const results::ResultSet& results, const std::vector<std::string>& only = {});

/// Returns the versions that differ between two runs of a node, such as "driver 550.54 -> 570.86". A version
/// that either run does not know is skipped. A change of VBIOS is listed once, however many GPUs had it.
std::vector<std::string> version_changes(const NodeResult& before, const NodeResult& after);

}  // namespace linksurvey::compare
