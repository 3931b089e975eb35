#pragma once

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <sys/sysmacros.h>

#include "linksurvey/backend/io/contenders.hpp"
#include "linksurvey/support/clock.hpp"
#include "support/scratch.hpp"

namespace linksurvey::io {

/// The NICs and drives in the sys/ of an invented node.
class DeviceTree : public Scratch {
 public:
  static std::string folder_of(const std::string& pci) {
    return "sys/devices/pci0000:16/0000:16:01.0/" + pci;
  }

  void link(const std::string& name, const std::string& target) const {
    std::filesystem::create_directories((path() / name).parent_path());
    std::filesystem::create_directories(path() / target);
    const std::filesystem::path folder = std::filesystem::path(name).parent_path();
    std::filesystem::create_directory_symlink(std::filesystem::path(target).lexically_relative(folder),
                                              path() / name);
  }

  /// Returns its folder.
  std::string add_member(const std::string& device_class, const std::string& parent,
                         const std::string& name) const {
    std::string folder = parent + "/" + name;
    link("sys/class/" + device_class + "/" + name, folder);
    return folder;
  }

  void add_rdma_device(const std::string& folder, const std::string& link_layer = "InfiniBand",
                       const std::string& state = "4: ACTIVE", const std::string& type = "1: CA") const {
    write(folder + "/node_type", type + "\n");
    write(folder + "/ports/1/link_layer", link_layer + "\n");
    write(folder + "/ports/1/state", state + "\n");
  }

  std::string add_disk(const std::string& pci, const std::string& name) const {
    return add_member("block", folder_of(pci), name);
  }

  void mount(dev_t file_system, const std::string& folder) const {
    link(fmt::format("sys/dev/block/{}:{}", major(file_system), minor(file_system)), folder);
  }

  void set_bytes_read(const std::string& disk, std::int64_t bytes) const {
    write(disk + "/stat", fmt::format("{:8} {:8} {:8} {:8}\n", 7, 0, bytes / 512, 3));
  }
};

/// Drives the real loads as a node's leader does.
class Bench {
 public:
  static constexpr double window_seconds = 0.01;

  explicit Bench(const measure::Settings& settings, const std::filesystem::path& root = "/")
      : contenders(local_contenders(settings, topology(), root)) {}
  Bench(const Bench&) = delete;
  Bench& operator=(const Bench&) = delete;
  ~Bench() { contenders->release(waiter); }

  void add_load(measure::Maker maker, const std::string& pci = "") {
    const NumaId numa{topology().layout().numa_nodes.front().os_index};
    round.loads.push_back({.pci = pci, .memory_numa = numa, .cpu_numa = numa, .maker = maker});
  }

  std::vector<measure::Outcome> prepare() const { return contenders->prepare(round, waiter); }

  std::vector<measure::Outcome> run_window() const {
    contenders->start(round, monotonic_seconds());
    return contenders->finish(round, waiter);
  }

  std::unique_ptr<measure::Contenders> contenders;
  measure::Round round{.window_seconds = window_seconds};
  measure::LoadWaiter waiter{120, sleep_seconds};

 private:
  static const hardware::Topology& topology() {
    static const hardware::Topology machine = hardware::Topology::of_this_machine();
    return machine;
  }
};

/// The helper processes that this process has started and not yet collected.
inline std::vector<pid_t> helper_processes() {
  std::vector<pid_t> children;
  for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task")) {
    std::ifstream list(thread.path() / "children");
    for (pid_t child = 0; list >> child;) children.push_back(child);
  }
  return children;
}

inline auto succeeded() { return testing::Field("reason", &measure::Outcome::reason, ""); }

inline auto has_no_load(const std::string& reason) {
  return testing::AllOf(testing::Field("cause", &measure::Outcome::cause, Cause::no_load),
                        testing::Field("reason", &measure::Outcome::reason, testing::HasSubstr(reason)));
}

/// Every stream must have been busy from before the window opened until it closed.
inline void expect_load_through_window(const measure::Outcome& outcome) {
  ASSERT_EQ(outcome.reason, "");
  ASSERT_FALSE(outcome.timelines.empty());
  for (const measure::Timeline& timeline : outcome.timelines) {
    ASSERT_FALSE(timeline.ends.empty());
    EXPECT_GT(timeline.unit_bytes, 0);
    EXPECT_LE(timeline.start, 0);
    EXPECT_TRUE(std::ranges::is_sorted(timeline.ends));
    EXPECT_GE(timeline.ends.back(), Bench::window_seconds);
  }
}

}  // namespace linksurvey::io
