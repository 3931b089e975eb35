#include "linksurvey/measure/plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "beside.hpp"
#include "gpu_sets.hpp"
#include "linksurvey/measure/locality.hpp"
#include "linksurvey/model/sharing.hpp"
#include "linksurvey/support/units.hpp"

namespace linksurvey::measure {
namespace {

/// A soak is stored as at most this many points, so that a longer one needs no more memory or disk.
constexpr double max_soak_points = 120;

/// Whether this is the row of `beside command`. The other row of `beside` is that of the NICs and drives.
bool is_beside_command(const ScheduledTest& row) {
  return row.test == TestKind::beside && row.scope == Scope::node;
}

/// Whether the user asked for this row's test, by naming it in --tests or by giving a load for `beside`.
bool is_named(const ScheduledTest& row, const Settings& settings) {
  if (std::ranges::count(settings.tests, row.test) > 0) return true;
  if (row.test != TestKind::beside) return false;
  // Giving a load counts as naming the test, so that it also runs in the quick profile.
  if (is_beside_command(row)) return !settings.beside_command.empty();
  return !settings.scratch_folder.empty();
}

/// Whether this row of the schedule runs. With --tests, only tests that the user asked for run. Without it,
/// the profile's rows run too.
bool is_test_wanted(const ScheduledTest& row, const Settings& settings) {
  if (is_beside_command(row) && settings.beside_command.empty()) return false;
  if (is_named(row, settings)) return runs_when_named(row, settings.profile);
  // The profiles are ordered quick, standard, full, and each has the rows of those before it.
  const bool is_in_profile = settings.profile >= row.near_from;
  return settings.tests.empty() && is_in_profile;
}

/// Whether a wanted row of the schedule runs with near or with far memory, given the profile and --placement.
bool is_placement_wanted(const ScheduledTest& row, const Settings& settings, Placement placement) {
  const bool was_asked_for = std::ranges::count(settings.placements, placement) > 0;
  if (!settings.placements.empty() && !was_asked_for) return false;
  if (placement == Placement::near) return true;
  if (!row.far_from) return false;  // This test never uses far memory.
  // `far_from` is the first of the profiles quick, standard and full that runs the row with far memory.
  if (settings.profile >= *row.far_from) return true;
  // --placement far adds the far tests of the standard profile, and those of any test that is named.
  return was_asked_for && (is_named(row, settings) || row.far_from == Profile::standard);
}

/// Returns the GPU whose rank measures a NUMA node's memory. A ready GPU is preferred above all, then one
/// near that node, then one on its socket.
GpuPosition closest_gpu(const NodeResult& node, const NumaNode& numa) {
  const auto closeness = [&](const GpuRecord& gpu) {
    return std::tuple(gpu.state == GpuState::ready, gpu.near_numa == numa.os_index,
                      gpu.socket == numa.socket);
  };
  return std::ranges::max_element(node.gpus, {}, closeness)->gpu;
}

/// Adds `step` once for each variant and direction of the test. A sweep gets it once for each size too, which
/// are the powers of four from 1 byte to 1 GiB. A pipeline first gets a reference step, `transfers`, which
/// times its upload and download without the kernel.
void add_variants(std::vector<Step>& steps, const ScheduledTest& row, Step step) {
  const TestSpec& spec = spec_of(row.test);
  std::vector<Variant> variants(spec.variants().begin(), spec.variants().end());
  if (spec.sizing == Sizing::pipeline_pass) variants.insert(variants.begin(), Variant::transfers);
  for (const Variant variant : variants) {
    for (const Direction direction : step_directions(row.test)) {
      step.variant = variant;
      step.direction = direction;
      step.purpose = variant == Variant::transfers ? Purpose::reference : Purpose::result;
      if (spec.sizing != Sizing::sweep) {
        steps.push_back(step);
        continue;
      }
      for (step.size_bytes = 1; step.size_bytes <= gib; step.size_bytes *= 4) steps.push_back(step);
    }
  }
}

/// Whether the test is worth a set-up step of its own. A pipeline has to calibrate its kernel, and `pageable`
/// has to allocate a buffer.
bool is_slow_to_prepare(TestKind test) {
  return spec_of(test).sizing == Sizing::pipeline_pass || spec_of(test).sizing == Sizing::staged_copy;
}

/// Adds the steps of one row of the schedule at one placement. `host-memory` runs once for each NUMA node
/// that has memory, and the other tests once for each set of GPUs. `has_copies` says whether the plan has the
/// `copy` test at this placement. If not, a pipeline gets reference steps that measure those copies.
void add_steps_of_test(std::vector<Step>& steps, const ScheduledTest& row, Placement placement,
                       const NodeResult& node, Profile profile, bool has_copies) {
  Step step{.test = row.test, .scope = row.scope, .placement = placement};
  if (spec_of(row.test).crosses == Crosses::host_memory) {
    for (const NumaNode& numa : node.numa_nodes) {
      step.gpus = {closest_gpu(node, numa)};
      step.numa = numa.os_index;
      // A far step is planned even if the node has no far memory, so that the reason is stored.
      const bool uses_far_memory = placement == Placement::far && numa.far_numa != no_numa;
      step.tested_numa = uses_far_memory ? numa.far_numa : numa.os_index;
      if (numa.memory_bytes > 0) add_variants(steps, row, step);
    }
    return;
  }
  const std::vector<GpuList> sets = gpu_sets_of(row, placement, profile, node);
  if (sets.size() > 1 && is_slow_to_prepare(row.test)) {
    // All GPUs prepare at once, so that each set does not have to do it in turn.
    steps.push_back({.purpose = Purpose::setup,
                     .test = row.test,
                     .variant = spec_of(row.test).variants().front(),
                     .scope = row.scope,
                     .placement = placement,
                     .direction = step_directions(row.test).front(),
                     .gpus = ready_gpus(node)});
  }
  for (const GpuList& gpus : sets) {
    step.gpus = gpus;
    // A pipeline's size and bounds come from the rates of plain copies.
    if (row.test == TestKind::pipeline && !has_copies) {
      for (const Direction direction : {Direction::h2d, Direction::d2h}) {
        steps.push_back({.purpose = Purpose::reference,
                         .test = TestKind::copy,
                         .scope = row.scope,
                         .placement = placement,
                         .direction = direction,
                         .gpus = gpus});
      }
    }
    add_variants(steps, row, step);
  }
}

/// Adds the steps that find the near NUMA node of each GPU for which the topology hides it. Each such GPU
/// uploads from each candidate node. Nothing is added if the allocation does not allow that.
void add_locality_trials(std::vector<Step>& steps, const NodeResult& node) {
  const GpuList unplaced = gpus_where(node, [](const GpuRecord& gpu) {
    return gpu.state == GpuState::ready && gpu.locality == Locality::unknown;
  });
  if (unplaced.empty() || !can_find_locality(node.numa_nodes)) return;
  // Each node is tried twice, in the order 0 1 1 0, so that one slow moment cannot make the near one look
  // far.
  const std::vector<NumaId> candidates = locality_candidates(node.numa_nodes);
  std::vector<NumaId> order = candidates;
  order.insert(order.end(), candidates.rbegin(), candidates.rend());
  NumaId pinned = no_numa;
  for (const NumaId numa : order) {
    // A set-up step moves the buffers whenever the NUMA node changes.
    if (numa != pinned) steps.push_back({.purpose = Purpose::setup, .gpus = unplaced, .numa = numa});
    pinned = numa;
    for (const GpuPosition gpu : unplaced) {
      steps.push_back(
          {.purpose = Purpose::locality, .direction = Direction::h2d, .gpus = {gpu}, .numa = numa});
    }
  }
}

/// Adds a set-up step, and one step for each point of the soak. A soak of 30 s has 30 points of 1 s, and one
/// of 600 s has 120 points of 5 s.
void add_soak(std::vector<Step>& steps, double seconds, const NodeResult& node) {
  const GpuList ready = ready_gpus(node);
  const double points = std::min(std::ceil(seconds), max_soak_points);
  const Scope scope = ready.size() > 1 ? Scope::node : Scope::solo;
  steps.push_back({.purpose = Purpose::setup, .gpus = ready});
  steps.insert(steps.end(), static_cast<std::size_t>(points),
               {.test = TestKind::soak, .scope = scope, .gpus = ready, .seconds = seconds / points});
}

}  // namespace

std::vector<ScheduledTest> tests_to_run(const Settings& settings, Placement placement) {
  std::vector<ScheduledTest> rows(test_schedule.begin(), test_schedule.end());
  std::erase_if(rows, [&](const ScheduledTest& row) {
    return !is_test_wanted(row, settings) || !is_placement_wanted(row, settings, placement);
  });
  return rows;
}

std::vector<Direction> step_directions(TestKind test) {
  if (spec_of(test).directions == Directions::each_way) return {Direction::h2d, Direction::d2h};
  return {spec_of(test).crosses == Crosses::device_memory ? Direction::d2d : Direction::none};
}

Plan make_plan(const Settings& settings, const NodeResult& node) {
  Plan plan{.buffer_bytes = buffer_bytes(settings),
            .window_seconds = window_seconds(settings),
            .heat = settings.heat,
            .work_queues = work_queues(settings),
            .beside_wait_seconds = settings.beside_wait_seconds};
  if (node.gpus.empty()) return plan;
  add_locality_trials(plan.steps, node);
  // All near tests run before all far ones, because a rank holds buffers on one NUMA node at a time.
  for (const Placement placement : {Placement::near, Placement::far}) {
    const std::vector<ScheduledTest> rows = tests_to_run(settings, placement);
    if (rows.empty()) continue;
    plan.steps.push_back({.purpose = Purpose::setup, .placement = placement, .gpus = ready_gpus(node)});
    const bool has_copies = std::ranges::count(rows, TestKind::copy, &ScheduledTest::test) > 0;
    for (const ScheduledTest& row : rows) {
      if (row.test == TestKind::beside) {
        add_beside_steps(plan.steps, row, settings, node);
      } else {
        add_steps_of_test(plan.steps, row, placement, node, settings.profile, has_copies);
      }
    }
  }
  if (settings.soak_seconds > 0) add_soak(plan.steps, settings.soak_seconds, node);
  return plan;
}

bool finds_locality(const Step& step) {
  return step.purpose == Purpose::locality || (step.purpose == Purpose::setup && step.numa != no_numa);
}

void Plan::append(Step step, const GpuList& setup_gpus) {
  if (step.placement != steps.back().placement) {
    steps.push_back({.purpose = Purpose::setup,
                     .placement = step.placement,
                     .gpus = setup_gpus,
                     .attempt = step.attempt});
  }
  steps.push_back(std::move(step));
}

void add_next_pair(Plan& plan, std::size_t next, const NodeResult& node) {
  const auto is_near_pair = [&](std::size_t index) {
    return index < plan.steps.size() && plan.steps[index].scope == Scope::pair &&
           plan.steps[index].placement == Placement::near && plan.steps[index].attempt == Attempt::first;
  };
  const bool pairs_just_ended = next > 0 && is_near_pair(next - 1) && !is_near_pair(next);
  if (!pairs_just_ended) return;
  const GpuList gpus = next_pair_to_measure(node);
  if (gpus.empty()) return;
  for (const Direction direction : step_directions(TestKind::copy)) {
    plan.steps.insert(plan.steps.begin() + static_cast<std::ptrdiff_t>(next),
                      {.scope = Scope::pair, .direction = direction, .gpus = gpus});
    ++next;
  }
}

bool gives_row(const Step& step, const Measurement& row) {
  if (step.purpose != Purpose::result) return false;
  const MetricKey step_metric =
      metric_of({row.gpu, step.test, step.variant, step.scope, step.placement, step.direction});
  if (metric_of(row) != step_metric) return false;
  // The row must be that of one of the step's GPUs, and for a pair its partner must be the other one.
  const auto takes_part = [&](GpuPosition gpu) { return std::ranges::count(step.gpus, gpu) > 0; };
  const bool gpus_match = takes_part(row.gpu) && (row.scope != Scope::pair || takes_part(row.partner));
  // Only a `host-memory` step sets `tested_numa`. It gives the rows of that NUMA node alone.
  const bool numa_matches = step.tested_numa == no_numa || step.tested_numa == row.numa;
  return gpus_match && numa_matches;
}

std::string stage_name(const Step& step) {
  if (step.purpose == Purpose::pause)
    return fmt::format("waiting {:g} s before measuring low rates again", step.seconds);
  if (step.attempt != Attempt::first) return "measuring again";
  if (step.purpose == Purpose::follow_up) return "finding what is slow";
  if (finds_locality(step)) return "finding near memory";
  if (step.purpose == Purpose::setup && step.test == TestKind::copy)
    return fmt::format("set-up, {}", name_of(step.placement));
  if (step.test == TestKind::beside) return fmt::format("beside {}", name_of(step.variant));
  // Outside `beside`, only a pipeline has reference steps, and they count as part of its stage.
  const TestKind test = step.purpose == Purpose::reference ? TestKind::pipeline : step.test;
  return metric_words({test, step.scope, step.placement});
}

std::string step_name(const Step& step) {
  if (step.purpose == Purpose::setup || step.purpose == Purpose::locality || step.purpose == Purpose::pause)
    return stage_name(step);
  return metric_words({step.test, step.scope, step.placement, step.direction, step.variant});
}

}  // namespace linksurvey::measure
