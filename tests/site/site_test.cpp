// What tests/slurm cannot reach on a few nodes: large fleets, and the many forms of Slurm's text.

#include "constraint.hpp"
#include "linksurvey/site/follow_up.hpp"
#include "linksurvey/site/job_plan.hpp"
#include "linksurvey/site/launch.hpp"
#include "linksurvey/site/selection.hpp"
#include "linksurvey/support/error.hpp"
#include "linksurvey/support/hostlist.hpp"
#include "slurm_text.hpp"

namespace linksurvey::site {
namespace {

using testing::Contains;
using testing::HasSubstr;

Cluster fleet(int nodes, const std::string& limits = "", SlurmText text = {}) {
  for (int index = 1; index <= nodes; ++index) {
    text.nodes += fmt::format(
        "NodeName=n{} Arch=x86_64\n   CPUEfctv=128 CPUTot=128\n   Gres=gpu:h100:8(S:0-1)\n"
        "   RealMemory=2000000 MemSpecLimit=8000\n   State=IDLE\n\n",
        index);
  }
  text.partitions = fmt::format("PartitionName=gpu\n   Nodes=n[1-{}]\n   State=UP {}\n", nodes, limits);
  return parse_cluster(text);
}

JobPlan plan_for(const Cluster& cluster) {
  const Request request{.timing = {.planned_seconds = 21}};
  return plan_jobs(cluster, request, select_nodes(cluster, {.partitions = {"gpu"}}, request));
}

TEST(Plan, PutsEachOfTenThousandNodesInOneSmallJob) {
  const JobPlan plan = plan_for(fleet(10'000));
  EXPECT_EQ(plan.jobs.size(), 157);
  std::vector<std::string> nodes;
  for (const PlannedJob& job : plan.jobs) {
    EXPECT_LE(job.group.nodes.size(), 64);
    nodes.insert(nodes.end(), job.group.nodes.begin(), job.group.nodes.end());
  }
  EXPECT_EQ(nodes, expand_hostlist("n[1-10000]"));
}

TEST(Plan, KeepsToTheTightestOfPartitionQosAndAssociation) {
  SlurmText text{.config = "AccountingStorageEnforce = associations,limits,qos\n",
                 .qos = "own|00:20:00|mem=1.50T|node=32||||||\nof-partition||||gres/gpu=64|||||\n",
                 .associations = "other||||00:01:00|||||\nlab||own|normal,own|1-00:00:00||cpu=2K|||\n",
                 .default_account = "lab\n"};
  const JobPlan plan = plan_for(fleet(64, "MaxNodes=16 MaxTime=02:00:00 QoS=of-partition", text));
  ASSERT_EQ(plan.jobs.size(), 8);
  EXPECT_THAT(plan.jobs[0].sbatch_options, testing::IsSupersetOf({"--time=20", "--mem=1572864M"}));
  EXPECT_THAT(plan.merge_options, Contains("--time=20"));

  text.config = "AccountingStorageEnforce = associations\n";
  EXPECT_EQ(plan_for(fleet(64, "QoS=of-partition", text)).jobs.size(), 1);
}

TEST(Plan, MakesJobsLargerWhereFewMayBeQueued) {
  const JobPlan plan = plan_for(
      fleet(1000, "QoS=few", {.config = "AccountingStorageEnforce = limits\n", .qos = "few|||||||5||\n"}));
  EXPECT_EQ(plan.jobs.size(), 4);
  EXPECT_TRUE(plan.deferred.empty());
}

struct Rounds {
  int count = 0;
  std::size_t jobs = 0;
  std::vector<NodeGroup> untested;
};

/// Submits and follows up until nothing is left, where every job that has one of `culprits` is lost.
Rounds submit_until_done(int nodes, const std::string& culprits) {
  const Cluster cluster = fleet(nodes);
  const std::vector<std::string> bad = expand_hostlist(culprits);
  std::string list;
  std::set<std::string> concluded;
  Verdicts verdicts;
  Rounds rounds;
  for (JobPlan plan = plan_for(cluster); !plan.jobs.empty(); ++rounds.count) {
    for (const PlannedJob& job : plan.jobs) {
      const std::string id = std::to_string(++rounds.jobs);
      list += id + "|" + group_fields(job.group) + "\n";
      if (std::ranges::find_first_of(job.group.nodes, bad) != job.group.nodes.end()) continue;
      concluded.insert(id);
      for (const std::string& name : job.group.nodes)
        verdicts[name] = {"pass", job.group.first_job.empty() ? id : job.group.first_job, 1};
    }
    std::vector<ListedJob> jobs = parse_job_list(list);
    for (ListedJob& job : jobs) job.has_verdict = concluded.contains(job.id);
    plan = plan_jobs(cluster, {}, follow_up(cluster, jobs, verdicts));
    for (const NodeGroup& group : plan.untested) {
      list += "|" + group_fields(group) + "\n";
      rounds.untested.push_back(group);
    }
  }
  return rounds;
}

TEST(FollowUp, FindsTheNodeThatLosesItsJobWhereverItStands) {
  for (int position = 1; position <= 64; ++position) {
    const std::string culprit = fmt::format("n{}", position);
    const Rounds rounds = submit_until_done(64, culprit);
    ASSERT_EQ(rounds.untested.size(), 1);
    EXPECT_EQ(rounds.untested[0].nodes, std::vector{culprit});
    EXPECT_LE(rounds.count, position == 1 ? 2 : 3);
    EXPECT_LE(rounds.jobs, 18);
  }
}

TEST(FollowUp, BlamesNoNodeAndStopsWhereEveryJobIsLost) {
  const Rounds rounds = submit_until_done(640, "n[1-640]");
  EXPECT_LE(rounds.jobs, 100);
  for (const NodeGroup& group : rounds.untested) EXPECT_THAT(group.reason, HasSubstr("every job was lost"));
}

TEST(FollowUp, LeavesAJobThatSomeoneCancelled) {
  const std::vector<ListedJob> jobs = parse_job_list("7|survey||gpu|n[1-4]\n");
  EXPECT_TRUE(follow_up(fleet(4, "", {.queue = "7|CANCELLED|None|\n"}), jobs, {}).empty());
  EXPECT_FALSE(follow_up(fleet(4, "", {.queue = "7|FAILED|None|\n"}), jobs, {}).empty());
  EXPECT_THROW(parse_job_list("7|survey\n"), InputError);
}

TEST(SlurmText, ReadsAReasonThatLooksLikeFields) {
  const Cluster cluster = parse_cluster(
      {.nodes = "NodeName=n1\n   State=IDLE+DRAIN\n   Reason=was State=IDLE Gres=gpu:9 [root@1]\n"});
  EXPECT_EQ(cluster.nodes.at("n1").obstacle(), "drained: was State=IDLE Gres=gpu:9");
  EXPECT_EQ(cluster.nodes.at("n1").gpus, 0);
}

TEST(SlurmText, CountsGpusInEachFormOfGres) {
  EXPECT_EQ(count_gpus("gpu:a100:4(IDX:0-1,3-4),gpu:t4:1,nic:2,shard:8"), 5);
  EXPECT_EQ(count_gpus("gres/gpu:2"), 2);
  EXPECT_EQ(count_gpus("gpu_memory:80"), 0);
}

TEST(Constraint, AppliesItsOperatorsFromTheLeft) {
  EXPECT_FALSE(meets_constraint({"a"}, "a|b&c"));
  EXPECT_TRUE(meets_constraint({"a"}, "a|(b&c)"));
  for (const char* bad : {"a&", "(a", "a)", "[a|b]", "a*2"})
    EXPECT_THROW(meets_constraint({"a"}, bad), InputError);
}

TEST(Launch, SuitsThePluginToTheMpiLibrary) {
  const std::string all = "MPI plugin types are...\n\tnone\n\tpmi2\n\tpmix\n";
  EXPECT_EQ(choose_launch({"srun"}, "Open MPI v5.0.8", all).plugin, "pmix");
  EXPECT_EQ(choose_launch({"srun"}, "MPICH Version: 4.3.2", all).plugin, "pmi2");
  EXPECT_EQ(choose_launch({"srun"}, "Open MPI v4.1.4", "srun: none\nsrun: pmi2\n").launcher, "mpirun");
  EXPECT_THROW(choose_launch({"srun", "pmi2"}, "Open MPI v5.0.8", all), InputError);
}

}  // namespace
}  // namespace linksurvey::site
