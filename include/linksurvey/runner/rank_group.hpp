#pragma once

#include <functional>
#include <vector>

#include "linksurvey/runner/device_server.hpp"

namespace linksurvey::runner {

struct RankRequest {
  int member = 0;
  Request request;
};

/// Thrown by a group whose run has to end early.
struct RunEnded {
  Ending ending;
};

/// The ranks of one node, as its leader sees them.
class RankGroup {
 public:
  virtual ~RankGroup() = default;

  virtual int size() const = 0;

  /// Seconds on the clock that its devices share.
  virtual double now() const = 0;

  /// Sends each request to its member, and returns the replies in the order of the requests. No member may
  /// have more than one. The reply is a failed one if the member is dead, or has not answered in
  /// `allowed_seconds`. Throws RunEnded if the run has to end early.
  virtual std::vector<Reply> ask(std::vector<RankRequest> requests, double allowed_seconds) = 0;

  /// Waits that long, and keeps up the heartbeats meanwhile. Like `ask`, it may throw RunEnded.
  virtual void wait(double seconds) = 0;

  /// Called as soon as a member has died, because the launcher kills the other ranks a second later.
  std::function<void(int member)> on_death;
};

/// The group for `simulate` and dry runs. Its members are device servers in this process, which are called
/// one after another. Its clock is simulated, so nothing ever waits or times out.
class LocalRankGroup final : public RankGroup {
 public:
  LocalRankGroup(measure::Machine& machine, int members);

  int size() const override { return static_cast<int>(servers_.size()); }
  double now() const override { return clock_; }
  std::vector<Reply> ask(std::vector<RankRequest> requests, double allowed_seconds) override;
  void wait(double seconds) override { clock_ += seconds; }

 private:
  std::vector<DeviceServer> servers_;
  double clock_ = 0;
  double prepared_window_seconds_ = 0;
  bool rank_died_ = false;
};

}  // namespace linksurvey::runner
