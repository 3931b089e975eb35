#include <gmock/gmock.h>

#include "verdicts.hpp"

namespace linksurvey::diagnose {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

void remove_card(NodeResult& run, int gpu) {
  const auto close_up = [&](auto& records) {
    std::erase_if(records, [&](const auto& record) { return record.gpu == gpu; });
    for (auto& record : records) record.gpu = GpuPosition{record.gpu - (record.gpu > gpu ? 1 : 0)};
  };
  std::erase_if(run.measurements, rows_of(Scope::pair));
  run.node.profile = Profile::quick;  // It has no pairs
  close_up(run.gpus);
  close_up(run.hops);
  close_up(run.measurements);
}

TEST(Presence, HealthyNodesPassAloneAndTogether) {
  for (const int nodes : {1, 2, 4, 5, 12}) EXPECT_THAT(troubles_of(healthy_runs(nodes)), IsEmpty());
}

TEST(Presence, EachStateOfAGpuHasOneCode) {
  const std::vector<std::tuple<GpuState, Cause, std::string>> cases{
      {GpuState::missing, Cause::unavailable, "fail gpu-missing"},
      {GpuState::hidden, Cause::unavailable, "incomplete not-tested"},
      {GpuState::unassigned, Cause::unavailable, "incomplete not-tested"},
      {GpuState::mig, Cause::unavailable, "incomplete not-tested"},
      {GpuState::timeout, Cause::gpu_dropped, "fail timeout"},
      {GpuState::error, Cause::gpu_dropped, "fail gpu-error"},
      {GpuState::died, Cause::gpu_dropped, "fail gpu-error"}};
  for (const auto& [state, cause, expected] : cases) {
    auto runs = healthy_runs(5);
    runs[0].gpus[2].state = state;
    fail_rows(runs[0], 2, cause);
    EXPECT_THAT(troubles_of(runs), ElementsAre("n1 " + expected + " GPU 2"));
  }
}

TEST(Presence, TheCardsThatAreLeftKeepTheirPeers) {
  auto runs = healthy_runs(6);
  scale_rows(runs[0], {3}, 0.7, rows_of(TestKind::device_copy));
  remove_card(runs[0], 1);
  EXPECT_THAT(troubles_of(runs), ElementsAre("n1 fail gpu-missing", "n1 fail outlier GPU 2"));
}

TEST(Presence, ACardOffTheBusIsNamedByItsPeersAddress) {
  auto runs = healthy_runs(6);

  remove_card(runs[0], 1);
  const Verdict verdict = verdict_of(runs);
  EXPECT_THAT(troubles_of(verdict), ElementsAre("n1 fail gpu-missing"));
  EXPECT_THAT(verdict.nodes[0].findings[0].pci, ElementsAre("0000:14:00.0"));
}

TEST(Presence, AloneOnlyTheCriteriaKnowOfACardOffTheBus) {
  auto runs = healthy_runs(1);
  remove_card(runs[0], 1);
  EXPECT_THAT(troubles_of(runs), IsEmpty());
  EXPECT_THAT(troubles_of(runs, "[[class]]\ngpus = 4"), ElementsAre("n1 fail gpu-missing"));
}

TEST(Presence, PullingAFailedCardDoesNotClearItsFailure) {
  std::vector runs{healthy_run("n1"), run_again(healthy_run("n1"), "2")};
  scale_rows(runs[0], {1}, 0.5);
  remove_card(runs[1], 1);
  EXPECT_THAT(troubles_of(runs), testing::Contains("n1 fail gpu-missing"));
}

TEST(Presence, ANodeWithNoGpuLeftStaysInItsClass) {
  auto runs = healthy_runs(3);
  runs[0] = {runs[0].node, runs[0].numa_nodes};
  runs[0].node.ending = Ending::refused;
  EXPECT_THAT(troubles_of(runs), ElementsAre("n1 fail gpu-missing"));
  runs[0].node.ending = Ending::cut_off;
  EXPECT_THAT(troubles_of(runs), ElementsAre("n1 incomplete not-tested"));
}

TEST(Presence, WrongBytesFailTheGpu) {
  auto runs = healthy_runs(1);
  fail_rows(runs[0], 3, Cause::data_corrupt, rows_of(TestKind::pageable));
  EXPECT_THAT(troubles_of(runs), ElementsAre("n1 fail data-corrupt GPU 3"));
}

TEST(Presence, EveryCauseButNotApplicableIsAGap) {
  for (const Cause cause :
       {Cause::unavailable, Cause::gpu_dropped, Cause::misplaced, Cause::no_window, Cause::not_applicable}) {
    auto runs = healthy_runs(1);
    fail_rows(runs[0], 1, cause, rows_of(Placement::far));
    EXPECT_EQ(troubles_of(runs).size(), cause == Cause::not_applicable ? 0 : 1) << name_of(cause);
    EXPECT_NE(verdict_of(runs).nodes[0].status, Status::fail);
  }
}

TEST(Presence, ARunThatEndedEarlyIsIncompleteUnlessItsOwnRankDied) {
  auto runs = healthy_runs(1);
  for (const Ending ending : {Ending::interrupted, Ending::refused, Ending::cut_off}) {
    runs[0].node.ending = ending;
    EXPECT_THAT(troubles_of(runs), ElementsAre("n1 incomplete not-tested"));
  }
  runs[0].gpus[1].state = GpuState::died;
  EXPECT_THAT(troubles_of(runs), ElementsAre("n1 fail gpu-error GPU 1"));
}

TEST(Presence, ARunWithNoFigureNeverPasses) {
  auto runs = healthy_runs(1);
  runs[0].measurements.clear();
  EXPECT_THAT(troubles_of(runs), ElementsAre("n1 incomplete not-tested GPUs 0-3"));
}

TEST(Disturbed, HidesTheRatesThatItCouldExplain) {
  auto runs = healthy_runs(6);
  runs[0].gpus[0].foreign_processes = 1;
  runs[0].gpus[0].foreign_process_names = "python (12)";
  scale_rows(runs[0], {0, 1}, 0.4);
  scale_rows(runs[0], {2, 3}, 0.5, rows_of(Scope::node));
  scale_rows(runs[0], {0}, 0.1, [](const Measurement& row) { return !over_host_link(row); });
  const Verdict verdict = verdict_of(runs);
  EXPECT_THAT(troubles_of(verdict), ElementsAre("n1 incomplete disturbed GPU 0"));
  EXPECT_THAT(verdict.nodes[0].findings[0].seen, HasSubstr("python (12)"));
}

TEST(Disturbed, HidesNoHardwareFailure) {
  auto runs = healthy_runs(1);
  runs[0].gpus[0].distortion = "CUDA_LAUNCH_BLOCKING=1";
  hop_of(runs[0], 0, 0).loaded = {4, 8};
  scale_rows(runs[0], {0, 3}, 0.5);
  EXPECT_THAT(troubles_of(runs), ElementsAre("n1 fail link-degraded GPU 0", "n1 fail slow-link GPU 3",
                                             "n1 incomplete disturbed GPU 0"));
}

TEST(Disturbed, NodesDoNotLowerThePeersLevel) {
  auto runs = healthy_runs(12);
  for (int node = 0; node < 8; ++node) {
    runs[node].gpus[0].foreign_processes = node > 0 ? 1 : 0;
    scale_rows(runs[node], {0}, 0.85);
  }
  EXPECT_EQ(troubles_of(runs).front(), "n1 fail outlier GPU 0");
}

TEST(NotTested, EveryRowThatWasAskedForIsMissed) {
  const std::size_t rows = healthy_run("n1").measurements.size();
  for (std::size_t row = 0; row < rows; ++row) {
    auto runs = healthy_runs(1);
    runs[0].measurements.erase(runs[0].measurements.begin() + static_cast<std::ptrdiff_t>(row));
    EXPECT_EQ(verdict_of(runs).nodes[0].status, Status::incomplete) << row;
  }
}

TEST(NotTested, SendsYouToTheDimmsOnlyIfTheTestLackedThem) {
  const auto next_step_after = [](const std::string& reason) {
    auto runs = healthy_runs(1);
    runs[0].numa_nodes.push_back(
        {.os_index = NumaId{2}, .socket = 2, .cores = 32, .memory_allowed = false, .memory_bytes = 0});
    fail_rows(runs[0], 1, Cause::unavailable, rows_of(TestKind::pageable));
    for (Measurement& row : runs[0].measurements) {
      if (row.cause != Cause::none) row.reason = reason;
    }
    return verdict_of(runs).nodes[0].findings.at(0).next_step;
  };
  EXPECT_THAT(next_step_after("NUMA node 2 has no memory: check its socket's DIMMs"), HasSubstr("DIMMs"));
  EXPECT_THAT(next_step_after("too little memory is free"), HasSubstr("when it is idle"));
}

TEST(NotTested, APipelineWithoutItsBoundDoesNotPass) {
  auto runs = healthy_runs(1);
  for (Measurement& row : runs[0].measurements) {
    if (row.gpu == 2) row.efficiency = unknown_quantity;
  }
  EXPECT_THAT(troubles_of(runs), ElementsAre("n1 incomplete not-tested GPU 2"));
}

}  // namespace
}  // namespace linksurvey::diagnose
