#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "linksurvey/measure/settings.hpp"
#include "linksurvey/model/metric.hpp"
#include "linksurvey/model/result.hpp"

namespace linksurvey::measure {

enum class Purpose {
  result,     ///< Its rates are stored
  reference,  ///< A later step needs its rates, which are not stored
  locality,   ///< It finds the near NUMA node, where the topology does not show it
  follow_up,  ///< It is an experiment that looks for the cause of a slow copy
  setup,      ///< All GPUs prepare for the next test at once, which is quicker than one after another
  pause,      ///< Nothing runs, so that a short slowdown of the host can pass
};

enum class Attempt {
  first,
  second,  ///< Straight after the plan
  retest,  ///< After a pause
};

/// One test on one set of GPUs. Its round is repeated until the rates are exact enough.
struct Step {
  Purpose purpose = Purpose::result;
  TestKind test = TestKind::copy;
  Variant variant = Variant::none;
  Scope scope = Scope::solo;
  Placement placement = Placement::near;
  Direction direction = Direction::none;
  GpuList gpus;
  NumaId numa = no_numa;         ///< In host-memory and locality steps, the NUMA node that counts as near
  NumaId tested_numa = no_numa;  ///< In host-memory steps, the NUMA node whose memory is read or written
  std::uint64_t size_bytes = 0;  ///< In a sweep, the size of one copy
  double seconds = 0;            ///< The length of a pause, or of one point of a soak
  Attempt attempt = Attempt::first;
};

struct Plan {
  std::uint64_t buffer_bytes = 0;
  std::vector<Step> steps;
  double window_seconds = 0;
  bool heat = false;
  int work_queues = 0;
  double beside_wait_seconds = 0;

  /// Adds a step at the end of a plan that is not empty. If the step before it has the other placement, a
  /// set-up step is put between the two, which moves the buffers of `setup_gpus`.
  void append(Step step, const GpuList& setup_gpus);
};

/// Returns the steps that are known before anything is measured: the locality trials, the near tests, the far
/// tests and the soak, in that order. Further pairs, repeats and experiments are added during the run. A node
/// without GPUs gets no steps.
Plan make_plan(const Settings& settings, const NodeResult& node);

/// Whether the step is a locality trial, or the set-up for one. A trial copies from one NUMA node, to find
/// out whether that is the GPU's near node.
bool finds_locality(const Step& step);

/// Whether `row` is one of the results that `step` measures. It is false for a step whose rates are not
/// stored.
bool gives_row(const Step& step, const Measurement& row);

/// Inserts an upload and a download step for one more pair of GPUs, if the results so far suggest that those
/// two share a link. `next` is the index of the next step to run, and the new steps go there. This is called
/// after every round, and does nothing unless the last planned step of near pairs has just ended.
void add_next_pair(Plan& plan, std::size_t next, const NodeResult& node);

/// The name of a group of steps in progress lines and dry runs, such as "copy alone near".
std::string stage_name(const Step& step);

/// The name of one step in error messages, such as "copy h2d alone near".
std::string step_name(const Step& step);

/// Returns the rows of `test_schedule` that the settings ask for at that placement, in running order. The
/// soak is not among them.
std::vector<ScheduledTest> tests_to_run(const Settings& settings, Placement placement);

/// Returns the directions of a test that each get a step of their own. That is `h2d` and `d2h` for a one-way
/// test, and `d2d` for a copy inside the GPU. A test that runs both ways at once, such as duplex, or that has
/// no direction, such as latency, has only `none`.
std::vector<Direction> step_directions(TestKind test);

}  // namespace linksurvey::measure
