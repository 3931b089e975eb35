#include "linksurvey/measure/plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "linksurvey/measure/locality.hpp"
#include "linksurvey/support/units.hpp"

namespace linksurvey::measure {
namespace {

/// A soak of any length is at most this many points, so that memory and file stay flat.
constexpr double max_soak_points = 120;
/// About a second. A dip that hits more steps than these takes a repeat of the run.
constexpr std::size_t max_second_attempts = 24;

bool is_wanted(const ScheduledTest& row, const Settings& settings, Placement placement) {
  const bool named = std::ranges::count(settings.tests, row.test) > 0;
  if (!settings.tests.empty() && !named) return false;
  // Naming `copy` does not add its pairs to a profile that leaves them out.
  if (settings.profile < row.near_from && (!named || row.scope == Scope::pair)) return false;

  const bool placement_named = std::ranges::count(settings.placements, placement) > 0;
  if (!settings.placements.empty() && !placement_named) return false;
  if (placement == Placement::near) return true;
  if (!row.far_from) return false;
  return settings.profile >= *row.far_from ||
         (placement_named && (named || row.far_from == Profile::standard));
}

template <class Predicate>
GpuList gpus_where(const NodeResult& node, Predicate wanted) {
  GpuList positions;
  for (const GpuRecord& gpu : node.gpus) {
    if (wanted(gpu)) positions.push_back(gpu.gpu);
  }
  return positions;
}

GpuList ready_gpus(const NodeResult& node) {
  return gpus_where(node, [](const GpuRecord& gpu) { return gpu.state == GpuState::ready; });
}

/// The sets of GPUs that run together. A GPU that cannot be tested still has solo steps, to record why.
std::vector<GpuList> gpu_sets_of(Scope scope, const NodeResult& node) {
  const GpuList ready = ready_gpus(node);
  std::vector<GpuList> sets;
  if (scope == Scope::solo) {
    for (const GpuRecord& gpu : node.gpus) sets.push_back({gpu.gpu});
  } else if (scope == Scope::pair) {
    for (std::size_t first = 0; first < ready.size(); ++first) {
      for (std::size_t second = first + 1; second < ready.size(); ++second)
        sets.push_back({ready[first], ready[second]});
    }
  } else if (ready.size() > 1) {
    sets.push_back(ready);
  }
  return sets;
}

/// The GPU whose rank measures a NUMA node's memory: one near it, else one on its socket, else any.
GpuPosition closest_gpu(const NodeResult& node, const NumaNode& numa) {
  const auto closeness = [&](const GpuRecord& gpu) {
    return std::tuple(gpu.state == GpuState::ready, gpu.near_numa == numa.os_index,
                      gpu.socket == numa.socket);
  };
  return std::ranges::max_element(node.gpus, {}, closeness)->gpu;
}

void add_variants(std::vector<Step>& steps, const ScheduledTest& row, Step step) {
  const TestSpec& spec = spec_of(row.test);
  std::vector<Variant> variants(spec.variants().begin(), spec.variants().end());
  if (spec.sizing == Sizing::pipeline_pass) variants.insert(variants.begin(), Variant::transfers);
  for (const Variant variant : variants) {
    for (const Direction direction : step_directions(row.test)) {
      step.variant = variant;
      step.direction = direction;
      step.purpose = variant == Variant::transfers ? Purpose::reference : Purpose::figure;
      if (spec.sizing != Sizing::sweep) {
        steps.push_back(step);
        continue;
      }
      for (step.size_bytes = 1; step.size_bytes <= gib; step.size_bytes *= 4) steps.push_back(step);
    }
  }
}

void add_row(std::vector<Step>& steps, const ScheduledTest& row, Placement placement, const NodeResult& node,
             bool has_copies) {
  Step step{.test = row.test, .scope = row.scope, .placement = placement};
  if (spec_of(row.test).crosses == Crosses::host_memory) {
    for (const NumaNode& numa : node.numa_nodes) {
      step.gpus = {closest_gpu(node, numa)};
      step.numa = numa.os_index;
      if (numa.memory_bytes > 0) add_variants(steps, row, step);
    }
    return;
  }
  for (const GpuList& gpus : gpu_sets_of(row.scope, node)) {
    step.gpus = gpus;
    if (row.test == TestKind::pipeline && !has_copies) {
      for (const Direction direction : {Direction::h2d, Direction::d2h}) {
        steps.push_back(
            {Purpose::reference, TestKind::copy, Variant::none, row.scope, placement, direction, gpus});
      }
    }
    add_variants(steps, row, step);
  }
}

void add_locality_trials(std::vector<Step>& steps, const NodeResult& node) {
  const GpuList unplaced = gpus_where(node, [](const GpuRecord& gpu) {
    return gpu.state == GpuState::ready && gpu.locality == Locality::unknown;
  });
  if (unplaced.empty() || !can_find_locality(node.numa_nodes)) return;
  // There and back, so that one slow moment cannot make the near node look far.
  const std::vector<NumaId> candidates = locality_candidates(node.numa_nodes);
  std::vector<NumaId> order = candidates;
  order.insert(order.end(), candidates.rbegin(), candidates.rend());
  NumaId pinned = no_numa;
  for (const NumaId numa : order) {
    if (std::exchange(pinned, numa) != numa)
      steps.push_back({.purpose = Purpose::setup, .gpus = unplaced, .numa = numa});
    for (const GpuPosition gpu : unplaced) {
      steps.push_back(
          {.purpose = Purpose::locality, .direction = Direction::h2d, .gpus = {gpu}, .numa = numa});
    }
  }
}

void add_soak(std::vector<Step>& steps, double seconds, const NodeResult& node) {
  const GpuList ready = ready_gpus(node);
  const double points = std::min(std::ceil(seconds), max_soak_points);
  const Scope scope = ready.size() > 1 ? Scope::node : Scope::solo;
  steps.push_back({.purpose = Purpose::setup, .gpus = ready});
  steps.insert(steps.end(), static_cast<std::size_t>(points),
               {.test = TestKind::soak, .scope = scope, .gpus = ready, .seconds = seconds / points});
}

}  // namespace

std::vector<ScheduledTest> rows_to_run(const Settings& settings, Placement placement) {
  std::vector<ScheduledTest> rows(test_schedule.begin(), test_schedule.end());
  std::erase_if(rows, [&](const ScheduledTest& row) { return !is_wanted(row, settings, placement); });
  return rows;
}

std::vector<Direction> step_directions(TestKind test) {
  if (spec_of(test).directions == Directions::each_way) return {Direction::h2d, Direction::d2h};
  return {spec_of(test).crosses == Crosses::device_memory ? Direction::d2d : Direction::none};
}

Plan make_plan(const Settings& settings, const NodeResult& node) {
  Plan plan{.buffer_bytes = buffer_bytes(settings)};
  if (node.gpus.empty()) return plan;
  add_locality_trials(plan.steps, node);
  // All of near, then all of far: a rank holds the buffers of one placement at a time.
  for (const Placement placement : {Placement::near, Placement::far}) {
    const std::vector<ScheduledTest> rows = rows_to_run(settings, placement);
    if (rows.empty()) continue;
    plan.steps.push_back({.purpose = Purpose::setup, .placement = placement, .gpus = ready_gpus(node)});
    const bool has_copies = std::ranges::count(rows, TestKind::copy, &ScheduledTest::test) > 0;
    for (const ScheduledTest& row : rows) add_row(plan.steps, row, placement, node, has_copies);
  }
  if (settings.soak_seconds > 0) add_soak(plan.steps, settings.soak_seconds, node);
  return plan;
}

bool finds_locality(const Step& step) {
  return step.purpose == Purpose::locality || (step.purpose == Purpose::setup && step.numa != no_numa);
}

void add_second_attempts(Plan& plan, const NodeResult& node, const std::vector<std::size_t>& rows) {
  std::set<std::size_t> chosen;
  for (const std::size_t index : rows) {
    const auto step = std::ranges::find_if(
        plan.steps, [&](const Step& one) { return gives_row(one, node.measurements[index]); });
    if (step != plan.steps.end() && chosen.size() < max_second_attempts)
      chosen.insert(step - plan.steps.begin());
  }
  for (const std::size_t index : chosen) {
    Step step = plan.steps[index];
    step.second_attempt = true;
    if (step.placement != plan.steps.back().placement)
      plan.steps.push_back({.purpose = Purpose::setup,
                            .placement = step.placement,
                            .gpus = ready_gpus(node),
                            .second_attempt = true});
    plan.steps.push_back(std::move(step));
  }
}

bool gives_row(const Step& step, const Measurement& row) {
  const auto takes_part = [&](GpuPosition gpu) { return std::ranges::count(step.gpus, gpu) > 0; };
  return step.purpose == Purpose::figure &&
         metric_of(row) ==
             metric_of({row.gpu, step.test, step.variant, step.scope, step.placement, step.direction}) &&
         takes_part(row.gpu) && (row.scope != Scope::pair || takes_part(row.partner)) &&
         (step.numa == no_numa || step.numa == row.numa);
}

std::string stage_name(const Step& step) {
  if (step.second_attempt) return "measuring again";
  if (step.purpose == Purpose::follow_up) return "finding what is slow";
  if (finds_locality(step)) return "finding near memory";
  if (step.purpose == Purpose::setup) return fmt::format("set-up, {}", name_of(step.placement));
  const TestKind test = step.purpose == Purpose::reference ? TestKind::pipeline : step.test;
  return fmt::format("{}, {}, {}", name_of(test), name_of(step.scope), name_of(step.placement));
}

std::string step_name(const Step& step) {
  if (step.purpose == Purpose::setup || step.purpose == Purpose::locality) return stage_name(step);
  return fmt::format("{}, {}, {}",
                     test_name({.test = step.test, .direction = step.direction, .variant = step.variant}),
                     name_of(step.scope), name_of(step.placement));
}

}  // namespace linksurvey::measure
