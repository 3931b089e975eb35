// Why duplex and the streamed pipelines scatter more than a copy does. It runs the survey's own rounds on the
// first GPU in turn: as they are, with host memory taken out of the path, and beside cores that write to it.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "linksurvey/backend/cuda/local_machine.hpp"
#include "linksurvey/backend/host/memory_test.hpp"
#include "linksurvey/measure/follow_up.hpp"
#include "linksurvey/measure/locality.hpp"
#include "linksurvey/measure/reducer.hpp"
#include "linksurvey/model/metric.hpp"
#include "linksurvey/support/clock.hpp"
#include "linksurvey/support/statistics.hpp"

namespace linksurvey {
namespace {

constexpr int turns = 30;
/// Every so many turns also run beside the writing cores.
constexpr int turns_per_loaded_turn = 3;
constexpr int writing_cores = 3;
constexpr std::uint64_t buffer_bytes = 512 * mib;
/// The longest pass whose buffers stayed in the cache of an H200's host.
constexpr std::uint64_t short_pass = 16 * mib;
constexpr double window_seconds = 0.048;
constexpr double lead_seconds = 0.003;
constexpr int samples = 4;

struct Trial {
  std::string_view name;
  TestKind test;
  std::uint64_t size_bytes;
  Variant variant = Variant::none;
  int chunks = 1;
  std::uint64_t span_bytes = buffer_bytes;
  std::vector<double> quiet = {};
  std::vector<double> loaded = {};
};

double deviation_percent(const std::vector<double>& rates) {
  const auto count = static_cast<double>(rates.size());
  const double mean = std::reduce(rates.begin(), rates.end()) / count;
  double squares = 0;
  for (const double rate : rates) squares += std::pow(rate / mean - 1, 2);
  return 100 * std::sqrt(squares / (count - 1));
}

class Bench {
 public:
  Bench() {
    const measure::Visibility visible = machine_->visible_gpus();
    if (visible.gpus.empty()) throw std::runtime_error(visible.problem);
    std::vector<GpuRecord> gpus{{.pci = visible.gpus.front().pci}};
    measure::place_gpus(topology_.layout(), gpus);
    gpu_ = gpus.front();
    device_ = machine_->attach(visible.gpus.front());
    const int idle_cores = static_cast<int>(topology_.allowed_cores(gpu_.near_numa).size()) - writing_cores;
    writers_ = std::make_unique<host::MemoryTest>(topology_, gpu_.near_numa, gpu_.near_numa, 2 * buffer_bytes,
                                                  idle_cores);
  }

  /// In GB/s, both directions added up. `kernel_gb_per_s` sizes a pipeline's kernel.
  double rate_of(const Trial& trial, bool loaded, double kernel_gb_per_s) {
    const measure::Load load{GpuPosition{0},
                             gpu_.pci,
                             gpu_.near_numa,
                             gpu_.near_numa,
                             trial.size_bytes,
                             trial.chunks,
                             static_cast<double>(trial.size_bytes) / (kernel_gb_per_s * gigabyte)};
    const Direction direction = trial.test == TestKind::copy ? Direction::h2d : Direction::none;
    const measure::Round round{++serial_, trial.test,       trial.variant, Scope::solo,    Placement::near,
                               direction, trial.span_bytes, lead_seconds,  window_seconds, samples,
                               {load}};
    device_->prepare(round, load);
    const double opens_at = monotonic_seconds() + 2 * lead_seconds;
    if (loaded) writers_->start(Variant::write, serial_, opens_at - lead_seconds);
    const measure::Outcome outcome = device_->run(round, load, opens_at);
    if (loaded) writers_->finish(opens_at, opens_at + window_seconds);

    const measure::Window window = measure::common_window({&outcome, 1}, window_seconds);
    double total = 0;
    for (const measure::Timeline& timeline : outcome.timelines) {
      Measurement row{.samples =
                          measure::cut_samples(outcome.timelines, timeline.direction, window, samples)};
      measure::summarise_samples(row);
      total += row.bytes_per_second / gigabyte;
    }
    return total;
  }

 private:
  hardware::Topology topology_ = hardware::Topology::of_this_machine();
  std::unique_ptr<measure::Machine> machine_ = cuda::local_machine();
  GpuRecord gpu_;
  std::unique_ptr<measure::Device> device_;
  std::unique_ptr<host::MemoryTest> writers_;
  std::uint32_t serial_ = 0;
};

/// The pipelines of one call have one size, and so one calibration of the kernel, which is then no cause.
void run_in_turn(Bench& bench, double upload, std::vector<Trial> trials) {
  for (int turn = 0; turn < turns; ++turn) {
    for (Trial& trial : trials) {
      trial.quiet.push_back(bench.rate_of(trial, false, upload));
      if (turn % turns_per_loaded_turn == 0) trial.loaded.push_back(bench.rate_of(trial, true, upload));
    }
  }
  for (const Trial& trial : trials) {
    fmt::print("{:38}{:8.1f}{:11.1f}%{:+9.1f}%\n", trial.name, median(trial.quiet),
               deviation_percent(trial.quiet), 100 * (median(trial.loaded) / median(trial.quiet) - 1));
  }
}

void run_trials() {
  using enum TestKind;
  constexpr std::uint64_t cached = measure::cached_buffer_bytes;
  const Trial one_way{"copy h2d", copy, 64 * mib};
  Bench bench;
  const double upload = bench.rate_of(one_way, false, 1);
  fmt::print("{:38}{:>8}{:>12}  beside {} writing cores\n", "", "GB/s", "deviation", writing_cores);
  run_in_turn(bench, upload,
              {one_way,
               {"duplex", duplex, 64 * mib},
               {"duplex, 4 MiB copies", duplex, cached},
               {"duplex, 4 MiB copies, in the cache", duplex, cached, Variant::none, 1, cached},
               {"pipeline serial", pipeline, buffer_bytes, Variant::serial},
               {"pipeline streams", pipeline, buffer_bytes, Variant::streams, 64},
               {"pipeline staged", pipeline, buffer_bytes, Variant::staged, 64}});
  run_in_turn(
      bench, upload,
      {{"streams, 16 MiB passes", pipeline, short_pass, Variant::streams, 8},
       {"streams, 16 MiB passes, in the cache", pipeline, short_pass, Variant::streams, 8, short_pass},
       {"staged, 16 MiB passes", pipeline, short_pass, Variant::staged, 8},
       {"staged, 16 MiB passes, in the cache", pipeline, short_pass, Variant::staged, 8, short_pass}});
}

}  // namespace
}  // namespace linksurvey

int main() {
  try {
    linksurvey::run_trials();
  } catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
    std::fputs("\n", stderr);
    return 1;
  }
}
