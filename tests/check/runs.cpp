#include "runs.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace linksurvey::check {
namespace {

constexpr PcieLink gen4x16{4, 16};

void add_healthy_gpu(NodeResult& run, GpuPosition position) {
  const std::string root_port = fmt::format("0000:{}0:01.0", 1 + position / 2);
  const std::string pci = fmt::format("0000:{}{}:00.0", 1 + position / 2, 3 + position % 2);
  run.gpus.push_back({.gpu = position,
                      .pci = pci,
                      .model = "A100",
                      .socket = 0,
                      .near_numa = NumaId{0},
                      .far_numa = NumaId{1},
                      .root_port = root_port,
                      .host_link = HostLink::pcie,
                      .supported = gen4x16,
                      .vbios = "92.00",
                      .memory_peak_bytes_per_second = 2000e9,
                      .displays = 0,
                      .foreign_processes = 0,
                      .replays_before = 7,
                      .replays_after = 7});
  const std::string port = fmt::format("0000:{}2:0{}.0", 1 + position / 2, position % 2);
  const std::string the_switch = fmt::format("0000:{}1:00.0", 1 + position / 2);
  run.hops.push_back({position, 0, pci, port, gen4x16, gen4x16, {1, 16}, gen4x16, 0, 0, 0, 0});
  run.hops.push_back({position, 1, the_switch, root_port, gen4x16, gen4x16, gen4x16, gen4x16, 0, 0, 0, 0});
}

Measurement& add_healthy_row(NodeResult& run, int gpu, const MetricKey& figure, double gb_per_s) {
  Measurement row{GpuPosition{gpu}, figure.test,      figure.variant,
                  figure.scope,     figure.placement, figure.direction};
  row.bytes_per_second = gb_per_s * 1e9 * (figure.placement == Placement::far ? 0.8 : 1);
  row.concurrent_gpus = figure.scope == Scope::node ? 4 : 1;
  row.sample_count = 8;
  row.spread = 0.002;
  row.window_seconds = run.node.window_seconds;
  return run.measurements.emplace_back(row);
}

void add_healthy_rows(NodeResult& run, int gpu) {
  using enum TestKind;
  constexpr std::array each_way{Direction::h2d, Direction::d2h};
  for (const Placement placement : {Placement::near, Placement::far}) {
    for (const Scope scope : {Scope::solo, Scope::node}) {
      for (const TestKind test : {copy, duplex}) {
        for (const Direction way : each_way)
          add_healthy_row(run, gpu, {test, scope, placement, way},
                          (test == copy ? 26.0 : 24.0) / (scope == Scope::node ? 2 : 1));
      }
      const double share = scope == Scope::node ? 0.5 : 1;
      const auto add_pipeline = [&](Variant variant, double gb_per_s) -> Measurement& {
        return add_healthy_row(run, gpu, {pipeline, scope, placement, Direction::none, variant},
                               share * gb_per_s);
      };
      add_pipeline(Variant::serial, 8.7).efficiency = 0.36;
      add_pipeline(Variant::streams, 22);
      add_pipeline(Variant::staged, 23);
    }
  }
  for (const Direction way : each_way) {
    add_healthy_row(run, gpu, {copy, Scope::pair, Placement::near, way}, 13).partner = GpuPosition{gpu ^ 1};
    add_healthy_row(run, gpu, {.test = kernel_copy, .direction = way}, 24);
    add_healthy_row(run, gpu, {.test = pageable, .direction = way}, 8);
  }
  for (const Variant variant : spec_of(device_copy).variants())
    add_healthy_row(run, gpu, {.test = device_copy, .direction = Direction::d2d, .variant = variant}, 850);
}

}  // namespace

NodeResult healthy_run(const std::string& name) {
  NodeResult run;
  run.node = {.name = name,
              .job = "1",
              .run = "r",
              .started_unix_seconds = 1000,
              .ending = Ending::finished,
              .tests = "copy,duplex,pipeline,pageable,kernel-copy,device-copy,host-memory",
              .placements = "near,far",
              .buffer_bytes = 1U << 29U,
              .window_seconds = 0.032,
              .system = "Chassis",
              .cpu_model = "EPYC",
              .memory_bytes = 512'000'000'000,
              .bios = "1.0",
              .iommu = "off",
              .driver_version = "550"};
  for (int gpu = 0; gpu < 4; ++gpu) {
    add_healthy_gpu(run, GpuPosition{gpu});
    add_healthy_rows(run, gpu);
  }
  for (int numa = 0; numa < 2; ++numa) {
    run.numa_nodes.push_back({NumaId{numa}, numa, NumaId{1 - numa}, 32, 32, true, 256'000'000'000});
    for (const Variant variant : {Variant::read, Variant::write, Variant::write_nt})
      add_healthy_row(run, 0, {.test = TestKind::host_memory, .variant = variant}, 150).numa = NumaId{numa};
  }
  return run;
}

std::vector<NodeResult> healthy_runs(int nodes) {
  std::vector<NodeResult> runs;
  for (int node = 1; node <= nodes; ++node) runs.push_back(healthy_run(fmt::format("n{}", node)));
  return runs;
}

NodeResult run_again(const NodeResult& run, const std::string& job) {
  NodeResult again = healthy_run(run.node.name);
  again.node.job = job;
  again.node.run = run.node.run + "r";
  again.node.started_unix_seconds = run.node.started_unix_seconds + 60;
  return again;
}

bool over_host_link(const Measurement& row) {
  return row.test != TestKind::device_copy && row.test != TestKind::host_memory;
}

void scale_rows(NodeResult& run, const std::vector<int>& gpus, double factor, const RowFilter& wanted) {
  for (Measurement& row : run.measurements) {
    if (std::ranges::count(gpus, row.gpu) > 0 && wanted(row)) row.bytes_per_second *= factor;
  }
}

void fail_rows(NodeResult& run, int gpu, Cause cause, const RowFilter& wanted) {
  for (Measurement& row : run.measurements) {
    if (row.gpu != gpu || !wanted(row)) continue;
    row.cause = cause;
    row.status = status_of(cause);
    row.reason = "as the test says";
    row.bytes_per_second = unknown_quantity;
  }
}

RowFilter rows_of(TestKind test) {
  return [test](const Measurement& row) { return row.test == test; };
}
RowFilter rows_of(Scope scope) {
  return [scope](const Measurement& row) { return row.scope == scope; };
}
RowFilter rows_of(Placement placement) {
  return [placement](const Measurement& row) { return row.placement == placement; };
}

Hop& hop_of(NodeResult& run, int gpu, int depth) { return run.hops.at(2 * gpu + depth); }

results::ResultSet fleet_of(std::vector<NodeResult> runs) {
  std::vector<results::RunMetrics> reduced;
  reduced.reserve(runs.size());
  for (NodeResult& run : runs) reduced.push_back(results::run_metrics(std::move(run)));
  return results::ResultSet(std::move(reduced));
}

NodeResult cut_short(NodeResult run) {
  run.node.ending = Ending::cut_off;
  run.measurements.resize(4);
  return run;
}

NodeResult as_quick(NodeResult run) {
  run.node.profile = Profile::quick;
  run.node.tests = "copy,duplex";
  run.node.placements = "near";
  std::erase_if(run.measurements, [](const Measurement& row) {
    return row.test > TestKind::duplex || row.placement == Placement::far || row.scope == Scope::pair;
  });
  return run;
}

void add_soak(NodeResult& run, int seconds, const std::function<double(int gpu, int second)>& share) {
  run.node.soak_seconds = seconds;
  run.node.tests += ",soak";
  for (int gpu = 0; gpu < 4; ++gpu) {
    for (int second = 0; second < seconds; ++second) {
      for (const Direction way : {Direction::h2d, Direction::d2h}) {
        Measurement& row = add_healthy_row(run, gpu, {TestKind::soak, Scope::node, Placement::near, way},
                                           12 * share(gpu, second));
        row.at_seconds = 10 + second;
        row.window_seconds = 1;
      }
    }
  }
}

}  // namespace linksurvey::check
