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
  double copy_latency_seconds = 2.2e-6;  ///< Measured on an H200; used if the survey has no sweep
};

inline constexpr int max_predicted_chunks = 4096;

/// Returns the time that the work takes when it is cut into equal chunks, and upload, kernel and download
/// each have their own stream. With one chunk nothing overlaps, which gives the serial time.
double pipelined_seconds(const Workload& work, const TransferRates& rates, int chunks);

/// Returns the usual lower bound on `pipelined_seconds`: the time of the upload, of the kernel or of the
/// download, whichever is longest. It assumes that none of the three slows another.
double textbook_bound_seconds(const Workload& work, const TransferRates& rates);

/// Returns a tighter lower bound on `pipelined_seconds`, which allows for upload and download slowing each
/// other. It is the longer of the kernel's time and the time of both transfers run at once.
double true_bound_seconds(const Workload& work, const TransferRates& rates);

/// Tries 1, 2, 4 and so on up to `max_predicted_chunks`, and returns the smallest number of chunks whose time
/// is within 1% of the best.
int best_chunk_count(const Workload& work, const TransferRates& rates);

/// A kind of GPU, alone or with its whole node busy, on near or far memory.
struct Situation {
  std::string partition;
  std::string model;
  Scope scope = Scope::solo;
  Placement placement = Placement::near;

  auto operator<=>(const Situation&) const = default;
};

/// Returns the median rates of the GPUs in each situation, over all runs of each node's latest job. A GPU
/// counts only if it has undisturbed copy and duplex rates in both directions. One with a single copy engine
/// needs only the copy rates. Pass an empty `only_node` for all nodes, and `no_gpu` for all GPUs.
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

/// Predicts the work's time in one piece, in `asked_chunks` chunks and in the best number of chunks, and adds
/// the two bounds. Pass `unknown_count` as `asked_chunks` to use the best number there too.
Prediction predict_in(const Situation& situation, const TransferRates& rates, const Workload& work,
                      int asked_chunks);

}  // namespace linksurvey::predict
