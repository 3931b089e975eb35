#include "linksurvey/support/file_lock.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include "scratch.hpp"

namespace linksurvey {
namespace {

/// Takes the lock without root's rights, and exits with 0 if nobody else can then take it.
[[noreturn]] void lock_as_ordinary_user(const std::filesystem::path& path) {
  constexpr uid_t nobody = 65534;
  if (geteuid() == 0 && setuid(nobody) != 0) _exit(2);
  const FileLock lock(path);
  const Descriptor rival(path, O_RDONLY);
  const bool is_held = flock(rival.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  _exit(is_held ? 0 : 1);
}

TEST(FileLock, LocksAFileThatAnotherUserCreated) {
  using std::filesystem::perms;
  const Scratch scratch;
  const std::filesystem::path path = scratch.write("lock", "");
  permissions(scratch.path(), perms::all);
  permissions(path, perms::owner_read | perms::group_read | perms::others_read);
  EXPECT_EXIT(lock_as_ordinary_user(path), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace linksurvey
