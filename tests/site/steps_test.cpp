// How a job starts its steps, and when it ends them.

#include "steps.hpp"

#include "fakes.hpp"
#include "launch.hpp"
#include "linksurvey/support/error.hpp"
#include "support/scratch.hpp"

namespace linksurvey::site {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::Pair;

auto signal_at(int number, double seconds) { return Pair(number, DoubleNear(seconds, 0.5)); }

class Steps : public WithFakes {
 protected:
  Steps() {
    processes.behave = [](const Command&) { return Behaviour{.seconds = for_ever}; };
  }

  Scratch scratch;
  Step step{.result = scratch.path() / "job.h5"};
};

TEST_F(Steps, AStepThatNeverEndsIsKilledAtItsLimit) {
  EXPECT_TRUE(run_steps(context, {step}, 1, 300).at(0).was_killed);
  EXPECT_THAT(processes.started.front().signals,
              ElementsAre(signal_at(SIGTERM, 300), signal_at(SIGKILL, 305)));
}

TEST_F(Steps, AStepThatLingersIsKilledTwentySecondsAfterItsFileIsWritten) {
  clock.on_sleep = [this] {
    if (clock.now >= 12) scratch.write("job.h5", "");
  };
  run_steps(context, {step}, 1, 300);
  EXPECT_THAT(processes.started.front().signals, ElementsAre(signal_at(SIGTERM, 32), signal_at(SIGKILL, 37)));
}

TEST_F(Steps, AStopTellsTheRunningStepsToSaveAndStartsNoMore) {
  clock.on_sleep = [this] { stop = clock.now >= 7; };
  const std::vector<StepEnd> ends = run_steps(context, {step, step, step}, 2, 300);
  ASSERT_EQ(processes.started.size(), 2);
  EXPECT_FALSE(ends.at(2).was_started);
  EXPECT_THAT(processes.started.back().signals,
              ElementsAre(signal_at(SIGUSR1, 7), signal_at(SIGTERM, 27), signal_at(SIGKILL, 32)));
}

TEST_F(Steps, EachStepOfALaterBatchGetsTheWholeLimit) {
  processes.behave = [](const Command&) { return Behaviour{.seconds = 200}; };
  run_steps(context, {step, step, step}, 2, 300);
  EXPECT_NEAR(clock.now, 400, 1);
  EXPECT_THAT(processes.started.back().signals, IsEmpty());
}

TEST_F(Steps, TheTimeForWhichTheJobIsSuspendedDoesNotCount) {
  processes.behave = [](const Command&) { return Behaviour{.seconds = 3700}; };
  clock.on_sleep = [this] {
    if (clock.now > 10 && clock.now < 3600) clock.now += 3600;
  };
  EXPECT_FALSE(run_steps(context, {step}, 1, 300).at(0).was_killed);
}

Launch launch_for(MpiSetup mpi, const std::string& plugin = "") {
  if (mpi.plugins.empty()) mpi.plugins = {"none", "pmi2", "pmix"};
  return choose_launch(Settings{.launcher = "srun", .plugin = plugin}, mpi);
}

TEST(Launch, SuitsThePluginToTheMpiLibrary) {
  EXPECT_EQ(launch_for({"Open MPI v5.0.8"}).plugin, "pmix");
  EXPECT_EQ(launch_for({"MPICH Version: 4.3.2"}).plugin, "pmi2");
  EXPECT_EQ(launch_for({.version = "Open MPI v4.1.4", .plugins = {"pmi2"}}).launcher,
            Launch::Launcher::mpirun);
  EXPECT_EQ(launch_for({}).launcher, Launch::Launcher::none);
  EXPECT_THROW(launch_for({"Open MPI v5.0.8"}, "pmi2"), InputError);
}

TEST(Launch, GivesIntelMpiSlurmsPmiLibraryOrElseUsesMpirun) {
  unsetenv("I_MPI_PMI_LIBRARY");
  const std::string intel = "Intel(R) MPI Library 2021.11 for Linux* OS";
  const Launch launch = launch_for({.version = intel, .slurm_pmi2 = "/opt/slurm/lib/libpmi2.so"});
  EXPECT_EQ(launch.launcher, Launch::Launcher::srun);
  EXPECT_EQ(launch_on_all(launch, {{"n1", 8}}, true, "").variables.at("I_MPI_PMI_LIBRARY"),
            "/opt/slurm/lib/libpmi2.so");
  EXPECT_EQ(launch_for({intel}).launcher, Launch::Launcher::mpirun);
}

TEST(Launch, TellsAnOpenMpiThatWasMovedWhereItIs) {
  unsetenv("OPAL_PREFIX");
  const Scratch hpcx;
  hpcx.write("share/openmpi/help-mpi-api.txt", "");
  EXPECT_EQ(launch_for({"Open MPI v4.1.7rc1", hpcx.path() / "lib/libmpi.so.40"}).variables.at("OPAL_PREFIX"),
            hpcx.path().string());
  EXPECT_THAT(launch_for({"Open MPI v4.1.4", hpcx.path() / "lib/x86_64-linux-gnu/libmpi.so.40"}).variables,
              IsEmpty());
}

}  // namespace
}  // namespace linksurvey::site
