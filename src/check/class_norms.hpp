#pragma once

#include <span>
#include <string>
#include <vector>

#include "linksurvey/results/run_metrics.hpp"

namespace linksurvey::check {

/// What is usual at one GPU position of a class. Unknown or empty where too few nodes agree.
struct UsualGpu {
  std::string pci;
  PcieLink link;
  std::string vbios;
};

/// What most nodes of a hardware class have.
struct ClassNorms {
  std::vector<UsualGpu> gpus;
  bool count_agreed = false;  ///< Several nodes have that many GPUs
  std::size_t numa_nodes = 0;
  std::string driver;
  std::string bios;
  std::string kernel;
  std::string iommu;
  std::string numa_layout;
  std::vector<std::string> settings;  ///< In the order of host_settings
  std::uint64_t memory_bytes = 0;
  int allowed_cores = 0;  ///< Of the NUMA node that has fewest

  /// For each of a run's GPUs its place in `gpus`, or -1. Where the count differs, and so positions have
  /// shifted, it goes by address.
  std::vector<int> places_of(const results::RunMetrics& run) const;
};

/// `runs` has one run for each node, and at least one. A usual link takes `least_nodes` of them.
ClassNorms class_norms(std::span<const results::RunMetrics* const> runs, int least_nodes);

/// "the driver changed from 550 to 570", or empty.
std::string changes_between(const ClassNorms& before, const ClassNorms& now);

/// Each card once, though under --share-gpu it has several records.
std::vector<std::string> card_addresses(const results::RunMetrics& run);

/// "2 NUMA nodes and 96 cores", or empty.
std::string numa_layout_text(const results::RunMetrics& run);

}  // namespace linksurvey::check
