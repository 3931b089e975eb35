#include "linksurvey/model/pcie.hpp"

#include "support/refusal.hpp"

namespace linksurvey::inline model {
namespace {

using testing::HasSubstr;

TEST(Pcie, RatesAreAfterLineEncoding) {
  EXPECT_NEAR(link_bytes_per_second({2, 16}), 8.0e9, 1e7);
  EXPECT_NEAR(link_bytes_per_second({3, 16}), 15.75e9, 1e7);
  EXPECT_NEAR(link_bytes_per_second({5, 8}), 31.51e9, 1e7);
  EXPECT_EQ(link_bytes_per_second({0, 16}), 0);
  EXPECT_EQ(link_bytes_per_second({99, 16}), 0);
}

TEST(Pcie, TheWeakerLinkTakesWhatEitherSideKnows) {
  EXPECT_EQ(link_name(weaker_link({5, 8}, {4, 16})), "gen4x8");
  EXPECT_EQ(link_name(weaker_link({5, 0}, {0, 16})), "gen5x16");
  EXPECT_EQ(link_name(weaker_link({}, {})), "unknown");
}

TEST(Pcie, ReadsLinksThatExist) {
  EXPECT_EQ(link_name(parse_link(" Gen4 X16 ")), "gen4x16");
  for (const char* text : {"", "gen4", "4x16", "gen0x16", "gen9x16", "gen4x3", "gen4x16x", "genx"}) {
    EXPECT_THAT(refusal(parse_link, text), HasSubstr("not a PCIe link")) << text;
  }
}

TEST(Pcie, AddressesHaveOneSpellingAndBusOrder) {
  for (const char* text : {"0000:3b:00.0", "00000000:3B:00.0", "3b:00.0"}) {
    EXPECT_EQ(canonical_pci(text), "0000:3b:00.0");
  }
  EXPECT_THAT(refusal(canonical_pci, "0000:zz:00.0"), HasSubstr("not a PCI address"));
  EXPECT_TRUE(pci_before("ffff:3b:00.0", "10000:01:00.0"));
  EXPECT_FALSE(pci_before("0000:af:00.0", "0000:3b:00.0"));
}

}  // namespace
}  // namespace linksurvey::inline model
