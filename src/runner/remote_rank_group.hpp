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
    bool dead = false;  ///< Set by `notice_deaths`, once the rank is known to have died by itself
  };

  /// Hands the request to the leader's own worker, or sends it to another rank. A dead rank is sent nothing.
  void send_request(const Watched& member, NumberedRequest request);
  /// Returns a reply that is waiting from another rank. If there is none, it waits up to `seconds`, and
  /// returns a reply only if the leader's own worker gives one. Other replies that come meanwhile are left to
  /// the next call.
  std::optional<Received<NumberedReply>> next_reply(double seconds);
  /// Marks the members that have newly died by themselves, and calls `on_death` for each.
  void notice_deaths();
  /// Sends heartbeats and notices deaths. After a stop signal it throws RunEnded, unless a rank is dead but
  /// not yet recorded. Then a later call throws.
  void keep_in_touch();
  /// Whether a rank is dead but not yet recorded. A launcher stops all ranks when one dies, so the leader
  /// must record that death before it obeys a stop signal.
  bool has_unrecorded_death();

  Transport& transport_;
  HeartbeatMonitor& heartbeat_;
  Worker* own_worker_;
  Clock clock_;
  std::vector<Watched> members_;
  std::uint32_t last_number_ = 0;
};

}  // namespace linksurvey::runner
