#include <sys/stat.h>

#include "bench.hpp"
#include "scratch_drives.hpp"

namespace linksurvey::io {
namespace {

using testing::ElementsAre;

constexpr const char* first_pci = "0000:18:00.0";
constexpr const char* second_pci = "0000:19:00.0";
constexpr const char* third_pci = "0000:1a:00.0";

class Describe : public testing::Test {
 protected:
  /// Describes one device at each of the three addresses, with the tree itself as the scratch folder.
  std::vector<Neighbour> describe(const std::string& pci_class) const {
    std::vector<Neighbour> neighbours;
    for (const char* pci : {first_pci, second_pci, third_pci})
      neighbours.push_back({"0000:16:01.0", pci, pci_class + ": a model"});
    Bench({.scratch_folder = tree.path()}, tree.path()).contenders->describe(neighbours);
    return neighbours;
  }

  void mount(const std::string& block_device) const {
    struct stat status {};
    ASSERT_EQ(stat(tree.path().c_str(), &status), 0);
    tree.mount(status.st_dev, block_device);
  }

  std::string add_partition(const std::string& disk, const std::string& name) const {
    tree.write(disk + "/" + name + "/partition", "1\n");
    return tree.add_member("block", disk, name);
  }

  std::string add_volume(const std::string& name, const std::vector<std::string>& parts) const {
    std::string volume = tree.add_member("block", "sys/devices/virtual/block", name);
    for (const std::filesystem::path part : parts) tree.link(volume / ("slaves" / part.filename()), part);
    return volume;
  }

  DeviceTree tree;
};

auto is(const std::string& name, bool loadable) {
  return testing::AllOf(testing::Field("name", &Neighbour::name, name),
                        testing::Field("loadable", &Neighbour::loadable, loadable));
}

TEST_F(Describe, OnlyAnActiveInfiniBandOrRocePortIsLoadable) {
  tree.add_rdma_device(tree.add_member("infiniband", DeviceTree::folder_of(first_pci), "mlx5_0"));
  tree.add_member("net", DeviceTree::folder_of(first_pci), "ib0");
  tree.add_rdma_device(tree.add_member("infiniband", DeviceTree::folder_of(second_pci), "mlx5_1"), "Ethernet",
                       "1: DOWN");
  tree.add_rdma_device(tree.add_member("infiniband", DeviceTree::folder_of(third_pci), "irdma0"), "Ethernet",
                       "4: ACTIVE", "4: RNIC");
  EXPECT_THAT(describe("Ethernet"),
              ElementsAre(is("mlx5_0", true), is("mlx5_1", false), is("irdma0", false)));
}

TEST_F(Describe, SoftRoceBelongsToTheNicOfItsInterface) {
  tree.add_member("net", DeviceTree::folder_of(first_pci), "eth0");
  tree.add_member("net", DeviceTree::folder_of(second_pci), "eth1");
  const std::string device = tree.add_member("infiniband", "sys/devices/virtual/infiniband", "rxe0");
  tree.add_rdma_device(device, "Ethernet");
  tree.write(device + "/parent", "eth1\n");
  EXPECT_THAT(describe("Ethernet"), ElementsAre(is("eth0", false), is("rxe0", true), is("", false)));
}

TEST_F(Describe, ALinkIsReadWithWhatBothOfItsEndsSupport) {
  const std::string port = "sys/devices/pci0000:16/0000:16:01.0";
  const std::string drive = DeviceTree::folder_of(first_pci);
  tree.link("sys/bus/pci/devices/0000:16:01.0", port);
  tree.link(std::string("sys/bus/pci/devices/") + first_pci, drive);
  const auto set_link = [&](const std::string& prefix, const char* speed, const char* width) {
    tree.write(prefix + "_link_speed", speed);
    tree.write(prefix + "_link_width", width);
  };
  set_link(drive + "/current", "8.0 GT/s PCIe", "2");
  set_link(drive + "/max", "16.0 GT/s PCIe", "4");
  set_link(port + "/max", "32.0 GT/s PCIe", "8");
  const Neighbour described = describe("NVMe").front();
  EXPECT_EQ(link_name(described.link), "gen3x2");
  EXPECT_EQ(link_name(described.supported), "gen4x4");
  EXPECT_EQ(link_name(described.port_supported), "gen5x8");
}

TEST_F(Describe, DrivesAreFoundThroughLvmRaidAndPartitions) {
  const std::string partition = add_partition(tree.add_disk(first_pci, "sda"), "sda2");
  tree.add_disk(second_pci, "sdb");
  const std::string array = add_volume("md0", {partition, tree.add_disk(third_pci, "sdc")});
  mount(add_volume("dm-0", {add_partition(array, "md0p1")}));
  EXPECT_THAT(describe("SAS"), ElementsAre(is("sda", true), is("sdb", false), is("sdc", true)));
}

TEST_F(Describe, AnNvmeDriveIsFoundThroughItsMultipathDisk) {
  const auto add_controller = [&](const char* pci, const std::string& name, const std::string& path) {
    tree.add_member("block", tree.add_member("nvme", DeviceTree::folder_of(pci), name), path);
  };
  add_controller(first_pci, "nvme0", "nvme10c0n1");
  add_controller(second_pci, "nvme2", "nvme1c2n1");
  add_controller(third_pci, "nvme3", "nvme1c3n11");
  const std::string disk =
      tree.add_member("block", "sys/devices/virtual/nvme-subsystem/nvme-subsys1", "nvme1n1");
  mount(add_partition(disk, "nvme1n1p1"));
  EXPECT_THAT(describe("NVMe"), ElementsAre(is("nvme0", false), is("nvme2", true), is("nvme3", false)));
}

class Shares : public testing::Test {
 protected:
  /// The drives' counters move by this much while the load reads 4 blocks of 1,024 bytes.
  void read_from_drives(std::int64_t first_bytes, std::int64_t second_bytes) {
    constexpr std::int64_t earlier_bytes = 1 << 20;
    for (const std::string& disk : {first, second}) tree.set_bytes_read(disk, earlier_bytes);
    drives.read_counters_before();
    tree.set_bytes_read(first, earlier_bytes + first_bytes);
    tree.set_bytes_read(second, earlier_bytes + second_bytes);
    drives.read_counters_after();
  }

  measure::Outcome share_of(const std::string& pci) const {
    return drives.share_of(pci, {{.unit_bytes = 1024, .ends = {1, 2, 3, 4}}});
  }

  DeviceTree tree;
  std::string first = tree.add_disk(first_pci, "sda");
  std::string second = tree.add_disk(second_pci, "sdb");
  ScratchDrives drives{{{tree.path() / first}, {tree.path() / second}}};
};

TEST_F(Shares, EachDriveGetsThePartThatTheKernelCounted) {
  read_from_drives(3072, 1024);
  EXPECT_EQ(share_of(first_pci).timelines.at(0).unit_bytes, 768);
  EXPECT_EQ(share_of(second_pci).timelines.at(0).unit_bytes, 256);
  EXPECT_EQ(share_of("").timelines.at(0).unit_bytes, 1024);
}

TEST_F(Shares, ADriveThatHoldsNoneOfTheFileMakesNoLoad) {
  read_from_drives(4096, 0);
  EXPECT_THAT(share_of(first_pci), succeeded());
  EXPECT_THAT(share_of(second_pci), has_no_load("the volume's other drives"));
}

TEST_F(Shares, ReadsFromACacheAreNoLoad) {
  read_from_drives(512, 512);
  EXPECT_THAT(share_of(first_pci), has_no_load("only 25% of the reads came from a drive"));
}

TEST_F(Shares, WithoutTheKernelsCountersOnlyTheTotalIsKnown) {
  tree.write(first + "/queue/iostats", "0\n");
  read_from_drives(0, 2048);
  EXPECT_THAT(share_of(second_pci), has_no_load("set queue/iostats to 1"));
  EXPECT_THAT(share_of(""), succeeded());
}

}  // namespace
}  // namespace linksurvey::io
