#pragma once

#include <functional>
#include <string>
#include <vector>

#include "linksurvey/measure/round.hpp"
#include "linksurvey/model/node.hpp"

namespace linksurvey::measure {

/// How the leader of a node waits for a load without losing touch with its ranks.
struct LoadWaiter {
  double allowed_seconds = 0;  ///< A load that is silent for longer is given up
  /// Lets that much time pass. It throws if the run has to end early.
  std::function<void(double seconds)> wait;
};

/// The devices and programs of one node that can load a GPU's uplink: NICs, drives and the user's command.
///
/// The node's leader drives them. No call blocks except through `LoadWaiter::wait`, and a load that cannot
/// start, hangs or crashes only gives an outcome with `Cause::no_load` and the reason. `prepare` and `finish`
/// return one outcome for each load of the round that no GPU makes, in the round's order. The destructor
/// stops whatever still runs.
class Contenders {
 public:
  virtual ~Contenders() = default;

  /// Adds to each NIC and drive its name, its link, and whether it can be loaded. This starts no load.
  virtual void describe(std::vector<Neighbour>& neighbours) = 0;

  /// Returns why the scratch folder cannot be used at all, such as that it does not exist. Returns empty text
  /// if there is no such problem.
  virtual std::string scratch_problem() const { return {}; }

  /// Opens the NICs, writes the scratch file, or starts the command and gives it time to start its load, so
  /// that this slow work does not overlap a window. What an earlier round has done is not done again. If the
  /// round has a window, the loads are under way when this returns.
  virtual std::vector<Outcome> prepare(const Round& round, const LoadWaiter& waiter) = 0;

  /// Tells the prepared loads that their window opens at `opens_at` (monotonic_seconds), and returns at once.
  virtual void start(const Round& round, double opens_at) = 0;

  /// Waits for the loads and verifies their data. Timelines have `Direction::none`, and count the payload
  /// once. The command has no timeline, and fails if it has exited.
  virtual std::vector<Outcome> finish(const Round& round, const LoadWaiter& waiter) = 0;

  /// Stops the command and its children, and frees the buffers and the scratch file.
  virtual void release(const LoadWaiter& waiter) = 0;
};

}  // namespace linksurvey::measure
