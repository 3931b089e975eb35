#include "linksurvey/support/text.hpp"

#include "refusal.hpp"
#include "support/scratch.hpp"

namespace linksurvey::inline support {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using namespace std::string_view_literals;

TEST(Text, SplitsIntoTrimmedPieces) {
  EXPECT_THAT(split(" a, b c;;d ,", ",;"), ElementsAre("a", "b c", "d"));
  EXPECT_EQ(trimmed(" \t\r\n"), "");
  EXPECT_EQ(lower_case("GPU-É1"), "gpu-É1");
}

TEST(Text, PrintableKeepsLanguagesAndSpellsOutTheRest) {
  EXPECT_EQ(printable("é 節 🚀"), "é 節 🚀");
  EXPECT_EQ(printable("\x1b[2J\n\x7f"), R"(\x1b[2J\x0a\x7f)");
  EXPECT_EQ(printable("\xc2\x9b"), R"(\xc2\x9b)");          // A terminal's one-character escape
  EXPECT_EQ(printable("\xc0\xaf"), R"(\xc0\xaf)");          // Overlong
  EXPECT_EQ(printable("\xed\xa0\x80"), R"(\xed\xa0\x80)");  // A surrogate
  EXPECT_EQ(printable("\xe7\xaf"), R"(\xe7\xaf)");          // Cut short
}

TEST(Text, ShellWordsAreQuotedOnlyWhereNeeded) {
  EXPECT_EQ(shell_word("gpu01,gpu02"), "gpu01,gpu02");
  EXPECT_EQ(shell_word(""), "''");
  EXPECT_EQ(shell_word("n[1-2]"), "'n[1-2]'");
  EXPECT_EQ(shell_word("it's $HOME"), R"('it'\''s $HOME')");
}

TEST(Text, FilesComeBackAsUtf8) {
  const Scratch scratch;
  for (const std::string_view content :
       {"né"sv, "\xef\xbb\xbfné"sv, "\xff\xfen\0\xe9\0"sv, "\xfe\xff\0n\0\xe9"sv}) {
    EXPECT_EQ(read_text_file(scratch.write("text", content), 100), "né");
  }
}

TEST(Text, UnreadableFilesAreRefusedWithTheCause) {
  const Scratch scratch;
  EXPECT_THAT(refusal(read_text_file, scratch.path() / "absent", 100), HasSubstr("No such file"));
  EXPECT_THAT(refusal(read_text_file, scratch.path(), 100), HasSubstr("Is a directory"));
  EXPECT_THAT(refusal(read_text_file, scratch.write("odd", "\xff\xfen"), 100), HasSubstr("UTF-16"));
  EXPECT_THAT(refusal(read_text_file, scratch.write("long", "12345"), 4), HasSubstr("over the limit"));
  EXPECT_EQ(read_text_file(scratch.path() / "long", 5), "12345");
}

}  // namespace
}  // namespace linksurvey::inline support
