#include <gmock/gmock.h>
#include <sys/stat.h>

#include "linksurvey/backend/sim/cluster.hpp"
#include "linksurvey/store/part_file.hpp"
#include "remote_rank_group.hpp"
#include "roles.hpp"
#include "support/scratch.hpp"
#include "test_transport.hpp"

namespace linksurvey::runner {
namespace {

/// Rank 0 of a simulated node with one GPU.
class Leader : public testing::Test {
 protected:
  Leader() { task.node.settings.profile = Profile::quick; }

  NodeResult lead() {
    lead_node(context);
    return receive<Report>(transport).value().message.result;
  }

  Scratch scratch;
  sim::SimulatedCluster cluster{scratch.write("n.toml", "[[nodes]]\nnames = 'n1'\ngpus = 1\n")};
  std::vector<std::string> errors;
  RankTask task{.machine = cluster.machine("n1", sim::SimMode::live),
                .log_error = [this](std::string_view text) { errors.emplace_back(text); }};
  TestTransport::Job job;
  TestTransport transport{job, rank_zero};
  Worker& worker = *new Worker(*task.machine);  // Its thread never ends
  HeartbeatMonitor heartbeat{transport, {}, 5};
  Handshake peers{
      {.members = {{rank_zero, this_process()}}, .nodes = 1, .output = scratch.path() / "out.h5"}};
  RankContext context{task, transport, &worker, heartbeat, peers, {.name = "n1", .run = "7"}};
};

TEST_F(Leader, AnExceptionKeepsWhatWasMeasured) {
  task.node.on_step = [](const measure::Plan& plan, std::size_t step) {
    if (step + 1 == plan.steps.size()) throw std::runtime_error("out of luck");
  };
  for (const NodeResult& result : {lead(), store::read_part(context.part_of("n1"))}) {
    EXPECT_EQ(result.node.ending, Ending::cut_off);
    EXPECT_EQ(result.node.reason, "out of luck");
    EXPECT_GE(result.measurements.size(), 2);
  }
  EXPECT_THAT(errors, testing::ElementsAre("n1: out of luck"));
}

TEST_F(Leader, ABlockedPartFileStopsNeitherTheHeartbeatNorTheSurvey) {
  const std::filesystem::path part = context.part_of("n1");
  std::filesystem::create_directories(part.parent_path());
  ASSERT_EQ(mkfifo(part.c_str(), 0600), 0);  // Opening it blocks
  task.node.settings.timeout_seconds = 1;
  TestTransport follower(job, Rank{1});
  HeartbeatMonitor beating(transport, {follower.rank()}, 0.25);
  int beats_while_blocked = 0;
  task.node.on_step = [&](const measure::Plan& /*plan*/, std::size_t step) {
    while (step == 0 && receive<Heartbeat>(follower)) ++beats_while_blocked;
  };
  lead_node({task, transport, &worker, beating, peers, context.identity});
  EXPECT_EQ(receive<Report>(transport).value().message.result.node.ending, Ending::finished);
  EXPECT_GE(beats_while_blocked, 4);
}

TEST_F(Leader, ATopologyThatNeverLoadsLeavesTheNodeCutOff) {
  struct Hung final : measure::Machine {
    measure::Inventory inventory() override {
      for (;;) pause();
    }
    measure::Visibility visible_gpus() override { return {}; }
    measure::Absence explain_absence(const std::string& /*pci*/) override { return {}; }
    std::unique_ptr<measure::Device> attach(const measure::VisibleGpu& /*gpu*/) override { return {}; }
  };
  task.machine = std::make_unique<Hung>();
  task.node.settings.timeout_seconds = 1;
  for (const NodeResult& result : {lead(), store::read_part(context.part_of("n1"))}) {
    EXPECT_EQ(result.node.ending, Ending::cut_off);
    EXPECT_THAT(result.node.reason, testing::HasSubstr("the GPU driver may hang"));
  }
}

TEST_F(Leader, ALateReplyIsNotTakenForTheNextOne) {
  TestTransport follower(job, Rank{1});
  double now = 0;
  RemoteRankGroup ranks(transport, heartbeat, &worker, {{follower.rank()}}, [&] { return now += 0.1; });
  EXPECT_EQ(ranks.ask({{0, ListGpus{}}}, 2).at(0).outcome.cause, Cause::timeout);
  const std::uint32_t late = receive<NumberedRequest>(follower).value().message.number;
  post(follower, rank_zero, NumberedReply{late, failed_reply(Cause::gpu_error, "late")});
  post(follower, rank_zero, NumberedReply{late + 1});
  EXPECT_FALSE(ranks.ask({{0, ListGpus{}}}, 2).at(0).failed());
}

TEST_F(Leader, OneNodeNameForTwoHostsStopsTheJob) {
  TestTransport other(job, Rank{1});
  transport.count_ranks();
  task.node.identity.name = "n1";
  task.renamed_host = "alpha";
  post(other, rank_zero, Hello{.node = "n1", .renamed_host = "beta"});
  EXPECT_THAT(handshake(transport, task, 60).value().node_ranks.members, testing::IsEmpty());
  EXPECT_THAT(errors, testing::ElementsAre(testing::HasSubstr("n1 was given to both alpha and beta")));
}

TEST_F(Leader, OneNodeNameForTwoHostsIsFoundBehindARankThatWasNotRenamed) {
  TestTransport second(job, Rank{1});
  TestTransport third(job, Rank{2});
  transport.count_ranks();
  task.node.identity.name = "n1";
  post(second, rank_zero, Hello{.node = "n1", .renamed_host = "alpha"});
  post(third, rank_zero, Hello{.node = "n1", .renamed_host = "beta"});
  EXPECT_THAT(handshake(transport, task, 60).value().node_ranks.members, testing::IsEmpty());
  EXPECT_THAT(errors, testing::ElementsAre(testing::HasSubstr("n1 was given to both alpha and beta")));
}

TEST(MpiTransport, AFailedCallIsReportedAndTheRankGoesOn) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto send_to_nobody = [] {
    setenv("OMPI_MCA_ess_singleton_isolated", "1", 1);
    setenv("OMPI_MCA_pml", "ob1", 1);
    setenv("OMPI_MCA_btl", "self", 1);
    const std::unique_ptr<Transport> transport = start_mpi({true}, 60);
    post(*transport, Rank{5}, Heartbeat{});
    transport->leave(7, 60);
  };
  EXPECT_EXIT(send_to_nobody(), testing::ExitedWithCode(7), "MPI_Issend failed on rank 0");
}

}  // namespace
}  // namespace linksurvey::runner
