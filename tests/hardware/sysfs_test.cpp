#include <gmock/gmock.h>

#include "fixture_tree.hpp"
#include "linksurvey/hardware/cpu_time.hpp"
#include "machine_xml.hpp"

namespace linksurvey::hardware {
namespace {

// NOLINTBEGIN(bugprone-throwing-static-initialization): a failure would only end the tests
const std::string root_port = "0000:16:02.0";
const std::string switch_up = "0000:17:00.0";
const std::string switch_down = "0000:18:04.0";
// NOLINTEND(bugprone-throwing-static-initialization)

TEST(SysfsLinks, TheInsideOfASwitchIsNoHop) {
  const FixtureTree tree;
  tree.add_devices({root_port, switch_up, switch_down, fixture_gpu});
  tree.set_link(fixture_gpu, "max", "32.0 GT/s PCIe", 16);
  tree.set_link(fixture_gpu, "current", "2.5 GT/s PCIe", 16);
  tree.set_link(switch_down, "max", "16.0 GT/s PCIe", 16);
  tree.set_link(switch_up, "max", "16 GT/s", 8);
  tree.set_link(root_port, "max", "8 GT/s", 16);
  tree.set_link(root_port, "current", "8 GT/s", 4);

  const Testimony read(tree);
  ASSERT_EQ(read.hops.size(), 2U);
  EXPECT_EQ(read.gpu.supported, (PcieLink{5, 16}));
  const auto ends = [](const Hop& hop) {
    return std::tuple(hop.gpu, hop.depth, hop.lower_pci, hop.upper_pci, link_name(hop.lower_supported),
                      link_name(hop.upper_supported), link_name(hop.idle));
  };
  EXPECT_THAT(ends(read.hops[0]),
              testing::FieldsAre(3, 0, fixture_gpu, switch_down, "gen5x16", "gen4x16", "gen1x16"));
  EXPECT_THAT(ends(read.hops[1]),
              testing::FieldsAre(3, 1, switch_up, root_port, "gen4x8", "gen3x16", "gen3x4"));

  tree.set_link(fixture_gpu, "current", "16.0 GT/s PCIe", 16);
  EXPECT_THAT(read.probe.links_now(), testing::ElementsAre(PcieLink{4, 16}, PcieLink{3, 4}));
}

TEST(SysfsLinks, AGpuOnTheHostBridgeHasOneHopWithNoUpperEnd) {
  const FixtureTree tree;
  tree.add_devices({fixture_gpu});
  tree.set_link(fixture_gpu, "current", "32.0 GT/s PCIe", 16);
  const Testimony read(tree);
  ASSERT_EQ(read.hops.size(), 1U);
  EXPECT_EQ(read.hops[0].upper_pci, "");
  EXPECT_EQ(read.hops[0].upper_supported, PcieLink{});
  EXPECT_EQ(read.hops[0].idle, (PcieLink{5, 16}));
}

TEST(SysfsLinks, OddValuesAreUnknown) {
  const FixtureTree tree;
  tree.add_devices({root_port, fixture_gpu});
  const GpuProbe probe(fixture_gpu, tree.path());
  const std::vector<std::tuple<std::string, int, PcieLink>> cases{
      {"5 GT/s", 1, {2, 1}},   {"64.0 GT/s PCIe", 16, {6, 16}}, {"Unknown speed", 16, {0, 16}},
      {"Unknown", 63, {0, 0}}, {"8.0 GT/s PCIe", 255, {3, 0}},  {"", 0, {0, 0}},
      {"7 GT/s", -4, {0, 0}}};
  for (const auto& [speed, width, link] : cases) {
    tree.set_link(fixture_gpu, "current", speed, width);
    EXPECT_THAT(probe.links_now(), testing::ElementsAre(link)) << speed;
  }
}

TEST(SysfsLinks, WithNoFilesAllIsUnknown) {
  Testimony read{FixtureTree{}};
  read.read_after();
  ASSERT_EQ(read.hops.size(), 1U);
  EXPECT_EQ(read.hops[0].lower_pci, fixture_gpu);
  EXPECT_EQ(read.hops[0].idle, PcieLink{});
  EXPECT_EQ(read.hops[0].correctable_before, unknown_count);
  EXPECT_EQ(read.hops[0].uncorrectable_after, unknown_count);
  EXPECT_EQ(read.gpu.supported, PcieLink{});
  EXPECT_EQ(read.gpu.replays_after, unknown_count);
  EXPECT_EQ(read.gpu.foreign_processes, unknown_count);
}

TEST(SysfsErrors, BothEndsCountAndTheRootPortsTotalsDoNot) {
  const FixtureTree tree;
  tree.add_devices({root_port, switch_up, switch_down, fixture_gpu});
  tree.write("sys/bus/pci_express/drivers/aer/" + root_port + ":pcie002", "");
  tree.set(fixture_gpu, "aer_dev_correctable", "RxErr 1\nBadTLP 1\nTOTAL_ERR_COR 2");
  tree.set(switch_down, "aer_dev_correctable", "TOTAL_ERR_COR 5");
  tree.set(root_port, "aer_dev_fatal", "TOTAL_ERR_FATAL 0");
  tree.set(root_port, "aer_rootport_total_err_cor", "7");
  Testimony read(tree);
  tree.set(switch_down, "aer_dev_correctable", "TOTAL_ERR_COR 5000000000");
  tree.set(root_port, "aer_dev_fatal", "TOTAL_ERR_FATAL 1");
  tree.set(root_port, "aer_dev_nonfatal", "TOTAL_ERR_NONFATAL 2");
  read.read_after();

  const auto counts = [](const Hop& hop) {
    return std::vector{hop.correctable_before, hop.correctable_after, hop.uncorrectable_before,
                       hop.uncorrectable_after};
  };
  EXPECT_THAT(counts(read.hops.at(0)), testing::ElementsAre(7, 5000000002, unknown_count, unknown_count));
  EXPECT_THAT(counts(read.hops.at(1)), testing::ElementsAre(unknown_count, unknown_count, 0, 3));
}

TEST(SysfsErrors, WhereTheFirmwareOwnsThemOnlyACountThatMovesIsEvidence) {
  const FixtureTree tree;
  tree.add_devices({root_port, fixture_gpu});
  tree.write("sys/bus/pci_express/drivers/aer/0000:80:02.0:pcie002", "");
  tree.set(fixture_gpu, "aer_dev_correctable", "TOTAL_ERR_COR 0");
  tree.set(fixture_gpu, "aer_dev_fatal", "TOTAL_ERR_FATAL 0");
  Testimony read(tree);
  tree.set(fixture_gpu, "aer_dev_correctable", "TOTAL_ERR_COR 9");
  read.read_after();
  const Hop& hop = read.hops.at(0);
  EXPECT_THAT((std::vector{hop.correctable_before, hop.correctable_after, hop.uncorrectable_before,
                           hop.uncorrectable_after}),
              testing::ElementsAre(0, 9, unknown_count, unknown_count));
}

TEST(SysfsLinks, AnOldKernelMayOverstateAPortUnlessItsRegisterCanBeRead) {
  const FixtureTree tree;
  tree.add_devices({root_port, fixture_gpu});
  tree.set_link(root_port, "max", "32.0 GT/s PCIe", 16);
  const auto port_under = [&](const std::string& kernel, const std::string& config) {
    tree.write("proc/sys/kernel/osrelease", kernel);
    tree.set(root_port, "config", config);
    const Hop hop = read_hops(fixture_gpu, tree.path()).at(0);
    return std::pair(hop.upper_supported.generation, hop.generations_exact);
  };
  // Power management at 0x40, then PCI Express at 0x50, whose Link Capabilities say Gen3.
  std::string config(256, '\0');
  for (const auto& [offset, byte] :
       {std::pair(0x34, 0x40), {0x40, 0x01}, {0x41, 0x50}, {0x50, 0x10}, {0x5c, 0x03}})
    config[offset] = static_cast<char>(byte);
  const std::string without_root = config.substr(0, 63);
  EXPECT_EQ(port_under("6.12.9", without_root), std::pair(5, false));
  EXPECT_EQ(port_under("6.12.9", config), std::pair(3, true));
  EXPECT_EQ(port_under("6.13.0", without_root), std::pair(5, true));
  EXPECT_EQ(port_under("7.0", without_root), std::pair(5, true));
}

TEST(SysfsSlot, TheNearestIsTakenUnlessOneIsKnown) {
  const FixtureTree tree;
  tree.add_devices({root_port, switch_up, switch_down, fixture_gpu});
  tree.write("sys/bus/pci/slots/1/address", "0000:17:00\n");
  tree.write("sys/bus/pci/slots/9/address", "0000:20:00\n");
  EXPECT_EQ(Testimony(tree).gpu.slot, "1");
  tree.write("sys/bus/pci/slots/4/address", "0000:19:00\n");
  EXPECT_EQ(Testimony(tree).gpu.slot, "4");
  EXPECT_EQ(Testimony(tree, {.slot = "SXM2"}).gpu.slot, "SXM2");
}

TEST(HostLinkWithoutNvml, GpuMemoryAsANumaNodeMeansACoherentLink) {
  const FixtureTree tree;
  const auto coherent = testing::AnyOf(HostLink::c2c, HostLink::nvlink);
  tree.set_in_driver("numa_status", "Node: -1\nStatus: disabled\n");
  EXPECT_THAT(Testimony(tree).gpu.host_link, testing::Not(coherent));
  tree.set_in_driver("numa_status", "Node: 4\nStatus: online\n");
  EXPECT_THAT(Testimony(tree).gpu.host_link, coherent);
}

NodeRecord described(const FixtureTree& tree) {
  NodeRecord node{.system = "from hwloc"};
  describe_host(node, tree.path());
  return node;
}

TEST(HostDescription, ReadsWhatIsThereAndKeepsTheRest) {
  const FixtureTree tree;
  EXPECT_EQ(described(tree).system, "from hwloc");
  tree.write("sys/class/dmi/id/sys_vendor", "Acme\n");
  tree.write("sys/class/dmi/id/product_name", "G8 \n");
  tree.write("sys/class/dmi/id/bios_version", "2.4\n");
  tree.write("proc/sys/kernel/osrelease", "6.1.0\n");
  tree.write("proc/sys/kernel/random/boot_id", "b-1\n");
  tree.write("proc/driver/nvidia/version",
             "NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  580.65.06  Release Build\nGCC "
             "version: 12.2\n");
  const NodeRecord node = described(tree);
  EXPECT_THAT(
      (std::vector{node.system, node.serial, node.bios, node.kernel, node.boot_id, node.driver_version}),
      testing::ElementsAre("Acme G8", "", "2.4", "6.1.0", "b-1", "580.65.06"));
  tree.write("sys/module/nvidia/version", "570.1\n");
  EXPECT_EQ(described(tree).driver_version, "570.1");
}

TEST(HostDescription, ReadsTheSettingsThatNeedNoRoot) {
  const FixtureTree tree;
  const auto settings = [&] {
    const NodeRecord node = described(tree);
    return std::tuple(node.governor, node.aspm, node.huge_pages, node.numa_balancing, node.dimms);
  };
  EXPECT_THAT(settings(), testing::FieldsAre("", "", "", unknown_count, unknown_count));
  tree.write("sys/devices/system/cpu/cpufreq/boost", "1\n");
  tree.write("sys/devices/system/cpu/cpufreq/policy0/scaling_governor", "powersave\n");
  tree.write("sys/devices/system/cpu/cpufreq/policy1/scaling_governor", "performance\n");
  tree.write("sys/module/pcie_aspm/parameters/policy", "[default] performance powersave \n");
  tree.write("sys/kernel/mm/transparent_hugepage/enabled", "always [madvise] never\n");
  tree.write("proc/sys/kernel/numa_balancing", "0\n");
  for (const std::string file : {"mc0/dimm0/size", "mc0/dimm2/size", "mc0/size_mb", "mc1/dimm0/size"})
    tree.write("sys/devices/system/edac/mc/" + file, "65536\n");
  EXPECT_THAT(settings(), testing::FieldsAre("performance,powersave", "default", "madvise", 0, 3));
}

TEST(CpuTime, BusyTicksAreAddedUpBySocket) {
  const FixtureTree tree;
  const Topology topology = Topology::from_xml(machine_xml::two_sockets());
  tree.write("proc/stat", "cpu  0 0 0 0 0 0 0 0\ncpu0 0 0 0 0 0 0 0 0\n");
  EXPECT_THAT(busy_seconds_by_socket(topology, tree.path()), testing::IsEmpty());
  tree.write("proc/stat",
             "cpu  9 9 9 9 9 9 9 9 9 9\ncpu0 100 0 0 900 0 0 0 0 0 0\ncpu1 100 0 0 900 0 0 0 0 0 0\n"
             "cpu3 100 200 400 7 7 800 1600 7 7 7\nintr 5 5 5 5 5 5 5 5\n");
  EXPECT_THAT(busy_seconds_by_socket(topology, tree.path()), testing::ElementsAre(2, 31));
}

TEST(HostDescription, TheIommuModeIsThatOfTheGpusGroup) {
  const FixtureTree tree;
  EXPECT_EQ(described(tree).iommu, "");
  std::filesystem::create_directories(tree.path() / "sys/kernel/iommu_groups");
  EXPECT_EQ(described(tree).iommu, "off");
  tree.write("sys/kernel/iommu_groups/0/reserved_regions", "");
  EXPECT_EQ(described(tree).iommu, "");
  tree.write("proc/cmdline", "ro iommu=pt quiet\n");
  EXPECT_EQ(described(tree).iommu, "passthrough");
  tree.write("sys/kernel/iommu_groups/0/type", "DMA-FQ\n");
  EXPECT_EQ(described(tree).iommu, "translated");
  tree.write("sys/bus/pci/drivers/nvidia/" + fixture_gpu + "/iommu_group/type", "identity\n");
  EXPECT_EQ(described(tree).iommu, "passthrough");
}

}  // namespace
}  // namespace linksurvey::hardware
