#pragma once

#include <cstdint>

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

}  // namespace linksurvey::predict
