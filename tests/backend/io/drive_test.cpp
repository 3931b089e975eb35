#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <cerrno>

#include "bench.hpp"
#include "linksurvey/support/descriptor.hpp"
#include "linksurvey/support/units.hpp"

namespace linksurvey::io {
namespace {

using testing::ElementsAre;

/// The file that a helper has open in that folder, through /proc.
std::filesystem::path scratch_file_of(pid_t helper, const std::filesystem::path& folder) {
  for (const auto& entry : std::filesystem::directory_iterator(fmt::format("/proc/{}/fd", helper))) {
    if (std::filesystem::read_symlink(entry).parent_path() == folder) return entry;
  }
  return {};
}

/// Asks the kernel, and not the code under test, whether the folder's file system can carry a drive's load.
/// Any other error, such as a full disk, is left to fail the test.
bool can_read_directly(const std::filesystem::path& folder) {
  struct statfs file_system {};
  if (statfs(folder.c_str(), &file_system) == 0 && file_system.f_type == TMPFS_MAGIC) return false;
  const Descriptor file(folder, O_TMPFILE | O_RDWR | O_DIRECT);
  return file.valid() || (errno != EOPNOTSUPP && errno != EINVAL);
}

TEST(Drive, ReadsAFileWithoutANameAndNoticesWrongData) {
  // Not the temporary folder, which is often in memory.
  const std::filesystem::path folder = std::filesystem::canonical(BUILD_FOLDER);
  if (!can_read_directly(folder)) GTEST_SKIP() << "the build folder's file system has no direct I/O";
  Bench bench({.scratch_folder = folder});
  bench.add_load(measure::Maker::drive);
  ASSERT_THAT(bench.prepare(), ElementsAre(succeeded()));
  expect_load_through_window(bench.run_window().at(0));

  const Descriptor file(scratch_file_of(helper_processes().at(0), folder), O_WRONLY);
  struct stat status {};
  ASSERT_EQ(fstat(file.get(), &status), 0);
  EXPECT_EQ(status.st_nlink, 0);
  ASSERT_EQ(status.st_size, 256 * mib);

  for (off_t offset = 12345; offset < status.st_size; offset += mib)
    ASSERT_EQ(pwrite(file.get(), "wrong", 5, offset), 5);
  ASSERT_THAT(bench.prepare(), ElementsAre(succeeded()));
  EXPECT_THAT(bench.run_window(), ElementsAre(has_no_load("read back with wrong data")));
}

TEST(Drive, AFolderInMemoryIsRefused) {
  Bench bench({.scratch_folder = "/dev/shm"});
  bench.add_load(measure::Maker::drive);
  EXPECT_THAT(bench.prepare(), ElementsAre(has_no_load("/dev/shm is in memory")));
}

TEST(Drive, WhatIsNoFolderIsKnownBeforeAnyLoad) {
  const Scratch scratch;
  const auto problem_of = [](const std::string& folder) {
    return Bench({.scratch_folder = folder}).contenders->scratch_problem();
  };
  EXPECT_EQ(problem_of(scratch.path()), "");
  EXPECT_THAT(problem_of(scratch.path() / "absent"), testing::EndsWith("absent: No such file or directory"));
  EXPECT_THAT(problem_of(scratch.write("file", "")), testing::EndsWith("file: Not a directory"));
}

}  // namespace
}  // namespace linksurvey::io
