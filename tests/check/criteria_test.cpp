#include <gmock/gmock.h>

#include "linksurvey/support/error.hpp"
#include "runs.hpp"

namespace linksurvey::check {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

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
      {"[class.floors]\n'copy' = 20", "copy h2d solo near"},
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
    if (all_metrics()[id].test == TestKind::latency) continue;
    const Criteria criteria =
        parse_criteria("[class.floors]\n'" + metric_name(all_metrics()[id]) + "' = 2", "c.toml");
    EXPECT_THAT(criteria.classes.at(0).floors[id].values, ElementsAre(2e9));
  }
}

TEST(CriteriaFile, TheClassThatNamesMostApplies) {
  const Criteria criteria =
      parse_criteria("[[class]]\ngpus = 1\n[[class]]\nmodel = ' a100 '\ngpus = 2", "c.toml");
  EXPECT_EQ(criteria.for_class({"Chassis", "EPYC", "A100"})->gpus, 2);
  EXPECT_EQ(criteria.for_class({"Chassis", "EPYC", "H100"})->gpus, 1);
}

TEST(BelowCriteria, FloorsFailAndExpectedRatesHaveTolerances) {
  const auto runs = healthy_runs(1);
  EXPECT_THAT(troubles_of(runs, "[class.expected]\n'copy h2d' = 27\n[class.floors]\nduplex = 47"), IsEmpty());
  EXPECT_THAT(troubles_of(runs, "[class.expected]\n'copy h2d' = [26, 28, 30, 26]"),
              ElementsAre("n1 fail below-criteria GPU 2", "n1 warn below-criteria GPU 1"));
  EXPECT_THAT(
      troubles_of(runs, "[class]\nwarn_percent = 15\nfail_percent = 20\nexpected = {'copy h2d' = 30}"),
      IsEmpty());
  EXPECT_THAT(troubles_of(runs, "[class.floors]\n'pageable d2h' = [9, 1, 1, 1]"),
              ElementsAre("n1 fail below-criteria GPU 0"));
  EXPECT_THAT(troubles_of(runs, "[class.floors]\n'copy h2d node' = [14, 14, 1, 1]"),
              ElementsAre("n1 fail below-criteria GPUs 0,1"));
  EXPECT_THAT(troubles_of(runs, "[class.floors]\n'host-memory read' = [1, 200]"),
              ElementsAre("n1 fail below-criteria"));
}

TEST(BelowCriteria, HidesAnOutlierButNeverSoftensOne) {
  auto runs = healthy_runs(5);
  scale_rows(runs[0], {0}, 0.85);
  EXPECT_THAT(troubles_of(runs, "[class.expected]\n'copy h2d' = 26"),
              ElementsAre("n1 fail below-criteria GPU 0"));
  EXPECT_THAT(troubles_of(runs, "[class.expected]\n'copy h2d' = 24"), ElementsAre("n1 fail outlier GPU 0"));
}

TEST(BelowCriteria, CriteriaThatDoNotApplyNeverPassSilently) {
  auto runs = healthy_runs(2);
  runs[1].node.system = "Other";
  EXPECT_THAT(troubles_of(runs, "[[class]]\nmodel = 'H100'"),
              ElementsAre("n1 incomplete not-tested", "n2 incomplete not-tested"));
  const Verdict verdict =
      verdict_of(runs, "[[class]]\nsystem = 'Other'\n[[class]]\nsystem = 'Chassis'\nmodel = 'A100 80GB'");
  ASSERT_THAT(troubles_of(verdict), ElementsAre("n1 incomplete not-tested"));
  EXPECT_THAT(verdict.nodes[0].findings[0].seen,
              HasSubstr("line 3, has model = \"A100 80GB\" where the node has \"A100\""));
  EXPECT_THAT(troubles_of({runs[0]}, "[[class]]\ntests = ['copy', 'soak']"),
              ElementsAre("n1 incomplete not-tested"));
  EXPECT_THROW(verdict_of(runs, "simulated = true\n[[class]]"), InputError);
}

TEST(Waivers, CoverOnlyWhatTheyNameAndStayVisible) {
  auto runs = healthy_runs(2);
  for (NodeResult& run : runs) scale_rows(run, {0, 2}, 0.6);
  const Verdict verdict =
      verdict_of(runs,
                 "[[waiver]]\nnodes = 'N1'\ncode = 'Slow-Link'\ngpus = [2]\nreason = 'ticket 7'\n"
                 "[[waiver]]\nnodes = 'n2'\ncode = 'outlier'\nreason = 'old'");
  EXPECT_THAT(troubles_of(verdict),
              ElementsAre("n1 fail slow-link GPU 0", "n2 fail slow-link GPU 0", "n2 fail slow-link GPU 2"));
  EXPECT_EQ(verdict.nodes[0].findings[1].waiver, "ticket 7");
  EXPECT_EQ(verdict.nodes[0].findings[1].waived_severity, Severity::fail);
  EXPECT_THAT(verdict.not_covered.back(), HasSubstr("criteria: 6"));
}

}  // namespace
}  // namespace linksurvey::check
