#pragma once

#include <cstdint>
#include <map>
#include <string>
#include "linksurvey/results/result_set.hpp"

namespace linksurvey::predict {

struct Workload {
  std::uint64_t upload_bytes = 0;
  double kernel_seconds = 0;
  std::uint64_t download_bytes = 0;
};

/// What a survey measured of one GPU in one situation, in bytes a second.
struct TransferRates {
  double h2d = 0;
  double d2h = 0;
  double duplex_h2d = 0;
  double duplex_d2h = 0;
  double copy_latency_seconds = 2.2e-6;  ///< Of an H200, for surveys that have no sweep
};

inline constexpr int max_predicted_chunks = 4096;

/// The time on a stream for each stage, with the work cut into equal chunks. One chunk is the serial run.
double pipelined_seconds(const Workload& work, const TransferRates& rates, int chunks);

/// The longest of upload, kernel and download, each alone.
double textbook_bound_seconds(const Workload& work, const TransferRates& rates);

/// The longer of the kernel and of the two transfers at once.
double true_bound_seconds(const Workload& work, const TransferRates& rates);

/// The smallest power of two that comes within 1% of the best.
int best_chunk_count(const Workload& work, const TransferRates& rates);

/// A kind of GPU, alone or with its whole node busy, on near or far memory.
struct Situation {
  std::string partition;
  std::string model;
  Scope scope = Scope::solo;
  Placement placement = Placement::near;

  auto operator<=>(const Situation&) const = default;
};

/// The median GPU's rates in each situation that has both copy and duplex rates, from the undisturbed GPUs of
/// each node's latest job. An empty `only_node` and `no_gpu` stand for all.
std::map<Situation, TransferRates> median_rates(const results::ResultSet& results, std::string_view only_node,
                                                GpuPosition only_gpu);

struct Prediction {
  Situation situation;
  double serial_seconds;
  int chunks;
  double pipelined_seconds;
  int best_chunks;
  double best_seconds;
  double textbook_bound_seconds;
  double true_bound_seconds;
};

/// `asked_chunks` is `unknown_count` for the best count.
Prediction predict_in(const Situation& situation, const TransferRates& rates, const Workload& work,
                      int asked_chunks);

}  // namespace linksurvey::predict
