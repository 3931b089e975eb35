#include "linksurvey/model/enums.hpp"

#include "support/refusal.hpp"

namespace linksurvey::inline model {
namespace {

TEST(Enums, NamesLineUpWithValuesToTheLast) {
  EXPECT_EQ(name_of(TestKind::soak), "soak");
  EXPECT_EQ(name_of(Variant::write_nt), "write-nt");
  EXPECT_EQ(name_of(Direction::d2d), "d2d");
  EXPECT_EQ(name_of(Cause::rank_died), "rank-died");
  EXPECT_EQ(name_of(GpuState::died), "died");
  EXPECT_EQ(name_of(Ending::refused), "refused");
}

TEST(Enums, AreReadInAnyCaseAndListTheirChoices) {
  EXPECT_EQ(parse_enum<TestKind>(" Kernel_Copy ", "test"), TestKind::kernel_copy);
  EXPECT_EQ(refusal(parse_enum<Direction>, "up", "direction"),
            "unknown direction 'up': choose from h2d, d2h, d2d");
}

TEST(Enums, ACauseDecidesTheStatus) {
  EXPECT_EQ(status_of(Cause::none), Status::ok);
  EXPECT_EQ(status_of(Cause::not_applicable), Status::skipped);
  EXPECT_EQ(status_of(Cause::gpu_dropped), Status::skipped);
  EXPECT_EQ(status_of(Cause::misplaced), Status::failed);
  EXPECT_EQ(status_of(Cause::rank_died), Status::failed);
}

}  // namespace
}  // namespace linksurvey::inline model
