#include "linksurvey/support/sha256.hpp"

#include <gmock/gmock.h>

#include "linksurvey/support/error.hpp"
#include "support/scratch.hpp"

namespace linksurvey::inline support {
namespace {

TEST(Sha256, GivesTheDigestsOfTheStandardsExamples) {
  const Scratch scratch;
  EXPECT_EQ(sha256_of_text("abc"), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
  EXPECT_EQ(sha256_of_file(scratch.write("empty", "")), sha256_of_text(""));
  EXPECT_EQ(sha256_of_file(scratch.write("a", std::string(1'000'000, 'a'))),
            "cdc76e5c9914fb9281a1c7e284d73e67f1809a48a497200e046d39ccc7112cd0");
  EXPECT_THROW(sha256_of_file("absent"), InputError);
}

}  // namespace
}  // namespace linksurvey::inline support
