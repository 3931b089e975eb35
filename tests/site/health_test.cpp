// The decisions and the deadlines of the health check, with a judge that gives the verdicts which a test
// lists.

#include <deque>

#include "examination.hpp"
#include "fakes.hpp"
#include "support/scratch.hpp"

namespace linksurvey::site {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

const NodeStatus passes{.standing = check::Status::pass};
const NodeStatus warns{.standing = check::Status::warn};
const NodeStatus is_slow{.standing = check::Status::fail};
const NodeStatus is_broken{.standing = check::Status::fail, .fails_by_fact = true};
const NodeStatus may_be_slow{.standing = check::Status::incomplete, .has_unconfirmed_rate = true};

class Health : public WithFakes {
 protected:
  Health() {
    setenv("SLURMD_NODENAME", "n1", 1);
    for (const char* name : {"LINKSURVEY_REPEAT_PAUSE", "SLURM_SCRIPT_CONTEXT"}) unsetenv(name);
    processes.behave = [this](const Command& command) -> Behaviour {
      if (command.words.front() == "examiner") return examiner_;
      if (command.words.at(1) == "run") {
        run_times.push_back(clock.now);
        return {.seconds = run_seconds};
      }
      const bool lists_a_process = command.words.front() == "nvidia-smi" && clock.now >= busy_from;
      return {.seconds = query_seconds, .output = lists_a_process ? "1\n" : ""};
    };
  }

  /// Runs the examiner, and then its parent over the same stretch of time. Returns the exit status.
  int check(std::deque<NodeStatus> verdicts) {
    clock.now = 0;
    printed.clear();
    run_times.clear();
    examine_node(context, options, [&](const std::filesystem::path&) {
      const NodeStatus status = verdicts.at(0);
      verdicts.pop_front();
      return HealthVerdict{status, "the verdict", "the metrics", {"the finding"}};
    });
    return listen_to({.seconds = clock.now, .output = printed});
  }

  int listen_to(const Behaviour& examiner) {
    examiner_ = examiner;
    clock.now = 0;
    printed.clear();
    return check_health(context, options, {"examiner"});
  }

  bool remembers_failure() const { return exists(scratch.path() / "n1.failure"); }

  Scratch scratch;
  HealthOptions options{.state = scratch.path()};
  double run_seconds = 1;
  double query_seconds = 0;
  double busy_from = for_ever;
  std::vector<double> run_times;

 private:
  Behaviour examiner_;
};

TEST_F(Health, AnUnconfirmedRateGetsASecondRunTenSecondsLater) {
  EXPECT_EQ(check({may_be_slow, passes}), 0);
  ASSERT_EQ(run_times.size(), 2);
  EXPECT_NEAR(run_times[1] - run_times[0], run_seconds + 10, 0.1);
  EXPECT_EQ(check({may_be_slow, is_slow}), 1);
}

TEST_F(Health, AConfirmedRateNeedsNoSecondRun) {
  EXPECT_EQ(check({is_slow}), 1);
  EXPECT_EQ(run_times.size(), 1);
}

TEST_F(Health, ASecondRunThatMightBeCutOffIsNotStarted) {
  run_seconds = 25;
  EXPECT_EQ(check({may_be_slow}), 0);
  EXPECT_THAT(printed, HasSubstr("no time left to measure a low rate again"));
  EXPECT_EQ(processes.started.back().command.words.front(), "logger");
}

TEST_F(Health, OtherWorkExcusesALowRateAndNeverAFact) {
  EXPECT_EQ(check({{.standing = check::Status::fail, .is_disturbed = true}}), 0);
  busy_from = 0.5;
  EXPECT_EQ(check({is_slow}), 0);
  EXPECT_THAT(printed, HasSubstr("became busy"));
  EXPECT_EQ(check({{.standing = check::Status::fail, .fails_by_fact = true, .is_disturbed = true}}), 1);
  EXPECT_TRUE(remembers_failure());
}

TEST_F(Health, CriteriaWithoutAClassForTheNodeAreAnErrorThatDrainsOnlyAFaultyNode) {
  const NodeStatus unmatched{.standing = check::Status::incomplete, .criteria_mismatch = "no class"};
  EXPECT_EQ(check({unmatched}), 2);
  EXPECT_THAT(processes.started.back().command.words, testing::Contains("daemon.err"));
  setenv("SLURM_SCRIPT_CONTEXT", "epilog_slurmd", 1);
  EXPECT_EQ(check({unmatched}), 0);
  EXPECT_FALSE(remembers_failure());
  EXPECT_EQ(check({{.standing = check::Status::fail, .criteria_mismatch = "no class"}}), 1);
}

TEST_F(Health, OnlyAPassClearsAFailure) {
  EXPECT_EQ(check({warns}), 0);
  EXPECT_EQ(check({is_broken}), 1);
  EXPECT_EQ(check({warns}), 1);
  EXPECT_THAT(printed,
              HasSubstr("to accept this warning, remove " + (scratch.path() / "n1.failure").string()));
  EXPECT_EQ(check({{.standing = check::Status::incomplete}}), 1);
  EXPECT_EQ(check({passes}), 0);
  EXPECT_FALSE(remembers_failure());
}

TEST_F(Health, ARehearsalIsMarkedAndNeitherMakesNorClearsARealFailure) {
  options.scenario = "nodes.toml";
  EXPECT_EQ(check({is_broken}), 1);
  EXPECT_THAT(printed, StartsWith("linksurvey (simulated): "));
  EXPECT_FALSE(remembers_failure());

  options.scenario = "";
  EXPECT_EQ(check({warns}), 0);
  EXPECT_EQ(check({is_broken}), 1);
  options.scenario = "nodes.toml";
  EXPECT_EQ(check({passes}), 1);
  EXPECT_THAT(printed, StartsWith("linksurvey: the verdict"));
  EXPECT_TRUE(remembers_failure());
}

TEST_F(Health, GivesTheVerdictOnWhatWasSavedWithin55SecondsIfEveryCommandHangs) {
  setenv("SLURM_SCRIPT_CONTEXT", "epilog_slurmd", 1);
  options.timeout = "60";
  run_seconds = for_ever;
  query_seconds = for_ever;
  EXPECT_EQ(check({is_broken}), 1);
  EXPECT_LT(clock.now, 55);
  const auto run =
      std::ranges::find_if(processes.started, [](const auto& one) { return one.command.words[1] == "run"; });
  EXPECT_THAT(run->command.words, testing::Contains("30")) << "the timeout must fit within the run";
}

TEST_F(Health, AnswersWithin55SecondsIfTheExaminerHangs) {
  query_seconds = for_ever;
  EXPECT_EQ(listen_to({.seconds = for_ever}), 2);
  EXPECT_THAT(said, HasSubstr("did not end in time"));

  setenv("SLURM_SCRIPT_CONTEXT", "epilog_slurmd", 1);
  EXPECT_EQ(listen_to({.seconds = for_ever}), 0);
  EXPECT_EQ(listen_to({.seconds = for_ever, .output = "remembered linksurvey: fail\n"}), 1);
  EXPECT_LT(clock.now, 55);
  options.seconds_spent = 20;
  EXPECT_EQ(listen_to({.seconds = for_ever, .output = "remembered linksurvey: fail\n"}), 1);
  EXPECT_LT(clock.now, 35);
  options = {.deadline = "25"};
  EXPECT_EQ(listen_to({.seconds = for_ever, .output = "remembered linksurvey: fail\n"}), 1);
  EXPECT_LT(clock.now, 25);
}

}  // namespace
}  // namespace linksurvey::site
