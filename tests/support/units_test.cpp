#include "linksurvey/support/units.hpp"

#include "refusal.hpp"

namespace linksurvey::inline support {
namespace {

using testing::HasSubstr;

TEST(Units, SizesAreBinaryUnlessSpelledInDecimal) {
  for (const char* text : {"64M", "64MiB", " 64 mib ", "65536k", "67108864", "0.0625G"}) {
    EXPECT_EQ(parse_size(text), 67'108'864) << text;
  }
  EXPECT_EQ(parse_size("64 MB"), 64'000'000);
  EXPECT_EQ(parse_size("1e6"), 1'000'000);
}

TEST(Units, BadSizesAreRefusedWithTheCause) {
  for (const char* text : {"", "M", "-1", "64X", "nan", "inf", "1e999", "64 M B"}) {
    EXPECT_THAT(refusal(parse_size, text), HasSubstr("is not a size")) << text;
  }
  EXPECT_THAT(refusal(parse_size, "1,5G"), HasSubstr("ambiguous"));
  EXPECT_THAT(refusal(parse_size, "1.5"), HasSubstr("whole number"));
  EXPECT_THAT(refusal(parse_size, "1e30"), HasSubstr("over the limit"));
}

TEST(Units, TimesAreSecondsUnlessTheySayOtherwise) {
  EXPECT_DOUBLE_EQ(parse_seconds("1.5"), 1.5);
  EXPECT_DOUBLE_EQ(parse_seconds("5ms"), 0.005);
  EXPECT_DOUBLE_EQ(parse_seconds("250 µs"), 0.00025);
  EXPECT_DOUBLE_EQ(parse_seconds("10MIN"), 600);
  EXPECT_THAT(refusal(parse_seconds, "5m"), HasSubstr("is not a time"));
  EXPECT_THAT(refusal(parse_seconds, "9000h"), HasSubstr("over the limit"));
}

TEST(Units, ArePrintedInTheFittingUnit) {
  EXPECT_EQ(size_text(1023), "1023 B");
  EXPECT_EQ(size_text(1280 * mib), "1.25 GiB");
  EXPECT_EQ(seconds_text(2.5e-6), "2.5 us");
  EXPECT_EQ(seconds_text(0.00485), "4.85 ms");
  EXPECT_EQ(seconds_text(2.1), "2.10 s");
}

}  // namespace
}  // namespace linksurvey::inline support
