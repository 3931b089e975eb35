#include <gmock/gmock.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <set>

#include "bench.hpp"
#include "chassis.hpp"
#include "linksurvey/support/clock.hpp"
#include "support/scratch.hpp"

namespace linksurvey::sim {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

Cause cause_of_run(const Bench& bench, measure::Device& device, TestKind test) {
  const measure::Round round = bench.round(test, Direction::h2d, {0});
  try {
    device.prepare(round, round.loads[0]);
    return device.run(round, round.loads[0], 0).cause;
  } catch (const measure::StepError& error) {
    return error.cause();
  }
}

std::vector<int> positions_seen(const Bench& bench, const std::string& list) {
  setenv("CUDA_VISIBLE_DEVICES", list.c_str(), 1);
  const measure::Visibility visibility = bench.machine().visible_gpus();
  unsetenv("CUDA_VISIBLE_DEVICES");
  EXPECT_NE(visibility.gpus.empty(), visibility.problem.empty());
  std::vector<int> positions;
  for (const measure::VisibleGpu& gpu : visibility.gpus) {
    const auto& sites = bench.layout().gpus;
    positions.push_back(static_cast<int>(std::ranges::find(sites, gpu.pci, &GpuSite::pci) - sites.begin()));
  }
  return positions;
}

TEST(Shape, DealsGpusToSocketsAndUplinksInPciOrder) {
  for (const Shape shape : {Shape{2, 8, 1}, Shape{2, 8, 2}, Shape{4, 16, 4}, Shape{1, 1, 1}, Shape{2, 5, 2},
                            Shape{16, 64, 2}, Shape{2, 64, 32}, Shape{8, 2, 1}}) {
    const Layout layout = chassis_of_shape(shape).layout;
    ASSERT_EQ(std::ssize(layout.gpus), shape.gpus);
    EXPECT_EQ(layout.sockets, shape.sockets);
    const int uplinks = (shape.gpus + shape.gpus_per_uplink - 1) / shape.gpus_per_uplink;
    std::set<std::string> root_ports;
    for (int gpu = 0; gpu < shape.gpus; ++gpu) {
      const GpuSite& site = layout.gpus[gpu];
      const int uplink = gpu / shape.gpus_per_uplink;
      root_ports.insert(site.root_port);
      EXPECT_EQ(std::ssize(root_ports), uplink + 1);
      EXPECT_THAT(site.near_numa, ElementsAre(uplink * shape.sockets / uplinks));
      EXPECT_EQ(site.links.size(), shape.gpus_per_uplink > 1 ? 2U : 1U);
    }
  }
}

TEST(Export, HiddenLocalityIsStillThereToMeasure) {
  // Each host bridge moves from its package to the machine, as a hypervisor shows it.
  std::string xml = shape_xml({2, 2, 1});
  std::string bridges;
  for (std::size_t at = 0; (at = xml.find("<object type=\"Bridge\"")) != std::string::npos;) {
    const std::string_view closing = "</object>\n</object>\n</object>\n";
    const std::size_t length = xml.find(closing, at) + closing.size() - at;
    bridges += xml.substr(at, length);
    xml.erase(at, length);
  }
  xml.insert(xml.rfind("</object>"), bridges);
  const Scratch scratch;
  scratch.write("vm.xml", xml);
  const Bench bench("topology = 'vm.xml'\ncopy = 50\nfar = 0.5", "", SimMode::recorded,
                    scratch.path() / "s.toml");
  EXPECT_THAT(bench.layout().gpus.at(1).near_numa, IsEmpty());
  EXPECT_NEAR(bench.upload({0}), 50, 1e-6);
  EXPECT_NEAR(bench.upload({1}), 25, 1e-6);
}

TEST(Evidence, ANarrowSlotIsOnlyOnTheGpusOwnHop) {
  const Bench bench("link = 'gen4x16'\nslot = 'gen4x8'\nidle_link = 'gen1x16'\ngpus_per_uplink = 2");
  const measure::GpuEvidence evidence = bench.evidence(0);
  EXPECT_EQ(evidence.gpu.supported, (PcieLink{4, 16}));
  ASSERT_EQ(evidence.hops.size(), 2U);
  EXPECT_EQ(evidence.hops[0].upper_supported, (PcieLink{4, 8}));
  EXPECT_EQ(evidence.hops[0].idle, (PcieLink{1, 8}));
  EXPECT_EQ(evidence.hops[1].upper_supported, (PcieLink{4, 16}));
  EXPECT_THAT(bench.run(bench.round(TestKind::copy, Direction::h2d, {0})).links,
              ElementsAre(PcieLink{4, 8}, PcieLink{4, 16}));
}

TEST(Evidence, ALinkFaultShowsUnderLoadBelowASwitchThatCarriesItsUplink) {
  const Bench bench("link = 'gen4x16'\ngpus_per_uplink = 2\nuplink = 50" +
                    fault_table("link", "link = 'gen3x16'"));
  EXPECT_EQ(bench.evidence(0).hops.at(0).upper_supported, (PcieLink{4, 16}));
  EXPECT_EQ(bench.evidence(0).hops.at(1).lower_supported, (PcieLink{5, 16}));
  EXPECT_THAT(bench.run(bench.round(TestKind::duplex, Direction::none, {0})).links,
              ElementsAre(PcieLink{3, 16}, PcieLink{5, 16}));
}

TEST(Evidence, C2cHasNoPcieFigures) {
  const measure::GpuEvidence evidence = Bench("link = 'C2C'").evidence(0);
  EXPECT_EQ(evidence.gpu.host_link, HostLink::c2c);
  EXPECT_FALSE(evidence.gpu.supported.known());
  EXPECT_THAT(evidence.hops, IsEmpty());
}

TEST(Evidence, CarriesCountersProcessesAndVersions) {
  const Bench bench("driver = '570.1'\nbios = 'B2'\ncopy_engines = 1\nmig = [2]" +
                    fault_table("replays", "gpus = [1]\ncount = 900") + fault_table("busy", "gpus = [1]"));
  const GpuRecord well = bench.evidence(0).gpu;
  const GpuRecord ill = bench.evidence(1).gpu;
  EXPECT_EQ(well.replays_after - well.replays_before, 0);
  EXPECT_EQ(ill.replays_after - ill.replays_before, 900);
  EXPECT_EQ(well.foreign_processes, 0);
  EXPECT_EQ(ill.foreign_processes, 1);
  EXPECT_EQ(well.copy_engines, 1);
  const NodeRecord node = bench.machine().inventory().node;
  EXPECT_TRUE(node.simulated);
  EXPECT_EQ(node.driver_version, "570.1");
  EXPECT_EQ(node.bios, "B2");
  EXPECT_TRUE(bench.machine().visible_gpus().gpus.at(2).mig);
}

TEST(Evidence, EveryCardHasItsOwnUuid) {
  const SimulatedCluster cluster("[[nodes]]\nnames = 'n[1-200]'", "s.toml");
  std::set<std::string> uuids;
  for (const SimulatedNode& node : cluster.nodes()) {
    const measure::Visibility visibility = cluster.machine(node.name, SimMode::recorded)->visible_gpus();
    for (const measure::VisibleGpu& gpu : visibility.gpus) uuids.insert(gpu.uuid);
  }
  EXPECT_EQ(uuids.size(), 1600U);
  EXPECT_EQ(uuids.begin()->size(), 40U);
}

TEST(Evidence, AMovedCardKeepsItsUuidAndSerial) {
  const Bench before("");
  const Bench after("cards = { 2 = 'n1:5', 5 = 'spare:0' }");
  EXPECT_EQ(after.evidence(2).gpu.uuid, before.evidence(5).gpu.uuid);
  EXPECT_EQ(after.evidence(2).gpu.serial, before.evidence(5).gpu.serial);
  EXPECT_NE(after.evidence(5).gpu.uuid, before.evidence(5).gpu.uuid);
  EXPECT_EQ(after.evidence(0).gpu.uuid, before.evidence(0).gpu.uuid);
}

TEST(Visibility, FollowsCudasRulesWhenLive) {
  const std::string keys = "gpus = 4" + fault_table("missing", "gpus = [1]");
  const Bench live(keys, "", SimMode::live);
  const std::string uuid = live.evidence(3).gpu.uuid;
  EXPECT_THAT(positions_seen(live, "1,0"), ElementsAre(2, 0));
  EXPECT_THAT(positions_seen(live, uuid), ElementsAre(3));
  EXPECT_THAT(positions_seen(live, uuid.substr(0, 12)), ElementsAre(3));
  EXPECT_THAT(positions_seen(live, "0,-1,1"), ElementsAre(0));
  for (const char* none : {"", "3", "0,0", "GPU-", "NoDevFiles"})
    EXPECT_THAT(positions_seen(live, none), IsEmpty());
  EXPECT_THAT(positions_seen(Bench(keys), "0"), ElementsAre(0, 2, 3));
  EXPECT_EQ(live.machine().explain_absence(live.layout().gpus[1].pci).state, GpuState::missing);
  EXPECT_EQ(live.machine().explain_absence(live.layout().gpus[2].pci).state, GpuState::hidden);
}

TEST(Failures, ActFromTheirTestOn) {
  for (const auto& [kind, cause] : {std::pair("hang", Cause::timeout), std::pair("crash", Cause::rank_died),
                                    std::pair("error", Cause::gpu_error)}) {
    const Bench bench(fault_table(kind, "test = 'duplex'"));
    const auto device = bench.device(0);
    EXPECT_EQ(cause_of_run(bench, *device, TestKind::copy), Cause::none);
    EXPECT_EQ(cause_of_run(bench, *device, TestKind::duplex), cause);
    EXPECT_EQ(cause_of_run(bench, *device, TestKind::copy), cause);
  }
}

TEST(Failures, OnlyDataThatCrossesTheLinkIsCorrupted) {
  const Bench bench(fault_table("corrupt"));
  const auto device = bench.device(0);
  EXPECT_EQ(cause_of_run(bench, *device, TestKind::copy), Cause::data_corrupt);
  EXPECT_EQ(cause_of_run(bench, *device, TestKind::device_copy), Cause::none);
}

TEST(Failures, OnceSparesTheNextLiveRun) {
  const Scratch scratch;
  const auto bench = [&](SimMode mode) {
    return Bench("copy = 50" + fault_table("scale", "factor = 0.5\nonce = 'seen'"), "", mode,
                 scratch.path() / "s.toml");
  };
  EXPECT_NEAR(bench(SimMode::recorded).upload({0}), 25, 1e-6);
  const Bench first = bench(SimMode::live);
  EXPECT_FALSE(std::filesystem::exists(scratch.path() / "seen"));
  EXPECT_NEAR(first.upload({0}), 25, 1e-6);
  EXPECT_NEAR(first.upload({0}), 25, 1e-6);
  EXPECT_NEAR(bench(SimMode::live).upload({0}), 50, 1e-6);
  EXPECT_NEAR(bench(SimMode::recorded).upload({0}), 25, 1e-6);
}

TEST(Failures, OnceCreatesItsFileInEveryTestThatItSlows) {
  const auto creates_file = [](const std::string& listed_test, TestKind test) {
    const Scratch scratch;
    const Bench bench(fault_table("scale", "factor = 0.5\nonce = 'seen'\ntests = '" + listed_test + "'"), "",
                      SimMode::live, scratch.path() / "s.toml");
    bench.run(bench.round(test, Direction::none, {0}));
    return std::filesystem::exists(scratch.path() / "seen");
  };
  EXPECT_TRUE(creates_file("duplex", TestKind::duplex));
  EXPECT_TRUE(creates_file("duplex", TestKind::pipeline));
  EXPECT_TRUE(creates_file("duplex", TestKind::kernel_duplex));
  EXPECT_TRUE(creates_file("copy", TestKind::pipeline));
  EXPECT_FALSE(creates_file("copy", TestKind::kernel_duplex));
  EXPECT_FALSE(creates_file("pipeline", TestKind::duplex));
}

TEST(Pace, SleepsAtLeastItsShareOfTheWindow) {
  const Bench bench("", "pace = 0.5", SimMode::live);
  const double before = monotonic_seconds();
  bench.upload({0});
  EXPECT_GE(monotonic_seconds() - before, 0.02);
}

TEST(LiveDeathTest, ACrashKillsTheProcessAndAHangBlocks) {
  const Bench crashing(fault_table("crash"), "", SimMode::live);
  EXPECT_EXIT(crashing.upload({0}), testing::KilledBySignal(SIGKILL), "");
  const Bench hanging(fault_table("hang"), "", SimMode::live);
  EXPECT_EXIT((alarm(1), hanging.upload({0})), testing::KilledBySignal(SIGALRM), "");
}

}  // namespace
}  // namespace linksurvey::sim
