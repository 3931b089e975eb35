#include "linksurvey/support/host_match.hpp"

#include <gmock/gmock.h>

namespace linksurvey::inline support {
namespace {

using testing::ElementsAre;

TEST(HostMatch, IgnoresLetterCaseAndAMissingDomain) {
  EXPECT_THAT(
      match_hosts({"N1", "n2.site.example", "n3", "n4.site.example"}, {"n1", "n2", "n3.site.example"}),
      ElementsAre("n1", "n2", "n3.site.example", "n4.site.example"));
}

TEST(HostMatch, OneResultNeverStandsForTwoNodes) {
  EXPECT_THAT(match_hosts({"n1.east", "n1.west"}, {"n1"}), ElementsAre("n1.east", "n1.west"));
  EXPECT_THAT(match_hosts({"n1.east"}, {"n1.west"}), ElementsAre("n1.east"));
  EXPECT_THAT(match_hosts({"n1"}, {"n1.east", "n1.west"}), ElementsAre("n1"));
}

}  // namespace
}  // namespace linksurvey::inline support
