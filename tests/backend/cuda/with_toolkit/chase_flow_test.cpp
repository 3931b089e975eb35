#include "chase_flow.hpp"

#include <gtest/gtest.h>

#include <set>

namespace linksurvey::cuda {
namespace {

TEST(Chase, ReadsFromEveryMultiprocessorWhateverTheirNumber) {
  for (unsigned count = 1; count <= 300; ++count) {
    const unsigned step = step_between_multiprocessors(count);
    std::set<unsigned> blocks;
    for (unsigned launch = 0; launch < count; ++launch) blocks.insert(launch * step % count);
    EXPECT_EQ(blocks.size(), count);
  }
}

}  // namespace
}  // namespace linksurvey::cuda
