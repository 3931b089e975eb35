#include "linksurvey/site/process.hpp"

#include <cstdlib>

namespace linksurvey::site {
namespace {

Finished run(const Command& command, TimeLimit limit = {}) {
  return run_command(system_processes(), system_clock(), command, limit);
}

TEST(Process, GetsItsVariablesAndReturnsItsStatusAndBothStreams) {
  setenv("TAKEN", "ours", 1);
  const Finished finished =
      run({.words = {"sh", "-c", R"(echo "$GIVEN ${TAKEN-gone} $1"; echo oh >&2; exit 3)", "-", "a b"},
           .variables = {{"GIVEN", "it's"}, {"TAKEN", std::nullopt}}});
  EXPECT_EQ(finished.status, 3);
  EXPECT_EQ(finished.output, "it's gone a b\n");
  EXPECT_EQ(finished.errors, "oh\n");
}

TEST(Process, NamesAProgramThatCannotStart) {
  const Finished finished = run({{"/no/such/program"}});
  EXPECT_EQ(finished.status, 127);
  EXPECT_THAT(finished.errors, testing::HasSubstr("/no/such/program: No such file"));
}

TEST(Process, IsGivenUpAtItsLimitEvenIfItIgnoresSigterm) {
  EXPECT_EQ(run({{"sh", "-c", "trap '' TERM; exec sleep 3000"}}, {.seconds = 0.1}).status, std::nullopt);
}

}  // namespace
}  // namespace linksurvey::site
