#include <sys/wait.h>

#include "bench.hpp"

namespace linksurvey::io {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

constexpr const char* infiniband_pci = "0000:18:00.0";
constexpr const char* roce_pci = "0000:19:00.0";

class Nics : public testing::Test {
 protected:
  void SetUp() override {
    setenv("LD_LIBRARY_PATH", FAKE_VERBS_FOLDER, 1);
    unsetenv("FAKE_VERBS_FAULT");
    tree.add_rdma_device(tree.add_member("infiniband", DeviceTree::folder_of(infiniband_pci), "fake_ib"));
    tree.add_rdma_device(tree.add_member("infiniband", DeviceTree::folder_of(roce_pci), "fake_roce"),
                         "Ethernet");
    bench.add_load(measure::Maker::nic, infiniband_pci);
    bench.add_load(measure::Maker::nic, roce_pci);
  }

  DeviceTree tree;
  Bench bench{{}, tree.path()};
};

TEST_F(Nics, InfiniBandAndRoceWriteToTheirOwnAddressInEveryWindow) {
  for (int window = 0; window < 2; ++window) {
    ASSERT_THAT(bench.prepare(), ElementsAre(succeeded(), succeeded()));
    for (const measure::Outcome& outcome : bench.run_window()) expect_load_through_window(outcome);
  }
  EXPECT_EQ(helper_processes().size(), 2);
  bench.contenders->release(bench.waiter);
  EXPECT_THAT(helper_processes(), IsEmpty());
}

TEST_F(Nics, ARoundThatWasCancelledDoesNotDisturbTheNext) {
  bench.prepare();
  ASSERT_THAT(bench.prepare(), ElementsAre(succeeded(), succeeded()));
  for (const measure::Outcome& outcome : bench.run_window()) expect_load_through_window(outcome);
}

TEST_F(Nics, AFaultInAWindowCostsOnlyThatNicsResult) {
  for (const auto& [fault, reason] :
       {std::pair("fake_ib:corrupt", "fake_ib: a write to itself delivered wrong data"),
        {"fake_ib:drop", "delivered wrong data"},
        {"fake_ib:error", "failed: transport retry counter exceeded"},
        {"fake_ib:crash", "the load's process was killed by signal 9"}}) {
    setenv("FAKE_VERBS_FAULT", fault, 1);
    bench.prepare();  // The load begins here, so a crash may be noticed already.
    EXPECT_THAT(bench.run_window(), ElementsAre(has_no_load(reason), succeeded()));
    bench.contenders->release(bench.waiter);
  }
}

TEST_F(Nics, ANicThatHangsIsGivenUpAndItsProcessIsEnded) {
  setenv("FAKE_VERBS_FAULT", "fake_ib:hang", 1);
  bench.round.loads.pop_back();
  ASSERT_THAT(bench.prepare(), ElementsAre(succeeded()));
  const pid_t helper = helper_processes().at(0);
  bench.waiter.allowed_seconds = 0.05;
  EXPECT_THAT(bench.run_window(), ElementsAre(has_no_load("no answer within 0.05 s")));
  int status = 0;
  EXPECT_TRUE(waitpid(helper, &status, 0) < 0 || WIFSIGNALED(status));
}

TEST_F(Nics, ANicThatCannotBeOpenedSaysWhy) {
  setenv("FAKE_VERBS_FAULT", "fake_roce:no-access", 1);
  EXPECT_THAT(bench.prepare(),
              ElementsAre(succeeded(), has_no_load("fake_roce: cannot open it: Permission denied")));
}

TEST_F(Nics, ALibraryThatCannotBeLoadedIsNamed) {
  setenv("LD_LIBRARY_PATH", tree.write("broken/libibverbs.so.1", "").parent_path().c_str(), 1);
  EXPECT_THAT(bench.prepare(),
              testing::Each(has_no_load("cannot load libibverbs, which rdma-core provides")));
}

TEST_F(Nics, APortThatWentDownIsNotOpened) {
  tree.write("sys/class/infiniband/fake_ib/ports/1/state", "1: DOWN\n");
  EXPECT_THAT(bench.prepare(), ElementsAre(has_no_load("no longer has an active port"), succeeded()));
}

}  // namespace
}  // namespace linksurvey::io
