#include "linksurvey/support/hostlist.hpp"

#include <rapidcheck.h>

#include <set>

#include "refusal.hpp"

namespace linksurvey::inline support {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

/// Few pieces, so that names often differ in one number only.
rc::Gen<std::string> any_host() {
  const auto piece = rc::gen::element<std::string>("0", "1", "2", "9", "09", "10", "n", "-", "999999999");
  const auto pieces = rc::gen::mapcat(rc::gen::inRange<std::size_t>(1, 5), [=](std::size_t count) {
    return rc::gen::container<std::vector<std::string>>(count, piece);
  });
  return rc::gen::map(pieces, [](const std::vector<std::string>& parts) {
    std::string name = parts.size() % 3 == 0 ? "" : "r";
    for (const std::string& part : parts) name += part;
    return name;
  });
}

TEST(Hostlist, ExpandsSlurmsSyntax) {
  EXPECT_THAT(expand_hostlist("gpu[008-010,7]"), ElementsAre("gpu008", "gpu009", "gpu010", "gpu7"));
  EXPECT_THAT(expand_hostlist("n[9-10]"), ElementsAre("n9", "n10"));
  EXPECT_THAT(expand_hostlist("r[1-2]n[3-4]-ib"), ElementsAre("r1n3-ib", "r1n4-ib", "r2n3-ib", "r2n4-ib"));
  EXPECT_THAT(expand_hostlist(" b, a\tn[1, 2]\nb,"), ElementsAre("b", "a", "n1", "n2"));
  EXPECT_THAT(expand_hostlist(""), ElementsAre());
}

TEST(Hostlist, NamesWhatIsMalformed) {
  EXPECT_THAT(refusal(expand_hostlist, "n[1-2"), HasSubstr("never closed"));
  EXPECT_THAT(refusal(expand_hostlist, "n1]"), HasSubstr("has no '['"));
  EXPECT_THAT(refusal(expand_hostlist, "n[]"), HasSubstr("empty"));
  EXPECT_THAT(refusal(expand_hostlist, "n[5-3]"), HasSubstr("backwards"));
  EXPECT_THAT(refusal(expand_hostlist, "n\x1b[1]"), HasSubstr("unprintable"));
  for (const char* list : {"n[a-c]", "n[1-]", "n[-1]", "n[1-2-3]", "n[[1]]", "n[1-99999999999999999999]"}) {
    EXPECT_THAT(refusal(expand_hostlist, list), HasSubstr("brackets hold numbers")) << list;
  }
}

TEST(Hostlist, RefusesPastItsLimits) {
  EXPECT_EQ(expand_hostlist("n[1-100000]").size(), max_hosts);
  for (const char* list : {"n[0-100000]", "n[1-999999999999999999]", "a[1-60000],b[1-60000]",
                           "a[1-65536]b[1-65536]c[1-65536]d[1-65536]"}) {
    EXPECT_THAT(refusal(expand_hostlist, list), HasSubstr("limit of 100000")) << list;
  }
  EXPECT_THAT(refusal(expand_hostlist, std::string(127, 'n') + "[9-10]"), HasSubstr("128 bytes"));
}

TEST(Hostlist, FoldsShortlyAndKeepsPadding) {
  EXPECT_EQ(fold_hostlist({"n3", "n1", "login", "n2", "n7", "n1"}), "login,n[1-3,7]");
  EXPECT_EQ(fold_hostlist({"n09", "n10"}), "n[09-10]");
  EXPECT_EQ(fold_hostlist({"n9", "n10"}), "n[9-10]");
  EXPECT_EQ(fold_hostlist({"n1", "n01"}), "n[1,01]");
  EXPECT_EQ(fold_hostlist({"n9", "n010"}), "n[9,010]");
  EXPECT_EQ(fold_hostlist(expand_hostlist("r[01-20]n[1-4],r21n1")), "r21n1,r[01-20]n[1-4]");
  EXPECT_EQ(fold_hostlist({}), "");
}

TEST(Hostlist, FoldsOnlyIntoWhatOlderSlurmReads) {
  EXPECT_EQ(fold_hostlist({"n1-ib", "n2-ib"}), "n1-ib,n2-ib");
  EXPECT_EQ(fold_hostlist({"r1n1", "r2n1"}), "r1n1,r2n1");
  EXPECT_EQ(fold_hostlist(expand_hostlist("n[1-70000]")), "n[1-65536,65537-70000]");
}

TEST(Hostlist, FoldingThenExpandingGivesTheSameSet) {
  EXPECT_TRUE(rc::check([] {
    const auto names = *rc::gen::container<std::vector<std::string>>(any_host());
    const std::vector<std::string> again = expand_hostlist(fold_hostlist(names));
    RC_ASSERT(std::set(again.begin(), again.end()) == std::set(names.begin(), names.end()));
  }));
}

TEST(Hostlist, OrdersNumbersByValue) {
  std::vector<std::string> names{"n10", "n2", "n", "n02", "m99999999999999999999999", "n2a", "m3"};
  std::ranges::sort(names, host_before);
  EXPECT_THAT(names, ElementsAre("m3", "m99999999999999999999999", "n", "n02", "n2", "n2a", "n10"));
}

TEST(Hostlist, TheOrderIsTotal) {
  EXPECT_TRUE(rc::check([] {
    const auto unique = *rc::gen::container<std::set<std::string>>(any_host());
    std::vector<std::string> names(unique.begin(), unique.end());
    std::ranges::sort(names, host_before);
    for (std::size_t first = 0; first < names.size(); ++first) {
      for (std::size_t second = 0; second < names.size(); ++second) {
        RC_ASSERT(host_before(names[first], names[second]) == (first < second));
      }
    }
  }));
}

}  // namespace
}  // namespace linksurvey::inline support
