#pragma once

#include "linksurvey/runner/rank_group.hpp"
#include "liveness.hpp"
#include "worker.hpp"

namespace linksurvey::runner {

/// The ranks of one node, seen from its leader.
class RemoteRankGroup final : public RankGroup {
 public:
  /// `own_worker` may be null if the leader is not among `members`.
  RemoteRankGroup(Transport& transport, HeartbeatMonitor& heartbeat, Worker* own_worker,
                  const std::vector<Member>& members, Clock clock = monotonic_seconds);

  int size() const override { return static_cast<int>(members_.size()); }
  double now() const override { return clock_(); }
  std::vector<Reply> ask(std::vector<RankRequest> requests, double allowed_seconds) override;
  void wait(double seconds) override;

  /// False once a rank has died or has stopped its heartbeat. One whose device hangs is still alive.
  bool ranks_alive() const;

 private:
  struct Watched {
    Rank rank;
    DeathWatch watch;
    bool dead = false;
  };

  void send_request(const Watched& member, NumberedRequest request);
  /// The next reply from any member, the leader's own worker included, if one comes within that time.
  std::optional<Received<NumberedReply>> next_reply(double seconds);
  void notice_deaths();
  /// Sends heartbeats and notices deaths. Throws RunEnded after a stop signal.
  void keep_in_touch();
  /// Whether a rank is dead but not yet recorded. A launcher stops all ranks when one dies, so the leader
  /// must record that death before it obeys a stop signal.
  bool has_undecided_death();

  Transport& transport_;
  HeartbeatMonitor& heartbeat_;
  Worker* own_worker_;
  Clock clock_;
  std::vector<Watched> members_;
  std::uint32_t last_number_ = 0;
};

}  // namespace linksurvey::runner
