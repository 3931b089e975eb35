#include "linksurvey/support/setting.hpp"

#include <gmock/gmock.h>

#include <functional>
#include <random>

#include "linksurvey/support/text.hpp"
#include "support/scratch.hpp"

namespace linksurvey::inline support {
namespace {

using ::testing::HasSubstr;
using ::testing::StartsWith;

std::string refusal_of(std::string_view text, const std::function<void(const Setting&)>& use = {}) {
  try {
    const Setting file = parse_config(text, "a.toml");
    if (use) use(file);
  } catch (const InputError& error) {
    return error.what();
  }
  return "accepted";
}

std::string repeated(std::string_view piece, int times) {
  std::string text;
  for (int count = 0; count < times; ++count) text += piece;
  return text;
}

TEST(Setting, ReadsEachTypeWithItsLine) {
  const Setting file = parse_config(
      "z = true\nwhole = 8.0\nreal = 3\n\n[[group]]\nname = 'né'\nrates = [\n1,\n2.5]\n", "a.toml");
  EXPECT_TRUE(file.require("z").boolean());
  EXPECT_EQ(file.members().front().key(), "z");
  EXPECT_EQ(file.require("whole").integer(0, 8), 8);
  EXPECT_EQ(file.require("real").number(0, 3), 3.0);
  EXPECT_EQ(file.find("absent"), nullptr);
  const Setting& group = file.require("group").list().at(0);
  EXPECT_EQ(group.line(), 5);
  EXPECT_EQ(group.require("name").text(), "né");
  EXPECT_EQ(group.require("name").one_or_more().size(), 1U);
  EXPECT_EQ(group.require("rates").one_or_more().at(1)->line(), 9);
}

TEST(Setting, NamesFileLineAndCause) {
  const auto number = [](const Setting& file) { file.require("x").number(0, 1); };
  const auto integer = [](const Setting& file) { file.require("x").integer(0, 9); };
  const auto text = [](const Setting& file) { file.require("x").text(3); };
  EXPECT_EQ(refusal_of("\nx = '1'", number), "a.toml:2: 'x' needs a number, not text");
  EXPECT_EQ(refusal_of("x = 1.5", number), "a.toml:1: 'x' must be from 0 to 1, not 1.5");
  EXPECT_THAT(refusal_of("x = nan", number), HasSubstr("not nan"));
  EXPECT_THAT(refusal_of("x = 10", integer), HasSubstr("from 0 to 9, not 10"));
  for (const char* line : {"x = 1.5", "x = inf", "x = nan", "x = 1e300", "x = 2024-01-01"}) {
    EXPECT_THAT(refusal_of(line, integer), HasSubstr("needs a whole number")) << line;
  }
  EXPECT_THAT(refusal_of("x = 'long'", text), HasSubstr("limit of 3 bytes"));
  EXPECT_THAT(refusal_of(R"(x = "\u0000")", text), HasSubstr("zero byte"));
  EXPECT_EQ(refusal_of("y = 1", number), "a.toml:1: 'x' is missing");
  EXPECT_THAT(refusal_of("x = 1\nx = 2"), StartsWith("a.toml:2: "));
}

TEST(Setting, ReadsADateWithOrWithoutQuotes) {
  const auto date = [](const Setting& file) {
    EXPECT_EQ(file.require("x").date(), std::chrono::year(2027) / 1 / 31);
  };
  for (const char* line : {"x = 2027-01-31", "x = '2027-01-31'"})
    EXPECT_EQ(refusal_of(line, date), "accepted");
  for (const char* line : {"x = '2027-02-31'", "x = '31/01/2027'", "x = 20270131"})
    EXPECT_THAT(refusal_of(line, date), HasSubstr("needs a date")) << line;
}

TEST(Setting, PlacesAParsersError) {
  const auto use = [](const Setting& file) {
    file.require("x").parsed([](const std::string& text) { throw InputError("bad " + text); });
  };
  EXPECT_EQ(refusal_of("\n\nx = \"a\\nb\"", use), "a.toml:3: bad a\\x0ab");
}

TEST(Setting, SuggestsTheNearestKey) {
  const auto use = [](const Setting& file) { file.allow_keys({"sockets", "idle_link"}); };
  EXPECT_EQ(refusal_of("sockets = 1\nIdle-Link = 1", use),
            "a.toml:2: unknown key 'Idle-Link': did you mean 'idle_link'?");
  EXPECT_THAT(refusal_of("colour = 1", use), HasSubstr("the keys here are sockets, idle_link"));
}

TEST(Setting, ReadsFilesAsEditorsSaveThem) {
  const Scratch scratch;
  std::string utf16 = "\xff\xfe";
  for (const char letter : std::string("x = 4\r\n")) utf16 += {letter, '\0'};
  for (const std::string& content :
       {utf16, std::string("# Mac\rx = 4\r"), std::string("\xef\xbb\xbfx = 4\r\n"),
        std::string("x\u00a0=\u00a04 # déjà \"vu\n")}) {
    const std::string text = read_text_file(scratch.write("a.toml", content), max_config_bytes);
    EXPECT_EQ(parse_config(text, "a.toml").require("x").integer(0, 9), 4);
  }
}

TEST(Setting, RefusesDeepNestingBeforeTheStackOverflows) {
  const std::string dotted = repeated("a.", 200'000) + "a";
  for (const std::string& text : {dotted + " = 1", "[" + dotted + "]", "x = {" + dotted + " = 1}",
                                  repeated("'a'.", 200'000) + "a = 1", "x = " + repeated("[\n", 200'000),
                                  "x = " + repeated("{a=", 200'000), "y = '''a''''\n" + dotted + " = 1"}) {
    EXPECT_THAT(refusal_of(text), testing::ContainsRegex("10000 dots|depth of 16")) << text.substr(0, 20);
  }
  EXPECT_THAT(refusal_of(repeated("a.", 10'000) + "a = 1"), HasSubstr("nested deeper than the limit of 16"));
  EXPECT_THAT(refusal_of("x = " + repeated("[{" + repeated("a.", 9'000) + "a = \n", 7)),
              HasSubstr("the lines with more than 16 dots hold over 10000 dots"));
  EXPECT_THAT(refusal_of(std::string(max_config_bytes + 1, '#')), HasSubstr("over the limit of 4 MiB"));
  EXPECT_THAT(refusal_of(repeated("k", 300) + " = 1"), HasSubstr("a key is over the limit"));
}

TEST(Setting, CountsNoNestingInTextCommentsOrNumbers) {
  const std::string signs = repeated("[{.", 40);
  EXPECT_EQ(refusal_of("a = \"\\\"" + signs + "\" # " + signs + "\nb = '''\n" + signs + "'''\nc = [" +
                       repeated("1.5, ", 40) + "]\nd = ''\n"),
            "accepted");
}

TEST(Setting, SurvivesWhatTripsTheLibrary) {
  for (const char* text : {"[=", "[[=]]", "x = [}", "x = {]", "x = 1é", "é = 1", "x = “a”", "x = \"\\é\"",
                           "x = 1979-05-27T", "x = 1979-05-27 :", "x = \"a", "x = \"\\", "x = '\xff'"}) {
    EXPECT_THAT(refusal_of(text), StartsWith("a.toml:")) << text;
  }
}

TEST(Setting, RefusesAQuoteOnlyInsideABareValue) {
  for (const char* text :
       {"x = 1\"é\"", "x = {y=[07:32:[t.\"é\"]", "x = [\n1979-05-27 'é']", "x = gen4x16\""}) {
    EXPECT_THAT(refusal_of(text), StartsWith("a.toml:")) << text;
  }
  EXPECT_EQ(refusal_of("x=1\n1.'é'=[1,'é',{a='é',b=2,c.'é'=[]},\r\n'é']\n[t.'é']\ny='é'"), "accepted");
}

TEST(Setting, AdvisesOnQuotes) {
  EXPECT_THAT(refusal_of("x = “a”"), HasSubstr("straight quotes"));
  EXPECT_THAT(refusal_of("x = \"a\ny = 1\n"), HasSubstr("is a quote missing?"));
}

TEST(Setting, AnyJumbleOfTokensIsReadOrRefusedOnOneLine) {
  const std::vector<std::string> tokens{"[", "]",  "{",  "}",   "=",   ",",      ".",   "\"",   "'",
                                        "#", "\n", " ",  "\\",  "a",   "x = ",   "1",   "0x",   "-",
                                        "é", "\r", "1e", "inf", "'''", "\"\"\"", "07:", "\xff", "1979-05-27"};
  std::mt19937 random(1);
  int accepted = 0;
  for (int trial = 0; trial < 20'000; ++trial) {
    std::string text = trial % 2 == 0 ? "x = " : "";
    for (auto count = random() % 8; count > 0; --count) text += tokens[random() % tokens.size()];
    const std::string result = refusal_of(text);
    accepted += result == "accepted" ? 1 : 0;
    ASSERT_TRUE(result == "accepted" || result.starts_with("a.toml:")) << text;
    ASSERT_EQ(result.find('\n'), std::string::npos) << text;
  }
  EXPECT_GT(accepted, 100);
}

}  // namespace
}  // namespace linksurvey::inline support
