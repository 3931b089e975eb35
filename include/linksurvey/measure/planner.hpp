#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "linksurvey/measure/plan.hpp"
#include "linksurvey/measure/round.hpp"

namespace linksurvey::measure {

/// How far a node has come through its plan, and all that it has found.
struct Progress {
  NodeResult result;
  std::vector<Measurement> references;  ///< Rates that later steps need, but that are not stored
  std::vector<Measurement> locality_trials;
  std::uint32_t rounds = 0;
  double planned_seconds = 0;  ///< The length of the rounds and pauses so far

  /// The loads of NICs, drives and the command that have failed, by maker and address, with the reason. They
  /// are not tried again.
  std::map<std::pair<Maker, std::string>, std::string> lost_loads;

  /// The current step, and its state.
  std::size_t step = 0;
  std::vector<Measurement> current_rows;  ///< Its measurements, with the samples that they have so far
  int sampled_rounds = 0;
  int missed_windows = 0;    ///< Rounds that gave too few samples to count
  bool was_stalled = false;  ///< Whether the survey's own process stood still in one of those
};

/// Returns the next round of the current step, or nothing at the end of the plan. If no GPU can run the step,
/// the round has no loads, and `absorb_round` then stores the reason.
std::optional<Round> next_round(const Plan& plan, const Progress& progress);

/// Adds the results of `round`, which began `at_seconds` into the run, and moves on to the next step if this
/// one is over. There is one outcome for each load. If one load could not be prepared, the round did not run,
/// and the outcomes of the others are empty.
void absorb_round(const Plan& plan, Progress& progress, const Round& round, std::span<const Outcome> outcomes,
                  double at_seconds);

/// Stores what the current step has sampled so far, for a run that stops early.
void keep_unfinished_step(const Plan& plan, Progress& progress);

/// Takes a ready GPU out of the survey, by setting its state and reason, if `cause` is a hang, a CUDA error
/// or the death of its rank. With any other cause the GPU stays ready. A GPU that is already out keeps its
/// first reason.
void drop_gpu(GpuRecord& gpu, Cause cause, const std::string& reason);

}  // namespace linksurvey::measure
