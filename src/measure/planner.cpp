#include "linksurvey/measure/planner.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "beside.hpp"
#include "linksurvey/measure/follow_up.hpp"
#include "linksurvey/measure/locality.hpp"
#include "linksurvey/measure/plan.hpp"
#include "linksurvey/measure/reducer.hpp"
#include "linksurvey/measure/repeats.hpp"
#include "linksurvey/measure/stalls.hpp"
#include "sizing.hpp"

namespace linksurvey::measure {
namespace {

/// A round counts only if all its streams were busy together for this share of the planned window.
constexpr double least_common_share = 0.8;
/// A step gives up after this many rounds that did not count.
constexpr int max_missed_windows = 4;
constexpr std::size_t max_soak_samples = 16;

/// Returns the step's GPUs that have no obstacle, and have not failed in an earlier round of this step. If
/// only one is left in a test of a pair or of all GPUs together, the list is empty. The soak and `beside` go
/// on with one GPU.
GpuList able_gpus(const Step& step, const Progress& progress) {
  GpuList able = step.gpus;
  std::erase_if(able, [&](GpuPosition gpu) {
    const auto has_failed = [&](const Measurement& row) {
      return row.gpu == gpu && row.cause != Cause::none;
    };
    return obstacle_to(step, progress.result, gpu).cause != Cause::none ||
           obstacle_beside(step, progress, gpu).cause != Cause::none ||
           std::ranges::any_of(progress.current_rows, has_failed);
  });
  const bool one_is_enough =
      step.scope == Scope::solo || step.test == TestKind::soak || step.test == TestKind::beside;
  if (!one_is_enough && able.size() < 2) able.clear();
  return able;
}

/// Creates the step's measurements in `progress.current_rows`, one for each GPU and direction. They have no
/// samples yet.
void create_rows_of(const Step& step, Progress& progress, double at_seconds) {
  for (const GpuPosition gpu : step.gpus) {
    for (const Direction direction : row_directions({.test = step.test, .direction = step.direction})) {
      Measurement row{gpu, step.test, step.variant, step.scope, step.placement, direction};
      if (step.scope == Scope::pair) row.partner = step.gpus[step.gpus[0] == gpu ? 1 : 0];
      row.numa = step.tested_numa;
      row.size_bytes = step.size_bytes;
      row.at_seconds = at_seconds;
      progress.current_rows.push_back(row);
    }
  }
}

void set_cause(Measurement& row, Cause cause, const std::string& reason) {
  row.cause = cause;
  row.status = status_of(cause);
  row.reason = reason;
}

/// Records each load of the round that failed, and returns whether there was one. A failed NIC, drive or
/// command is not tried again. A failed GPU gets the cause in its current rows, and is dropped from the
/// survey if it hung, had a CUDA error or lost its rank.
bool record_failures(const Step& step, Progress& progress, const Round& round,
                     std::span<const Outcome> outcomes) {
  bool any_failed = false;
  for (std::size_t index = 0; index < outcomes.size(); ++index) {
    const Outcome& outcome = outcomes[index];
    if (outcome.cause == Cause::none) continue;
    any_failed = true;
    const Load& load = round.loads[index];
    if (load.maker != Maker::gpu) {
      progress.lost_loads[{load.maker, load.pci}] = outcome.reason;
      continue;
    }
    const GpuPosition gpu = load.gpu;
    drop_gpu(progress.result.gpus[gpu], outcome.cause,
             fmt::format("{}: {}", step_name(step), outcome.reason));
    for (Measurement& row : progress.current_rows) {
      if (row.gpu == gpu) set_cause(row, outcome.cause, outcome.reason);
    }
  }
  return any_failed;
}

/// Keeps in each of the GPU's hops the weakest state in which that link has been seen under load. `links` has
/// this round's states, by depth.
void record_links(NodeResult& node, GpuPosition gpu, const std::vector<PcieLink>& links) {
  for (Hop& hop : node.hops) {
    if (hop.gpu == gpu && hop.depth < std::ssize(links))
      hop.loaded = weaker_link(hop.loaded, links[hop.depth]);
  }
}

/// Joins the two adjacent samples that are shortest together. That keeps all samples about equally long, so
/// that their median gives equal weight to each part of a long soak.
void join_shortest_samples(std::vector<Sample>& samples) {
  const auto seconds_from = [&](std::size_t index) {
    return samples[index].seconds + samples[index + 1].seconds;
  };
  std::size_t first = 0;
  for (std::size_t index = 1; index + 1 < samples.size(); ++index) {
    if (seconds_from(index) < seconds_from(first)) first = index;
  }
  samples[first].seconds = seconds_from(first);
  samples[first].bytes += samples[first + 1].bytes;
  samples.erase(samples.begin() + static_cast<std::ptrdiff_t>(first) + 1);
}

/// Adds one round's samples to a GPU's measurement, and updates its rate and the conditions under which it
/// was measured. `window` is the time in which all streams were busy. Slices marked in `stalled` are left
/// out.
void add_samples(Measurement& row, const Round& round, const Load& load, const Outcome& outcome,
                 Window window, const std::vector<bool>& stalled) {
  const std::vector<Sample> samples = cut_samples(outcome.timelines, row.direction, window, round.samples);
  for (std::size_t slice = 0; slice < samples.size(); ++slice) {
    if (!stalled[slice]) row.samples.push_back(samples[slice]);
  }
  while (row.test == TestKind::soak && row.samples.size() > max_soak_samples)
    join_shortest_samples(row.samples);
  // This updates a mean over the rounds, which is weighted by their time. `row.window_seconds` still holds
  // only the earlier rounds' time here.
  const auto add_to_mean = [&](double& mean, double value) {
    const double weight = window.seconds() / (row.window_seconds + window.seconds());
    mean = std::isnan(mean) ? value : std::lerp(mean, value, weight);
  };
  add_to_mean(row.foreign_cores, outcome.foreign_cores);
  add_to_mean(row.foreign_cores_node, outcome.foreign_cores_node);
  row.sensors = outcome.sensors;
  row.numa = load.memory_numa;
  row.size_bytes = load.size_bytes;
  row.concurrent_gpus = static_cast<int>(std::ranges::count(round.loads, Maker::gpu, &Load::maker));
  // Keep the smallest share of the planned window in which all streams were busy. `common_share` is NaN
  // before the first round, and std::fmin ignores NaN.
  row.common_share = std::fmin(row.common_share, window.seconds() / round.window_seconds);
  // The first link is the GPU's own. The row keeps the weakest state in which it was seen.
  if (!outcome.links.empty()) row.link = weaker_link(row.link, outcome.links.front());
  if (row.test == TestKind::pipeline) {
    row.chunks = load.chunks;
    row.kernel_seconds = outcome.kernel_seconds;
  }
  summarise_samples(row);
}

/// Stores in a pipeline's measurement how long its upload, its download and both at once would take without
/// the kernel, from earlier rates. It also stores the efficiency, which is the shortest possible time of a
/// pass divided by its real time. For example, if the kernel takes 9.7 ms and both copies at once 10.6 ms, a
/// pass of 11.1 ms has 95%.
void add_pipeline_bounds(Measurement& row, const Step& step, const Progress& progress) {
  const auto seconds_of = [&](TestKind test, Variant variant, Direction direction) {
    const Measurement* earlier = earlier_row(progress, step, row.gpu, test, variant, direction);
    return earlier == nullptr ? unknown_quantity : row.size_bytes / earlier->bytes_per_second;
  };
  row.upload_seconds = seconds_of(TestKind::copy, Variant::none, Direction::h2d);
  row.download_seconds = seconds_of(TestKind::copy, Variant::none, Direction::d2h);
  row.duplex_seconds = seconds_of(TestKind::pipeline, Variant::transfers, Direction::none);
  // If the duplex time is NaN, the efficiency must be too. std::max keeps it, and std::fmax would not.
  const double shortest_pass_seconds = std::max(row.duplex_seconds, row.kernel_seconds);
  // A real pass takes `size_bytes / bytes_per_second`, and this divides by that time.
  row.efficiency = shortest_pass_seconds * row.bytes_per_second / row.size_bytes;
}

/// Returns why a GPU got no samples in the step, although its own load did not fail.
Obstacle why_unsampled(const Step& step, const Progress& progress, GpuPosition gpu) {
  if (Obstacle own = obstacle_to(step, progress.result, gpu); own.cause != Cause::none) return own;
  if (Obstacle load = obstacle_beside(step, progress, gpu); load.cause != Cause::none) return load;
  if (progress.missed_windows >= max_missed_windows) {
    const bool is_beside = step.test == TestKind::beside;
    // In `beside` the other load may be to blame, so the test counts as skipped (`no_load`) and not as
    // failed.
    if (progress.was_stalled) {
      return {is_beside ? Cause::no_load : Cause::stalled,
              "the survey's own process was stopped again and again, so the hardware ran out of work"};
    }
    return {is_beside ? Cause::no_load : Cause::no_window,
            "the streams were never busy together for long enough: is the node short of free cores?"};
  }
  // The only reason left is that the test needs several GPUs, and the others could not take part. If the test
  // does not apply to one of them, it does not apply to this GPU either. Otherwise they were lost or
  // unusable.
  for (const GpuPosition other : step.gpus) {
    if (obstacle_to(step, progress.result, other).cause == Cause::not_applicable) {
      return {Cause::not_applicable, "no other GPU can run it"};
    }
  }
  return {Cause::gpu_dropped, "no other GPU was left to run beside it"};
}

/// Completes a measurement, and stores it where the step's purpose says. A measurement without samples gets
/// the reason for that, and one that failed or was skipped loses its rate. The rows of set-up steps are
/// discarded.
void store_row(Measurement row, const Step& step, Progress& progress) {
  if (row.cause == Cause::none && row.samples.empty()) {
    const Obstacle obstacle = why_unsampled(step, progress, row.gpu);
    set_cause(row, obstacle.cause, obstacle.reason);
  }
  if (row.status != Status::ok) {
    row.bytes_per_second = unknown_quantity;
    row.stop = Stop::none;
  } else if (row.test == TestKind::pipeline) {
    add_pipeline_bounds(row, step, progress);
  }

  // Wrong data are always stored, even from a step whose rates are not.
  if (step.purpose == Purpose::result || row.cause == Cause::data_corrupt) {
    // Files never have the variant `transfers`, which gets here only with wrong data.
    if (row.variant == Variant::transfers) row.variant = Variant::none;
    progress.result.measurements.push_back(std::move(row));
  } else if (step.purpose == Purpose::reference) {
    progress.references.push_back(std::move(row));
  } else if (step.purpose == Purpose::follow_up) {
    store_follow_up(row, progress.result.gpus[row.gpu].follow_ups);
  } else if (step.purpose == Purpose::locality) {
    progress.locality_trials.push_back(std::move(row));
  }
}

/// Stores the current step's measurements, and moves on to the next step. The rows of a repeat are merged
/// into those of the earlier attempt. After the last locality trial, it also chooses each GPU's near NUMA
/// node.
void finish_step(const Plan& plan, Progress& progress) {
  const Step& step = plan.steps[progress.step];
  ++progress.step;
  const std::size_t earlier_rows = progress.result.measurements.size();
  for (Measurement& row : progress.current_rows) {
    row.stop = is_settled(row) ? Stop::settled : Stop::capped;
    store_row(std::move(row), step, progress);
  }
  if (step.attempt != Attempt::first) keep_best_attempt(step, progress.result.measurements, earlier_rows);
  progress.current_rows.clear();
  progress.sampled_rounds = 0;
  progress.missed_windows = 0;
  progress.was_stalled = false;

  const bool stage_goes_on =
      progress.step < plan.steps.size() && stage_name(plan.steps[progress.step]) == stage_name(step);
  const bool was_last_locality_trial = step.purpose == Purpose::locality && !stage_goes_on;
  if (was_last_locality_trial) {
    for (GpuRecord& gpu : progress.result.gpus)
      settle_locality(gpu, progress.result.numa_nodes, progress.locality_trials);
  }
}

/// Whether the step needs no further round, now that one has been sampled. A point of a soak runs for its
/// whole length. An experiment, a repeat and `beside` get one round. Every other step ends when all its rates
/// are exact enough, or after `max_sampled_rounds`.
bool has_enough_samples(const Step& step, const Progress& progress) {
  if (step.test == TestKind::soak) return progress.sampled_rounds >= soak_rounds(step);
  const bool gets_one_round =
      step.purpose == Purpose::follow_up || step.attempt != Attempt::first || step.test == TestKind::beside;
  if (gets_one_round || progress.sampled_rounds >= max_sampled_rounds) return true;
  return std::ranges::all_of(progress.current_rows, [](const Measurement& row) {
    const bool takes_no_part = row.samples.empty() || row.cause != Cause::none;
    return takes_no_part || is_settled(row);
  });
}

bool has_stalls(const Outcome& outcome) { return !outcome.stalls.empty(); }

/// Adds the round's samples to the current rows, and returns whether the step is over. A round gives no
/// samples, and counts as a missed window, if its streams were busy together for under 80% of the window or
/// if more than half of its slices were stalled. The step is over when it has enough samples, or after
/// `max_missed_windows`.
bool sample_round(const Step& step, Progress& progress, const Round& round,
                  std::span<const Outcome> outcomes) {
  // The command is the round's last load. What it moves is not known, so it has no timeline.
  const bool has_command = round.loads.back().maker == Maker::command;
  const auto timed_outcomes = has_command ? outcomes.first(outcomes.size() - 1) : outcomes;
  const Window window = common_window(timed_outcomes, round.window_seconds);
  const std::vector<bool> stalled = stalled_slices(outcomes, window, round.samples);
  const bool is_too_short = window.seconds() < least_common_share * round.window_seconds;
  const bool is_mostly_stalled = 2 * std::ranges::count(stalled, true) > round.samples;
  if (is_too_short || is_mostly_stalled) {
    ++progress.missed_windows;
    if (std::ranges::any_of(outcomes, has_stalls)) progress.was_stalled = true;
    return progress.missed_windows >= max_missed_windows;
  }
  // A soak forgets its misses after each good round. One of its points can have hundreds of rounds, so only
  // misses in a row may end it early.
  if (step.test == TestKind::soak) progress.missed_windows = 0;

  for (std::size_t index = 0; index < outcomes.size(); ++index) {
    const Load& load = round.loads[index];
    if (load.maker != Maker::gpu) continue;
    record_links(progress.result, load.gpu, outcomes[index].links);
    for (Measurement& row : progress.current_rows) {
      if (row.gpu == load.gpu) add_samples(row, round, load, outcomes[index], window, stalled);
    }
  }
  for (Measurement& row : progress.current_rows)
    add_neighbour_rates(row, step, progress, round, outcomes, window);
  ++progress.sampled_rounds;
  return has_enough_samples(step, progress);
}

}  // namespace

std::optional<Round> next_round(const Plan& plan, const Progress& progress) {
  if (progress.step >= plan.steps.size()) return std::nullopt;
  const Step& step = plan.steps[progress.step];
  return size_round(plan, progress, step, able_gpus(step, progress));
}

void absorb_round(const Plan& plan, Progress& progress, const Round& round, std::span<const Outcome> outcomes,
                  double at_seconds) {
  const Step& step = plan.steps[progress.step];
  if (step.purpose == Purpose::pause) progress.planned_seconds += step.seconds;
  // A round without loads did not run, so it uses up no serial number and no time.
  if (!round.loads.empty()) {
    progress.rounds = round.serial;
    progress.planned_seconds += round.lead_seconds + round.window_seconds;
  }
  const bool is_first_round_of_step = progress.current_rows.empty();
  if (is_first_round_of_step) create_rows_of(step, progress, at_seconds);
  const bool failed = record_failures(step, progress, round, outcomes);

  bool is_over = false;
  if (round.loads.empty() || step.purpose == Purpose::setup) {
    is_over = true;  // There is nothing to sample.
  } else if (failed) {
    // The round is tried again without the failed load. But if the step already has samples, it ends, so that
    // samples with and without that load are not mixed.
    is_over = progress.sampled_rounds > 0;
  } else {
    is_over = sample_round(step, progress, round, outcomes);
  }
  if (is_over) finish_step(plan, progress);
}

void keep_unfinished_step(const Plan& plan, Progress& progress) {
  // An unfinished repeat is discarded, because the first attempt's rows are already stored.
  if (progress.step < plan.steps.size() && plan.steps[progress.step].attempt != Attempt::first)
    progress.current_rows.clear();
  for (Measurement& row : progress.current_rows) {
    const bool has_nothing_to_store = row.samples.empty() && row.cause == Cause::none;
    if (has_nothing_to_store) continue;
    row.stop = Stop::interrupted;
    store_row(std::move(row), plan.steps[progress.step], progress);
  }
  progress.current_rows.clear();
}

void drop_gpu(GpuRecord& gpu, Cause cause, const std::string& reason) {
  if (gpu.state != GpuState::ready) return;
  if (cause == Cause::timeout) gpu.state = GpuState::timeout;
  if (cause == Cause::gpu_error) gpu.state = GpuState::error;
  if (cause == Cause::rank_died) gpu.state = GpuState::died;
  const bool is_dropped_now = gpu.state != GpuState::ready;
  if (is_dropped_now) gpu.reason = reason;
}

}  // namespace linksurvey::measure
