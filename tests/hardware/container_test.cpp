#include "linksurvey/hardware/container.hpp"

#include <gmock/gmock.h>

#include "fixture_tree.hpp"

namespace linksurvey::hardware {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

void furnish(const FixtureTree& tree, const std::string& pid_namespace) {
  tree.add_healthy_gpu();
  tree.write("sys/devices/system/cpu/online", "0-7\n");
  tree.write("proc/stat", "cpu 1 2 3\n");
  std::filesystem::create_directories(tree.path() / "proc/self/ns");
  std::filesystem::create_symlink(pid_namespace, tree.path() / "proc/self/ns/pid");
}

TEST(Container, ABareMachineHidesNothing) {
  const FixtureTree tree;
  furnish(tree, "pid:[4026531836]");
  EXPECT_THAT(hidden_by_container(tree.path()), testing::IsEmpty());
}

TEST(Container, ItsOwnProcessIdsAreNamed) {
  const FixtureTree tree;
  furnish(tree, "pid:[4026532500]");
  EXPECT_THAT(hidden_by_container(tree.path()), ElementsAre(HasSubstr("its own process ids")));
}

TEST(Container, EachMissingMountIsNamed) {
  EXPECT_THAT(hidden_by_container(FixtureTree().path()),
              ElementsAre(HasSubstr("/sys/bus/pci"), HasSubstr("one NUMA node"), HasSubstr("/proc/stat")));
}

}  // namespace
}  // namespace linksurvey::hardware
