#include "follow_up.hpp"

#include "fakes.hpp"
#include "linksurvey/support/error.hpp"

namespace linksurvey::site {
namespace {

using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;

Cluster fleet(int nodes) {
  FakeSlurm slurm;
  slurm.add_partition("gpu", fmt::format("n[1-{}]", nodes));
  return slurm.state;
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
  std::vector<NodeGroup> groups;
  for (const auto& some : split_evenly(expand_hostlist(fmt::format("n[1-{}]", nodes)), nodes / 64))
    groups.push_back({.partition = "gpu", .nodes = some});
  std::vector<ListedJob> list;
  std::set<std::string> concluded;
  Verdicts verdicts;
  Rounds rounds;
  while (!groups.empty()) {
    const std::size_t jobs_before = rounds.jobs;
    for (const NodeGroup& group : groups) {
      if (group.purpose == Purpose::untested) {
        list.push_back({.group = group});
        rounds.untested.push_back(group);
        continue;
      }
      const std::string id = std::to_string(++rounds.jobs);
      list.push_back({id, group});
      if (std::ranges::find_first_of(group.nodes, bad) != group.nodes.end()) continue;
      concluded.insert(id);
      for (const std::string& name : group.nodes)
        verdicts[name] = {check::Status::pass, group.first_job.empty() ? id : group.first_job, 1};
    }
    if (rounds.jobs > jobs_before) ++rounds.count;
    std::vector<ListedJob> jobs = parse_job_list(job_list_text(list));
    for (ListedJob& job : jobs) job.has_verdict = concluded.contains(job.id);
    groups = follow_up(cluster, {}, jobs, verdicts);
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
  ASSERT_FALSE(rounds.untested.empty());
  for (const NodeGroup& group : rounds.untested) EXPECT_THAT(group.reason, HasSubstr("every job was lost"));
}

TEST(FollowUp, LeavesAJobThatSomeoneCancelled) {
  const std::vector<ListedJob> jobs = parse_job_list("7|survey||gpu|n[1-4]\n");
  EXPECT_THAT(follow_up(fleet(4), {{"7", "CANCELLED", "None"}}, jobs, {}), IsEmpty());
  EXPECT_FALSE(follow_up(fleet(4), {{"7", "FAILED", "None"}}, jobs, {}).empty());
  EXPECT_THROW(parse_job_list("7|survey\n"), InputError);
}

TEST(FollowUp, SubmitsTheUnfinishedNodesOfAPreemptedJobAgainEvenIfSlurmHasForgottenIt) {
  std::vector<ListedJob> jobs = parse_job_list("7|survey||gpu|n[1-4]\n");
  jobs[0].was_stopped = true;
  jobs[0].has_verdict = true;
  const Verdicts verdicts{{"n1", {check::Status::pass, "7", 1}}, {"n2", {check::Status::incomplete, "7", 1}}};
  const auto rest = ElementsAre(Field(&NodeGroup::nodes, ElementsAre("n2", "n3", "n4")));
  EXPECT_THAT(follow_up(fleet(4), {{"7", "PREEMPTED", "None"}}, jobs, verdicts), rest);
  EXPECT_THAT(follow_up(fleet(4), {}, jobs, verdicts), IsEmpty());
  jobs[0].was_preempted = true;
  EXPECT_THAT(follow_up(fleet(4), {}, jobs, verdicts), rest);
}

}  // namespace
}  // namespace linksurvey::site
