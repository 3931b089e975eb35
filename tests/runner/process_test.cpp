#include "linksurvey/runner/process.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include <array>
#include <thread>

namespace linksurvey::runner {
namespace {

class PipeWithOneByte : public testing::Test {
 protected:
  void SetUp() override {
    std::array<int, 2> ends{};
    ASSERT_EQ(pipe(ends.data()), 0);
    read_end = ends[0];
    write_end = ends[1];
    ASSERT_EQ(write(write_end, "x", 1), 1);
  }

  void TearDown() override {
    close(read_end);
    close(write_end);
  }

  int read_end = -1;
  int write_end = -1;
};

TEST_F(PipeWithOneByte, TheWaitGivesUpIfNobodyReads) {
  EXPECT_FALSE(wait_until_pipe_is_read(write_end, 0.01));
}

TEST_F(PipeWithOneByte, TheWaitEndsWhenTheByteIsRead) {
  const std::jthread reader([this] {
    char byte = 0;
    EXPECT_EQ(read(read_end, &byte, 1), 1);
  });
  EXPECT_TRUE(wait_until_pipe_is_read(write_end, 600));
}

TEST(Process, NobodyHasToReadAFile) {
  std::FILE* file = std::tmpfile();
  ASSERT_NE(file, nullptr);
  ASSERT_EQ(pwrite(fileno(file), "x", 1, 0), 1);
  EXPECT_TRUE(wait_until_pipe_is_read(fileno(file), 0));
  std::fclose(file);
}

}  // namespace
}  // namespace linksurvey::runner
