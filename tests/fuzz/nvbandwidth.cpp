#include "linksurvey/store/nvbandwidth.hpp"

#include "harness.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace linksurvey;
  std::vector<store::NvbandwidthLog> logs;
  if (!accepts([&] { logs = store::parse_nvbandwidth(fuzzed_text(data, size), "log"); }, "log:")) return 0;
  insist(!logs.empty(), "a file with no run is refused");
  for (const store::NvbandwidthLog& log : logs) {
    const NodeResult run = store::imported_run(log, {});
    insist(run.gpus.size() <= store::max_log_gpus, "the limit on GPUs holds");
    insist(!run.measurements.empty() || run.node.ending != Ending::finished,
           "no figures is never a whole run");
    for (const Measurement& row : run.measurements) {
      insist(row.gpu >= 0 && row.gpu < std::ssize(run.gpus), "a row is about one of the GPUs");
      insist((row.status == Status::ok) == (row.bytes_per_second > 0), "only a positive rate is a figure");
    }
  }
  return 0;
}
