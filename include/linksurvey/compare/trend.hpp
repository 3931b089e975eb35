#pragma once

#include <string>
#include <vector>

#include "linksurvey/compare/overview.hpp"

namespace linksurvey::compare {

inline constexpr std::size_t least_jobs_for_drift = 5;

/// A change of most nodes' rate from their previous job, beyond noise.
struct RateStep {
  std::string_view view;  ///< One of `copy_views`
  Direction direction = Direction::h2d;
  double change = 0;  ///< -0.04 is a loss of 4%
};

struct TrendPoint {
  std::string job;
  double started_unix_seconds = 0;
  int nodes = 0;
  CopyRates rates;
  std::vector<RateStep> steps;       ///< The largest first
  std::vector<std::string> changes;  ///< "driver 550.54 -> 570.86"
};

/// A GPU whose copies have lost against its own past, beyond what its group has.
struct GpuDrift {
  std::string node;
  GpuPosition gpu{};
  std::string uuid;
  Direction direction = Direction::none;  ///< None for both
  double loss = 0;
  double loss_per_job = 0;           ///< 0 where it fell at once
  std::string since_job;             ///< Its first job, or the one in which it fell
  std::vector<std::string> changes;  ///< On its node, in the job in which it fell
  std::vector<double> course;        ///< In each of its jobs, as a share of its first
};

/// The jobs of one partition and hardware class that ran with the same settings.
struct Trend {
  std::string partition;
  results::HardwareClass hardware;
  Profile profile = Profile::standard;
  std::vector<TrendPoint> points;  ///< Oldest first. A job that repeated a few of the nodes is no point
  std::vector<GpuDrift> drifts;    ///< The largest loss first
};

/// Only groups in which a node was surveyed more than once. Unless `only`, which is sorted, is empty: only
/// the groups and the drifts of those nodes.
std::vector<Trend> trends_of(const results::ResultSet& results, const std::vector<std::string>& only = {});

/// The driver, firmware and other versions that differ between two runs of a node.
std::vector<std::string> version_changes(const NodeResult& before, const NodeResult& after);

}  // namespace linksurvey::compare
