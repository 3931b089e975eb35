// Whole submissions against a fake Slurm: large fleets, each kind of limit, and what happens when.

#include <fmt/ranges.h>

#include <random>

#include "fakes.hpp"
#include "linksurvey/site/commands.hpp"
#include "results_folder.hpp"
#include "slurm_text.hpp"
#include "support/refusal.hpp"
#include "support/scratch.hpp"

namespace linksurvey::site {
namespace {

using testing::AllOf;
using testing::Each;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Le;
using testing::SizeIs;
using testing::UnorderedElementsAre;

constexpr const char* no_such_configuration = "Requested node configuration is not available";

class Submit : public WithFakes {
 protected:
  Submit() {
    setenv("LINKSURVEY_JOBSCRIPTS", LINKSURVEY_SOURCE_DIR "/jobscripts", 1);
    // The site's settings are really read from survey.sbatch. A survey is planned to take 21 s.
    processes.behave = [](const Command& command) -> Behaviour {
      if (command.words.front() != "/bin/bash") return {.output = R"({"seconds": 21})"};
      return {.output = run_command(system_processes(), system_clock(), command).output};
    };
    request.given.variables[partitions_key] = "gpu";
  }

  int run() { return submit(context, request); }

  std::vector<std::string> running_nodes() const {
    std::vector<std::string> nodes;
    for (const FakeJob& job : slurm.surveys("RUNNING"))
      std::ranges::copy(job.nodes(), std::back_inserter(nodes));
    std::ranges::sort(nodes, host_before);
    return nodes;
  }

  std::vector<long> of_running_jobs(const std::string& option) const {
    std::vector<long> numbers;
    for (const FakeJob& job : slurm.surveys("RUNNING")) numbers.push_back(job.number(option));
    return numbers;
  }

  std::vector<std::string> running_lists() const {
    std::vector<std::string> lists;
    for (const FakeJob& job : slurm.surveys("RUNNING")) lists.push_back(job.option("--nodelist"));
    return lists;
  }

  /// Holds jobs as a GrpTRES of that many nodes does, of which other users have `used`.
  void share_a_limit(long limit, long used = 0) {
    slurm.holds = [this, limit, used](const FakeJob& job) {
      return job.is_survey() && used + std::ssize(running_nodes()) + job.number("--nodes") > limit
                 ? "AssocGrpGRES"
                 : "";
    };
  }

  Scratch scratch;
  std::filesystem::path folder = scratch.path() / "results";
  SubmitRequest request{.folder = folder};
};

TEST_F(Submit, PutsEachOfTenThousandNodesInOneSmallJob) {
  slurm.add_partition("gpu", "n[1-10000]");
  EXPECT_EQ(run(), 0);
  EXPECT_EQ(running_nodes(), expand_hostlist("n[1-10000]"));
  EXPECT_THAT(of_running_jobs("--nodes"), AllOf(SizeIs(157), Each(Le(64))));
  EXPECT_THAT(slurm.pending_with("--dependency"), SizeIs(1));
  EXPECT_THAT(slurm.pending_with("--begin"), IsEmpty());
  EXPECT_EQ(slurm.submissions, 157 + 3) << "the watch job, the trial job and the merge job";
}

TEST_F(Submit, LearnsLimitsOnNodesTimeAndMemoryFromOneJob) {
  slurm.add_partition("gpu", "n[1-1024]");
  slurm.holds = [](const FakeJob& job) {
    if (job.number("--time") > 10) return "QOSMaxWallDurationPerJobLimit";
    if (job.number("--nodes") > 20) return "PartitionNodeLimit";
    const long memory = job.number("--mem");
    return job.is_survey() && (memory == 0 || memory > 600'000) ? "MaxMemPerLimit" : "";
  };
  EXPECT_EQ(run(), 0);
  EXPECT_EQ(running_nodes(), expand_hostlist("n[1-1024]"));
  EXPECT_THAT(of_running_jobs("--nodes"), Each(16));
  EXPECT_THAT(of_running_jobs("--time"), Each(8));
  EXPECT_THAT(of_running_jobs("--mem"), Each(500'000));
  EXPECT_THAT(slurm.surveys("CANCELLED"), SizeIs(7));
  EXPECT_EQ(slurm.pending_with("--dependency").at(0).number("--time"), 8);
}

TEST_F(Submit, LearnsTheSameFromASlurmThatRefuses) {
  slurm.add_partition("gpu", "n[1-128]");
  slurm.refuses = [](const FakeJob& job) {
    if (job.number("--time") > 10) return "Requested time limit is invalid (missing or exceeds some limit)";
    return job.number("--nodes") > 20 ? "QOSGrpGRES; Job violates accounting/QOS policy" : "";
  };
  EXPECT_EQ(run(), 0);
  EXPECT_THAT(of_running_jobs("--nodes"), AllOf(SizeIs(8), Each(16)));
}

TEST_F(Submit, WaitsForTheSchedulerToNameTheLimitButNotForEver) {
  slurm.add_partition("gpu", "n[1-4]");
  slurm.holds = [this](const FakeJob& job) {
    if (job.number("--time") <= 20) return "";
    return clock.now < 60 ? "PartitionConfig" : "PartitionTimeLimit";
  };
  EXPECT_EQ(run(), 0);
  EXPECT_THAT(running_lists(), UnorderedElementsAre("n[1-4]"));

  request.folder = scratch.path() / "other";
  slurm.holds = [](const FakeJob&) { return "None"; };
  const double start = clock.now;
  EXPECT_EQ(run(), 0);
  EXPECT_NEAR(clock.now - start, 42, 2) << "20 s for the survey job, and 20 s for the trial job";
  EXPECT_THAT(slurm.pending_with("--begin"), SizeIs(1));
}

TEST_F(Submit, SplitsJobsThatAreLargerThanASharedLimit) {
  slurm.add_partition("gpu", "n[1-128]");
  share_a_limit(20);
  EXPECT_EQ(run(), 0);
  EXPECT_THAT(running_nodes(), SizeIs(16));
  ASSERT_THAT(slurm.surveys("PENDING"), SizeIs(7));
  for (const FakeJob& job : slurm.surveys("PENDING")) EXPECT_EQ(job.number("--nodes"), 16);
}

TEST_F(Submit, LeavesJobsWholeWhereOtherUsersHoldTheSharedLimit) {
  slurm.add_partition("gpu", "n[1-640]");
  slurm.add_partition("other", "m1");
  slurm.state.nodes["m1"].states = {"ALLOCATED"};
  share_a_limit(100, 100);
  EXPECT_EQ(run(), 0);
  EXPECT_THAT(slurm.surveys("PENDING"), SizeIs(9 + 7)) << "only the first job is halved, down to one node";
  EXPECT_THAT(said, HasSubstr("AssocGrpGRES"));
}

TEST_F(Submit, GivesUpOnASharedLimitThatIsSmallerThanOneNode) {
  slurm.add_partition("gpu", "n[1-640]");
  share_a_limit(0);
  EXPECT_THAT(refusal([this] { run(); }), HasSubstr("nothing was submitted"));
  EXPECT_THAT(said, HasSubstr("could never start: AssocGrpGRES"));
  EXPECT_THAT(slurm.surveys("PENDING"), IsEmpty());
  EXPECT_LE(slurm.submissions, 50);
}

TEST_F(Submit, TheWatchJobSplitsAJobWhoseLimitShowsOnlyOnceItsNodesAreFree) {
  slurm.add_partition("gpu", "n[1-8]");
  slurm.holds = [](const FakeJob&) { return "Resources"; };
  EXPECT_EQ(run(), 0);
  ASSERT_THAT(slurm.pending_with("--begin"), SizeIs(1));

  slurm.holds = [](const FakeJob& job) { return job.number("--nodes") > 4 ? "QOSMaxGRESPerJob" : ""; };
  EXPECT_EQ(follow_up_folder(context, folder), 0);
  EXPECT_THAT(running_lists(), UnorderedElementsAre("n[1-4]", "n[5-8]"));
  const std::vector<FakeJob> running = slurm.surveys("RUNNING");
  const std::vector<FakeJob> merges = slurm.pending_with("--comment");
  ASSERT_THAT(merges, SizeIs(1));
  EXPECT_EQ(merges[0].option("--dependency"),
            fmt::format("afterany:{}:{}", running[0].entry.id, running[1].entry.id));
}

TEST_F(Submit, FindsTheNodesThatSlurmRefusesWhereverTheyStand) {
  slurm.add_partition("gpu", "n[1-64]");
  slurm.refuses = [](const FakeJob& job) {
    if (!job.is_survey()) return "";
    const bool has_odd_node = std::ranges::any_of(job.nodes(), [](const std::string& name) {
      return std::stoi(name.substr(1)) <= 20 || name == "n50";
    });
    return has_odd_node ? no_such_configuration : "";
  };
  EXPECT_EQ(run(), 2);
  EXPECT_EQ(running_nodes(), expand_hostlist("n[21-49,51-64]"));
  EXPECT_THAT(said, HasSubstr("n50 will not be tested: sbatch refused the job"));
}

TEST_F(Submit, StopsSplittingAndNamesTheCauseWhereNoWholeNodeIsAllowed) {
  slurm.add_partition("gpu", "n[1-10000]");
  slurm.places_small_jobs = true;
  slurm.refuses = [](const FakeJob& job) { return job.is_survey() ? no_such_configuration : ""; };
  EXPECT_THAT(refusal([this] { run(); }), HasSubstr("nothing was submitted"));
  EXPECT_THAT(said, HasSubstr("MaxCPUsPerNode"));
  EXPECT_LE(slurm.submissions, 50);
  EXPECT_THAT(slurm.pending_with("--comment"), IsEmpty());
  EXPECT_FALSE(ResultsFolder(folder).holds_submission());
  EXPECT_TRUE(is_empty(folder / "expected"));
}

TEST_F(Submit, TriesANodeInTheNextPartitionThatHasIt) {
  slurm.add_partition("closed", "n[1-4]");
  slurm.add_partition("open", "n[1-3]");
  slurm.holds = [](const FakeJob& job) {
    return job.option("--partition") == "closed" ? "AccountNotAllowed" : "";
  };
  request = {.nodes = "n[1-4]", .folder = folder};
  EXPECT_EQ(run(), 2);
  EXPECT_THAT(printed, HasSubstr("surveys n[1-3] in open"));
  EXPECT_THAT(said, HasSubstr("n4 will not be tested"));
}

TEST_F(Submit, KeepsEachJobWithinOneIslandOrBlock) {
  slurm.add_partition("gpu", "n[1-41]");
  slurm.state.topologies[""] = parse_topology(
      "SwitchName=leaf1 Level=0 LinkSpeed=1 Nodes=n[1-10]\n"
      "SwitchName=spine Level=1 LinkSpeed=1 Nodes=n[1-20] Switches=leaf[1-2]\n"
      "SwitchName=leaf2 Level=0 LinkSpeed=1 Nodes=n[11-20]\n"
      "SwitchName=apart Level=0 LinkSpeed=1 Nodes=n[21-40]\n");
  slurm.add_partition("racks", "r[1-36]");
  slurm.state.partitions.back().topology = "nvl72";
  slurm.state.topologies["nvl72"] = parse_topology(
      "BlockName=rack1 BlockIndex=0 Nodes=r[1-18] BlockSize=18\n"
      "BlockName=rack2 BlockIndex=1 Nodes=r[19-36] BlockSize=18\n"
      "AggregatedBlock=rack[1-2] BlockIndex=2 Nodes=r[1-36] BlockSize=36\n");
  request.given.variables[partitions_key] = "gpu,racks";
  EXPECT_EQ(run(), 0);
  EXPECT_THAT(running_lists(), UnorderedElementsAre("n[1-20]", "n[21-40]", "n41", "r[1-18]", "r[19-36]"));
}

TEST_F(Submit, KeepsAPlaceForTheMergeJobInAFullQueueAndSubmitsTheRestLater) {
  slurm.add_partition("gpu", "n[1-256]");
  slurm.refuses = [this](const FakeJob& job) {
    const auto queued =
        std::ranges::count_if(slurm.jobs, [](const FakeJob& one) { return !one.entry.has_ended(); });
    return queued + (job.option("--array").empty() ? 1 : 3) > 3 ? "QOSMaxSubmitJobPerUserLimit" : "";
  };
  EXPECT_EQ(run(), 0);
  EXPECT_EQ(running_nodes(), expand_hostlist("n[1-128]"));
  EXPECT_THAT(said, HasSubstr("n[129-256] will be submitted when these jobs have ended"));
  EXPECT_THAT(slurm.pending_with("--dependency"), SizeIs(1));
}

TEST_F(Submit, AfterCtrlCItSaysSoAndTheMergeJobSubmitsTheRest) {
  slurm.add_partition("gpu", "n[1-256]");
  slurm.refuses = [this](const FakeJob& job) {
    stop = stop || job.option("--nodelist") == "n[65-128]";
    return "";
  };
  EXPECT_EQ(run(), exit_interrupted);
  EXPECT_THAT(said, HasSubstr("interrupted"));
  EXPECT_THAT(said, HasSubstr("n[129-256] will be submitted"));
  EXPECT_THAT(slurm.pending_with("--dependency"), SizeIs(1));

  stop = false;
  slurm.end_running_jobs("CANCELLED");
  EXPECT_EQ(follow_up_folder(context, folder), 0);
  EXPECT_EQ(running_nodes(), expand_hostlist("n[129-256]"));
}

TEST_F(Submit, IfItIsKilledTheWatchJobSubmitsTheRest) {
  slurm.add_partition("gpu", "n[1-128]");
  slurm.refuses = [](const FakeJob& job) -> std::string {
    if (job.option("--nodelist") == "n[65-128]") throw std::logic_error("killed");
    return "";
  };
  EXPECT_THROW(run(), std::logic_error);
  EXPECT_THAT(slurm.pending_with("--begin"), SizeIs(1));

  slurm.refuses = [](const FakeJob&) { return ""; };
  slurm.end_running_jobs("CANCELLED");
  EXPECT_EQ(follow_up_folder(context, folder), 0);
  EXPECT_EQ(running_nodes(), expand_hostlist("n[65-128]"));
}

TEST_F(Submit, AgainKeepsEveryArgumentShortWithTwelveThousandIrregularNames) {
  std::mt19937_64 random(1);
  std::vector<std::string> names(12'000);
  for (std::string& name : names) name = fmt::format("node-{:016x}x", random());
  slurm.add_partition("gpu", fmt::format("{}", fmt::join(names, ",")));
  request.given.variables["LINKSURVEY_JOB_NODES"] = "500";
  run();
  slurm.end_running_jobs("CANCELLED");
  request = {.folder = folder, .again = true};
  EXPECT_EQ(run(), 0);
  EXPECT_EQ(running_nodes().size(), names.size());
  constexpr std::size_t longest_argument_of_linux = 131'072;
  for (const FakeJob& job : slurm.jobs)
    EXPECT_THAT(job.batch.arguments, Each(SizeIs(Le(longest_argument_of_linux))));
}

TEST_F(Submit, AgainUsesItsOwnOptionsOnlyForItsOwnRound) {
  slurm.add_partition("gpu", "n[1-2]");
  request.given.variables["SBATCH_ACCOUNT"] = "lab";
  run();
  slurm.end_running_jobs("CANCELLED");

  slurm.state.reservations = {{"repair", {"n1", "n2"}, 0, 2'000'000'000}};
  request = {
      .given = {.variables = {{"SBATCH_RESERVATION", "repair"}}, .sbatch = {"--nice=5"}, .run = {"--soak=5"}},
      .folder = folder,
      .again = true};
  run();
  slurm.end_running_jobs("PREEMPTED");
  follow_up_folder(context, folder);
  const FakeJob followed = slurm.surveys("RUNNING").at(0);
  EXPECT_THAT(followed.batch.arguments,
              testing::IsSupersetOf({"--reservation=repair", "--nice=5", "--soak=5"}));

  slurm.end_running_jobs("CANCELLED");
  slurm.state.reservations.clear();
  request.given = {};
  EXPECT_EQ(run(), 0);
  const FakeJob later = slurm.surveys("RUNNING").at(0);
  EXPECT_EQ(later.option("--account"), "lab");
  for (const char* option : {"--reservation", "--nice", "--soak"}) EXPECT_EQ(later.option(option), "");
}

TEST_F(Submit, AgainGivesAResumedNodeTimeToAnswer) {
  slurm.add_partition("gpu", "n[1-2]");
  run();
  slurm.end_running_jobs("CANCELLED");
  slurm.state.nodes["n2"].states.insert("NOT_RESPONDING");
  request = {.nodes = "n2", .folder = folder, .again = true};
  EXPECT_THAT(refusal([this] { run(); }), HasSubstr("nothing was submitted"));
  EXPECT_NEAR(clock.now, 30, 1);

  clock.on_sleep = [this] { slurm.state.nodes["n2"].states = {"IDLE"}; };
  EXPECT_EQ(run(), 0);
  EXPECT_THAT(running_lists(), UnorderedElementsAre("n2"));
}

TEST_F(Submit, WaitingAloneRefusesOptionsForNewJobs) {
  request = {.given = {.variables = {{"LINKSURVEY_PROFILE", "full"}, {"LINKSURVEY_CRITERIA", "a.toml"}},
                       .sbatch = {"--time=5"},
                       .run = {"--heat"}},
             .exclude = "n7",
             .folder = folder,
             .dry_run = true,
             .wait = true};
  EXPECT_THAT(refusal([this] { run(); }),
              HasSubstr("cannot use --dry-run, --exclude, --profile, --time=5, the options after --:"));

  // A setting from the environment is not refused, so the call gets as far as reading the folder.
  request = {.folder = folder, .wait = true};
  setenv("LINKSURVEY_PROFILE", "full", 1);
  EXPECT_THAT(refusal([this] { run(); }), HasSubstr("not the folder of a submission"));
  unsetenv("LINKSURVEY_PROFILE");
}

TEST_F(Submit, WaitingTakesOverFromAMergeJobThatHasNotStartedAfterAMinute) {
  slurm.add_partition("gpu", "n[1-2]");
  request.wait = true;
  clock.on_sleep = [this] {
    if (clock.now > 100) slurm.end_running_jobs("CANCELLED");
  };
  EXPECT_EQ(run(), 3);
  EXPECT_THAT(clock.now, AllOf(testing::Gt(155), testing::Lt(175)));
  EXPECT_TRUE(ResultsFolder(folder).is_concluded());
  EXPECT_THAT(slurm.pending_with("--comment"), IsEmpty());
}

}  // namespace
}  // namespace linksurvey::site
