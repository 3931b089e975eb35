#include "sizing.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "beside.hpp"
#include "linksurvey/measure/follow_up.hpp"
#include "linksurvey/measure/locality.hpp"
#include "linksurvey/model/skip_reasons.hpp"
#include "linksurvey/support/units.hpp"

namespace linksurvey::measure {
namespace {

/// A copy is sized to take at most this long. Queueing it costs about 3 us on top of its bytes, which is
/// under 0.4% even of a copy half this long.
constexpr double copy_seconds = 0.0016;
/// The upload of one pass takes at most this long. Each of its 64 chunks then takes far longer than its
/// launch.
constexpr double pipeline_stage_seconds = 0.014;
constexpr int pipeline_chunks = 64;
/// An experiment has a short window, because it only looks for differences of a tenth or more.
constexpr double follow_up_window_seconds = 0.012;
/// The size of nvbandwidth's latency buffer, so that the two results can be compared.
constexpr std::uint64_t chase_bytes = 2 * mib;
/// Streams start this long before the window, so that all ranks and threads are at full speed when it opens.
constexpr double usual_lead_seconds = 0.003;
/// A GPU that makes the only load of its round has nobody to wait for.
constexpr double lone_gpu_lead_seconds = 0.001;
/// Processes on one GPU take turns of some 2 ms. A sample must span many, or the median is biased.
constexpr double shared_card_window_seconds = 0.256;
/// Short, so that loading every NIC and drive of a node with 8 GPUs takes under 1.5 s.
constexpr double beside_neighbour_window_seconds = 0.024;
/// A user's load comes in bursts, and may take turns with the survey on the GPU itself.
constexpr double beside_command_window_seconds = 0.5;
constexpr int samples_per_round = 8;
/// A round has fewer samples if one copy or pipeline pass would outlast a usual sample.
constexpr int samples_of_long_units = 4;

/// Returns the GPU's near NUMA node, or `no_numa` if it has none. If the step names a NUMA node, that takes
/// the place of the GPU's own.
NumaId near_node(const Step& step, const NodeResult& node, GpuPosition gpu) {
  return step.numa == no_numa ? node.gpus[gpu].near_numa : step.numa;
}

/// Returns the NUMA node that holds the GPU's host buffers in this step, or `no_numa` if there is none. That
/// is the near node, or in a far step the node that is far from it.
NumaId memory_node(const Step& step, const NodeResult& node, GpuPosition gpu) {
  const NumaId near = near_node(step, node, gpu);
  if (step.placement == Placement::near) return near;
  const NumaNode* numa = find_numa(node.numa_nodes, near);
  return numa == nullptr ? no_numa : numa->far_numa;
}

/// Guesses the GPU's copy rate from its kind of link, to size copies before any has been measured. For PCIe,
/// the guess is 85% of the link's peak, but at least 12 GB/s. If the link is unknown, it is 25 GB/s.
double rate_from_link(const NodeResult& node, GpuPosition gpu) {
  const HostLink kind = node.gpus[gpu].host_link;
  if (kind == HostLink::c2c) return 300 * gigabyte;
  if (kind == HostLink::nvlink) return 60 * gigabyte;
  // Only the GPU's own link counts. Hypervisors report made-up slow links above it, and copies that were
  // sized for those would be too short to reach the full rate.
  const double ceiling = link_bytes_per_second(node.gpus[gpu].supported);
  return ceiling > 0 ? std::max(0.85 * ceiling, 12 * gigabyte) : 25 * gigabyte;
}

/// Limits `bytes` to the range from `least` to `most`, and then rounds it down to a power of two.
std::uint64_t power_of_two_for(double bytes, std::uint64_t least, std::uint64_t most) {
  return std::bit_floor(static_cast<std::uint64_t>(std::clamp<double>(bytes, least, most)));
}

/// Returns the size of each direction's host buffer in this step. It is the plan's size, except in the
/// experiment with a cached buffer and in locality trials.
std::uint64_t buffer_bytes_of(const Plan& plan, const Step& step, const NodeResult& node) {
  if (is_over_cached_buffer(step)) return cached_buffer_bytes;
  if (!finds_locality(step)) return plan.buffer_bytes;
  // A locality trial puts the buffers of all GPUs on one NUMA node, while the rest of the survey spreads them
  // over the candidates. So with 2 candidates they are half as large, and the node needs no more free memory.
  return std::bit_floor(plan.buffer_bytes / locality_candidates(node.numa_nodes).size());
}

/// Returns the GPU's load in this step: which NUMA nodes it uses, and how many bytes it works on at a time.
/// For example, at 55 GB/s a copy of 1.6 ms would be 88 MB, which is rounded down to 64 MiB.
Load size_load(const Plan& plan, const Progress& progress, const Step& step, GpuPosition gpu) {
  Load load{.gpu = gpu,
            .pci = progress.result.gpus[gpu].pci,
            .memory_numa = memory_node(step, progress.result, gpu)};
  const TestSpec& spec = spec_of(step.test);
  // Far `host-memory` uses one node's cores on another node's memory. Other tests run where their buffers
  // are.
  load.cpu_numa = spec.crosses == Crosses::host_memory ? step.numa : load.memory_numa;
  // A download is sized by the download rate, and every other load by the upload rate.
  const Direction sizing_direction = step.direction == Direction::d2h ? Direction::d2h : Direction::h2d;
  const double rate = expected_rate(progress, step, gpu, sizing_direction);
  const std::uint64_t copy_bytes =
      power_of_two_for(rate * copy_seconds, mib, buffer_bytes_of(plan, step, progress.result));
  switch (spec.sizing) {
    case Sizing::pipeline_pass:
      load.size_bytes = power_of_two_for(rate * pipeline_stage_seconds, 4 * mib, plan.buffer_bytes);
      if (step.variant == Variant::transfers) {
        // This reference has no kernel, and moves the pass in copies of the ordinary size.
        load.chunks = static_cast<int>(load.size_bytes / copy_bytes);
      } else {
        // The kernel is to take as long as the upload.
        load.kernel_seconds = load.size_bytes / rate;
      }
      if (step.variant == Variant::streams || step.variant == Variant::staged) load.chunks = pipeline_chunks;
      break;
    case Sizing::device_buffer:
      // Round down to a multiple of 3 MiB, so that the buffer holds a whole number of 12-byte float3.
      load.size_bytes = plan.buffer_bytes / (3 * mib) * (3 * mib);
      break;
    case Sizing::host_buffers:
      load.size_bytes = 2 * plan.buffer_bytes;
      break;
    case Sizing::sweep:
      load.size_bytes = step.size_bytes;
      break;
    case Sizing::chase:
      // A core needs a chain that is larger than its cache, or it would not time host memory.
      load.size_bytes = step.variant == Variant::core ? 2 * plan.buffer_bytes : chase_bytes;
      break;
    case Sizing::repeated_copy:
      // With all its repeats, the kernel moves twice the bytes of an ordinary copy. A smaller piece would not
      // give all of the GPU's threads work.
      load.size_bytes = 2 * copy_bytes / kernel_duplex_repeats;
      break;
    case Sizing::copy:
    case Sizing::staged_copy:
      load.size_bytes = copy_bytes;
  }
  return load;
}

/// Estimates how long one copy of a sweep or one pass of a pipeline takes, because those can outlast a usual
/// sample. It returns zero for other tests. The estimate assumes that a pass overlaps its upload, kernel and
/// download. A serial pass takes three times as long, but its rate is steady enough without a longer window.
double long_unit_seconds(const Progress& progress, const Step& step, const Load& load) {
  if (step.test != TestKind::pipeline && step.test != TestKind::sweep) return 0;
  const double one_way = load.size_bytes / expected_rate(progress, step, load.gpu, Direction::h2d);
  if (step.test == TestKind::sweep) return one_way;
  // `size_round` makes the window four times this estimate. A real pass takes at least 1.09 times as long as
  // its upload. The estimate is a little shorter, so that the window closes during the fourth pass. If it
  // closed later, a whole fifth pass would have to run.
  return 1.05 * one_way;
}

/// Returns how long before the window the streams start. After each missed window they start four times
/// earlier, in case a rank was late: 3 ms, then 12 ms, then 48 ms. If a single GPU makes the round's only
/// load, the first try has 1 ms instead of 3 ms.
double lead_seconds_of(const Step& step, const GpuList& gpus, int missed_windows) {
  // In these tests, threads on the host or contenders have to get up to speed too.
  const bool has_other_loads = step.test == TestKind::host_memory || step.test == TestKind::loaded_copy ||
                               step.test == TestKind::beside;
  if (gpus.size() == 1 && !has_other_loads && missed_windows == 0) return lone_gpu_lead_seconds;
  return usual_lead_seconds * std::pow(4, missed_windows);
}

bool kernel_reaches_host_memory(TestKind test) {
  return test == TestKind::kernel_copy || test == TestKind::kernel_duplex || test == TestKind::latency;
}

/// Whether two of the round's loads run on the same card, as under --share-gpu. The round must hold only the
/// GPUs' loads so far. Those are in PCI order, so it is enough to compare adjacent ones.
bool shares_a_card(const Round& round) {
  return std::ranges::adjacent_find(round.loads, {}, &Load::pci) != round.loads.end();
}

}  // namespace

Obstacle obstacle_to(const Step& step, const NodeResult& node, GpuPosition gpu) {
  const GpuRecord& record = node.gpus[gpu];
  const bool was_lost =
      record.state == GpuState::timeout || record.state == GpuState::error || record.state == GpuState::died;
  if (was_lost) return {Cause::gpu_dropped, "the GPU was lost earlier: " + record.reason};
  if (record.state != GpuState::ready) return {Cause::unavailable, record.reason};
  const TestSpec& spec = spec_of(step.test);
  const bool needs_two_copy_engines = spec.directions == Directions::both_ways && !spec.needs_gpu_cores;
  if (needs_two_copy_engines && record.copy_engines == 1) {
    return {Cause::not_applicable, "the GPU has one copy engine"};
  }
  // In confidential mode, a kernel that uses host memory is not run. The driver may move the pages to the GPU
  // when the kernel touches them, and the link would then stay idle.
  if (record.confidential > 0 && kernel_reaches_host_memory(step.test))
    return {Cause::not_applicable, "in confidential mode a kernel cannot read or write host memory directly"};
  // A far step needs the near node too, because that decides which node is far.
  const NumaId near = near_node(step, node, gpu);
  if (near == no_numa)
    return {Cause::unavailable,
            "the allocation has no NUMA node with both cores and memory: ask for --exclusive"};
  // Only NUMA nodes with processors are listed.
  if (find_numa(node.numa_nodes, near) == nullptr)
    return {Cause::unavailable, fmt::format("NUMA node {} has no processor online", near)};
  const NumaId numa = memory_node(step, node, gpu);
  const NumaNode* memory = find_numa(node.numa_nodes, numa);
  if (memory == nullptr)
    return {Cause::not_applicable, "there is no far memory: no other NUMA node has processors and memory"};
  const bool has_no_memory = !memory->memory_allowed && memory->memory_bytes == 0;
  if (has_no_memory) {
    return {Cause::unavailable,
            fmt::format("NUMA node {} {}: check its socket's DIMMs", numa, empty_numa_node_words)};
  }
  if (!memory->memory_allowed) {
    return {Cause::unavailable,
            fmt::format("NUMA node {} is outside the allocation: ask for --exclusive --mem=0", numa)};
  }
  return {};
}

const Measurement* earlier_row(const Progress& progress, const Step& step, GpuPosition gpu, TestKind test,
                               Variant variant, Direction direction) {
  const auto matches = [&](const Measurement& row) {
    return row.gpu == gpu && row.test == test && row.scope == step.scope && row.placement == step.placement &&
           row.variant == variant && row.direction == direction && row.status == Status::ok;
  };
  for (const auto* rows : {&progress.references, &progress.result.measurements}) {
    if (const auto found = std::ranges::find_if(*rows, matches); found != rows->end()) return &*found;
  }
  return nullptr;
}

double expected_rate(const Progress& progress, const Step& step, GpuPosition gpu, Direction direction) {
  // A pipeline uses the copy rate of its own scope. Every other test uses the rate alone, so that its copies
  // have the same size alone and together, and the two rates can be compared.
  const Step copy_step{.scope = step.test == TestKind::pipeline ? step.scope : Scope::solo,
                       .placement = step.placement};
  const Measurement* copy = earlier_row(progress, copy_step, gpu, TestKind::copy, Variant::none, direction);
  const double rate = copy != nullptr ? copy->bytes_per_second : rate_from_link(progress.result, gpu);
  return spec_of(step.test).sizing == Sizing::staged_copy ? rate / 2 : rate;
}

int soak_rounds(const Step& step) { return static_cast<int>(std::ceil(step.seconds)); }

Round size_round(const Plan& plan, const Progress& progress, const Step& step, const GpuList& gpus) {
  Round round{.serial = progress.rounds + 1,
              .test = step.test,
              .variant = step.variant,
              .scope = step.scope,
              .placement = step.placement,
              .direction = step.direction,
              .buffer_bytes = buffer_bytes_of(plan, step, progress.result)};
  round.heat = plan.heat && step.test == TestKind::soak;
  round.planned_start_seconds = progress.planned_seconds;
  double longest_unit = 0;
  for (const GpuPosition gpu : gpus) {
    round.loads.push_back(size_load(plan, progress, step, gpu));
    longest_unit = std::max(longest_unit, long_unit_seconds(progress, step, round.loads.back()));
  }
  if (step.purpose == Purpose::setup) {
    if (step.test == TestKind::beside) add_contender_loads(step, progress, round);
    return round;  // A set-up has no window.
  }

  round.lead_seconds = lead_seconds_of(step, gpus, progress.missed_windows);
  const double usual_sample_seconds = plan.window_seconds / samples_per_round;
  round.samples = longest_unit > usual_sample_seconds ? samples_of_long_units : samples_per_round;
  if (step.test == TestKind::beside) {
    round.window_seconds =
        step.variant == Variant::command ? beside_command_window_seconds : beside_neighbour_window_seconds;
  } else if (step.purpose == Purpose::follow_up) {
    round.window_seconds = follow_up_window_seconds;
  } else if (step.test == TestKind::soak) {
    round.window_seconds = step.seconds / soak_rounds(step);
  } else {
    // The window grows if needed, so that each sample lasts about as long as one long copy or pass.
    round.window_seconds = std::max(plan.window_seconds, round.samples * longest_unit);
  }
  // Ranks that take turns on one card need a longer window. A soak keeps the length that the user asked for.
  if (step.test != TestKind::soak && shares_a_card(round)) {
    round.window_seconds = std::max(round.window_seconds, shared_card_window_seconds);
  }
  if (step.test == TestKind::beside) add_contender_loads(step, progress, round);
  return round;
}

}  // namespace linksurvey::measure
