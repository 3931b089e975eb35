#include "slurm_text.hpp"

#include "constraint.hpp"
#include "linksurvey/support/error.hpp"
#include "objection.hpp"

namespace linksurvey::site {
namespace {

TEST(SlurmText, ReadsAReasonThatLooksLikeFields) {
  const Node node =
      parse_nodes("NodeName=n1\n   State=IDLE+DRAIN\n   Reason=was State=IDLE Gres=gpu:9 [root@1]\n")
          .at("n1");
  EXPECT_EQ(node.obstacle(), "drained: was State=IDLE Gres=gpu:9");
  EXPECT_EQ(node.gpus, 0);
}

TEST(SlurmText, CountsGpusInEachFormOfGres) {
  EXPECT_EQ(count_gpus("gpu:a100:4(IDX:0-1,3-4),gpu:t4:1,nic:2,shard:8"), 5);
  EXPECT_EQ(count_gpus("gres/gpu:2"), 2);
  EXPECT_EQ(count_gpus("gpu_memory:80"), 0);
}

TEST(SlurmText, ReadsEachFormOfTimeLimitAndACommentWithBars) {
  const Queue queue =
      parse_queue("1|PENDING|None|8:00|/a|b\n2|RUNNING|None|1-02:03:00|\n3|RUNNING|None|UNLIMITED|\n");
  EXPECT_EQ(queue.at(0).minutes, 8);
  EXPECT_EQ(queue.at(0).comment, "/a|b");
  EXPECT_EQ(queue.at(1).minutes, 1563);
  EXPECT_EQ(queue.at(2).minutes, 0);
}

TEST(Objection, TellsLimitsThatPassWithTimeFromThoseThatDoNot) {
  for (const char* reason :
       {"Resources", "QOSMaxJobsPerUserLimit", "AssocGrpJobsLimit", "Licenses", "PartitionDown"})
    EXPECT_EQ(objection_of_pending(reason).problem, Problem::none) << reason;
  for (const char* reason : {"AssocGrpGRES", "QOSMaxNodePerUserLimit", "MaxGRESPerAccount"})
    EXPECT_EQ(objection_of_pending(reason).problem, Problem::shared_limit) << reason;
  EXPECT_EQ(objection_of_pending("QOSMaxMemoryPerNode").problem, Problem::memory);
  EXPECT_EQ(objection_of_pending("QOSMaxGRESPerNode").problem, Problem::forbidden);
  EXPECT_EQ(objection_of_refusal("AssocMaxSubmitJobLimit; Job violates").problem, Problem::queue_full);
  EXPECT_EQ(objection_of_refusal("our site wants at most 4 nodes").problem, Problem::unclear);
}

TEST(Constraint, AppliesItsOperatorsFromTheLeft) {
  EXPECT_FALSE(meets_constraint({"a"}, "a|b&c"));
  EXPECT_TRUE(meets_constraint({"a"}, "a|(b&c)"));
  for (const char* bad : {"a&", "(a", "a)", "[a|b]", "a*2"})
    EXPECT_THROW(meets_constraint({"a"}, bad), InputError);
}

}  // namespace
}  // namespace linksurvey::site
