#include "linksurvey/check/criteria.hpp"

#include <gmock/gmock.h>

#include "linksurvey/support/error.hpp"

namespace linksurvey::check {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::string refusal_of_criteria(const std::string& text) {
  try {
    parse_criteria(text, "c.toml");
  } catch (const InputError& error) {
    return error.what();
  }
  return "accepted";
}

TEST(CriteriaFile, MistakesGetFileLineAndCause) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"[[class]]\nlnik = 'gen4x16'", "link"},
      {"[[class]]\nlink = 'x16'", "gen4x16"},
      {"[[class]]\nwarn_percent = 0.05", "warn_percent"},
      {"[[class]]\nwarn_percent = 20", "fail_percent"},
      {"[class.floors]\n'copy' = 20", "copy h2d alone near"},
      {"[class.floors]\n'copy h2d near far' = 20", "more than one placement"},
      {"[class.floors]\n'copy h2d' = 20e9", "copy h2d"},
      {"[class.floors]\n'latency' = 1200", "a time"},
      {"[class]\nfloors = {'duplex' = 1, 'Duplex solo' = 2}", "twice"},
      {"[[class]]\nlink = ['gen4x16', 'gen4x8']\ngpus = 4", "one for each GPU"},
      {"[[class]]\n[[class]]", "same system"},
      {"\n[[waiver]]\nnodes = 'n1'\ncode = 'outlier'", "reason"},
      {"[[waiver]]\nreason = ' '\nnodes = 'n1'\ncode = 'outlier'", "needs a reason"},
      {"[[waiver]]\ncode = 'slow'\nnodes = 'n1'", "slow-link"}};
  for (const auto& [text, cause] : cases) {
    EXPECT_THAT(refusal_of_criteria(text), testing::StartsWith("c.toml:2: ")) << text;
    EXPECT_THAT(refusal_of_criteria(text), HasSubstr(cause));
  }
  EXPECT_THAT(refusal_of_criteria("# nothing"), HasSubstr("no [[class]]"));
}

TEST(CriteriaFile, EveryFigureIsReadByItsName) {
  for (MetricId id = 0; id < metric_count; ++id) {
    const MetricKey& key = all_metrics()[id];
    // A soak is one rate, however many GPUs take part.
    if (key.test == TestKind::latency || (key.test == TestKind::soak && key.scope == Scope::solo)) continue;
    const Criteria criteria =
        parse_criteria("[class.floors]\n'" + metric_name(all_metrics()[id]) + "' = 2", "c.toml");
    const RateLine& line = criteria.classes.at(0).rates.at(0);
    EXPECT_EQ(line.metric, id);
    EXPECT_THAT(line.rates.values, ElementsAre(2e9));
  }
}

TEST(CriteriaFile, TheClassThatNamesMostApplies) {
  const Criteria criteria =
      parse_criteria("[[class]]\ngpus = 1\n[[class]]\nmodel = ' a100 '\ngpus = 2", "c.toml");
  EXPECT_EQ(criteria.for_class({"Chassis", "EPYC", "A100"})->gpus, 2);
  EXPECT_EQ(criteria.for_class({"Chassis", "EPYC", "H100"})->gpus, 1);
}

}  // namespace
}  // namespace linksurvey::check
