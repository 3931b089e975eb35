#include "liveness.hpp"

#include <gmock/gmock.h>
#include <sys/wait.h>

#include <csignal>

#include "support/scratch.hpp"
#include "test_transport.hpp"

namespace linksurvey::runner {
namespace {

constexpr double timeout = 5;
constexpr Rank follower_rank{1};

class Liveness : public testing::Test {
 protected:
  /// Lets time pass in steps as short as those of a waiting rank.
  void pass(double seconds, const std::function<void()>& poll) {
    for (const double end = now + seconds; now < end;) {
      now += 0.01;
      poll();
    }
  }
  void both_tick(double seconds) {
    pass(seconds, [&] {
      follower.tick();
      leader.tick();
    });
  }

  double now = 1000;
  Clock clock = [this] { return now; };
  TestTransport::Job job;
  TestTransport leader_transport{job, rank_zero};
  TestTransport follower_transport{job, follower_rank};
  HeartbeatMonitor leader{leader_transport, {follower_rank}, timeout, clock};
  HeartbeatMonitor follower{follower_transport, {rank_zero}, timeout, clock};
};

TEST_F(Liveness, AWaitLeavesOutTheWaitersOwnPause) {
  WaitClock waited(clock);
  pass(2, [&] { waited.seconds(); });
  now += 3600;
  EXPECT_NEAR(waited.seconds(), 2, 0.3);
}

TEST_F(Liveness, ARankIsSilentFromItsTimeoutUntilItIsHeardAgain) {
  both_tick(60);
  EXPECT_FALSE(leader.is_silent(follower_rank));
  pass(0.75 * timeout, [&] { leader.tick(); });
  EXPECT_FALSE(leader.is_silent(follower_rank));
  pass(0.3 * timeout, [&] { leader.tick(); });
  EXPECT_TRUE(leader.is_silent(follower_rank));
  both_tick(timeout / 4);
  EXPECT_FALSE(leader.is_silent(follower_rank));
}

TEST_F(Liveness, SuspendingEveryRankSilencesNone) {
  both_tick(1);
  now += 3600;
  leader.tick();
  EXPECT_FALSE(leader.is_silent(follower_rank));
}

TEST_F(Liveness, AStopIsPassedOnWithoutWaitingForTheNextHeartbeat) {
  // In a process of its own, since a stop cannot be taken back.
  const auto stop_and_listen = [&] {
    both_tick(0.1);
    request_stop();
    follower.tick();
    const auto heard = receive<Heartbeat>(leader_transport);
    std::_Exit(heard && heard->message.stop ? 0 : 1);
  };
  EXPECT_EXIT(stop_and_listen(), testing::ExitedWithCode(0), "");
}

class Death : public Liveness {
 protected:
  ~Death() override {
    kill(child.pid, SIGKILL);
    waitpid(child.pid, nullptr, 0);
  }

  static ProcessId start_child() {
    const int pid = fork();
    if (pid == 0) {
      for (;;) pause();
    }
    if (pid < 0) std::abort();
    return {pid, this_process().pid_space};
  }
  /// Leaves it a zombie, as a launcher that is slow to reap does.
  void kill_child() const {
    kill(child.pid, SIGKILL);
    siginfo_t ended{};
    waitid(P_PID, child.pid, &ended, WEXITED | WNOWAIT);
  }
  bool recorded_after(double seconds) {
    pass(seconds, [&] { watch.died_by_itself(); });
    return watch.died_by_itself();
  }

  ProcessId child = start_child();
  DeathWatch watch{child, clock};
};

TEST_F(Death, IsRecordedOnceOutlivedAndBeforeTheLauncherKillsTheRest) {
  EXPECT_FALSE(recorded_after(1));
  kill_child();
  EXPECT_FALSE(recorded_after(0.2));
  EXPECT_TRUE(watch.is_dead());
  EXPECT_TRUE(recorded_after(0.3));
}

TEST_F(Death, IsNotRecordedByARankThatWasFrozenMeanwhile) {
  kill_child();
  now += 60;
  EXPECT_FALSE(recorded_after(10));
}

TEST_F(Death, IsNeverAssumedOfAProcessInAnotherNamespace) {
  kill_child();
  EXPECT_FALSE(has_died({child.pid, "elsewhere"}));
}

TEST(PartWatch, ANodeIsSilentOnceItsPartStopsChanging) {
  const Scratch scratch;
  PartWatch watch(scratch.write("n1.part", "1"), {.unchanged_seconds = 8, .unseen_seconds = 100});
  EXPECT_FALSE(watch.is_silent(1));
  EXPECT_FALSE(watch.is_silent(8));
  scratch.write("n1.part", "12");
  EXPECT_FALSE(watch.is_silent(9));
  EXPECT_FALSE(watch.is_silent(16));
  EXPECT_TRUE(watch.is_silent(17));
}

TEST(PartWatch, APartThatCannotBeSeenGetsTheLongerTimeout) {
  PartWatch watch("absent.part", {.unchanged_seconds = 8, .unseen_seconds = 100});
  EXPECT_FALSE(watch.is_silent(99));
  EXPECT_TRUE(watch.is_silent(100));
}

}  // namespace
}  // namespace linksurvey::runner
