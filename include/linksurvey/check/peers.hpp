#pragma once

#include <map>
#include <string>
#include <vector>

#include "linksurvey/check/check.hpp"

namespace linksurvey::check {

struct Peers;

/// What the nodes of a class reach, for one rate of one part.
struct Level {
  float level = NAN;  ///< The upper quartile of their latest values, or the median if few and noisy
  float median = NAN;
  float scatter = 0;               ///< Their interquartile range over 1.35, as a share of the level
  int nodes = 0;                   ///< How many have a value. The node that is judged counts too
  float best = NAN;                ///< The highest level that the class has ever had
  const Peers* best_in = nullptr;  ///< When it had that
};
using Levels = std::array<Level, metric_count>;

/// The numbers that two nodes must have in common for their rates to be compared. For host memory that is the
/// number of NUMA nodes. For any other part it is the number of GPUs, and the use of --share-gpu.
struct Shape {
  std::size_t gpus = 0;
  bool share_gpu = false;
  std::size_t numa_nodes = 0;  ///< Set only for host memory

  auto operator<=>(const Shape&) const = default;
};

/// Returns the shape that two runs must share if their parts of this kind are to be compared.
Shape shape_of(const results::RunMetrics& run, Part::Kind kind = Part::gpu);

/// What the GPU at one position has on most nodes.
struct UsualGpu {
  std::string pci;
  std::string vbios;
  PcieLink link;  ///< The upper quartile, of the slowest hop
  PcieLink median_link;
  int nodes_with_link = 0;
  std::size_t nodes = 0;
};

struct UsualCount {
  std::size_t cards = 0;  ///< The upper quartile
  std::size_t nodes = 0;
};

/// A version or a host setting.
struct HostSetting {
  std::string_view name;    ///< As it stands in a sentence: "the driver"
  std::string value;        ///< Empty where it is not known
  bool is_version = false;  ///< A finding never suspects it of slowing a rate. Also set for IOMMU and layout
  std::optional<Quantity> checked_as;  ///< Nothing for one that decides no status
};

/// Lists the run's versions and host settings. Every run gives the same list in the same order. The settings
/// of a GPU are read from the first one.
std::vector<HostSetting> settings_of(const results::RunMetrics& run);

/// The nodes of one hardware class at one time, each with its latest results.
struct Peers {
  std::string job;  ///< The latest that any of them had run
  std::size_t nodes = 0;
  std::map<std::pair<Shape, Part>, Levels> levels;
  std::map<Shape, std::vector<UsualGpu>> gpus;
  std::map<std::string, UsualCount> cards_by_partition;
  std::vector<HostSetting> settings;  ///< The most common values, of those that at least two nodes have
  std::uint64_t memory_bytes = 0;     ///< The median, from three nodes on

  /// Returns the levels that this part of a node is compared with, or null if no node has that part.
  const Levels* levels_of(const results::RunMetrics& hardware, const Part& part) const;
  /// Returns what most nodes have in this GPU's place, which `counterpart_of` chooses. It is null if no node
  /// has such a shape.
  const UsualGpu* usual_gpu(const results::RunMetrics& hardware, GpuPosition gpu) const;

  /// Returns the shape and position of the peers' GPUs with which this GPU is compared. Usually they are its
  /// own. But if no other node has as many GPUs, as after the loss of a card, they are those of the GPU at
  /// the same PCI address on nodes with more GPUs. That takes at least two such nodes.
  std::pair<Shape, GpuPosition> counterpart_of(const results::RunMetrics& hardware, GpuPosition gpu) const;
};

}  // namespace linksurvey::check
