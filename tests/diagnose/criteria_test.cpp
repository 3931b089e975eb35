#include <gmock/gmock.h>

#include "linksurvey/support/error.hpp"
#include "verdicts.hpp"

namespace linksurvey::diagnose {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

TEST(Waivers, TakeTheCodeOfEveryFindingThatLasts) {
  for (const std::string_view code : enum_names(FindingCode{})) {
    const std::string text = "[[waiver]]\nnodes = 'n1'\nreason = 'known'\ncode = '" + std::string(code) + "'";
    if (code == "unconfirmed" || code == "dip") {
      EXPECT_THROW(parse_criteria(text, "c.toml"), InputError);
    } else {
      EXPECT_EQ(parse_criteria(text, "c.toml").waivers.size(), 1) << code;
    }
  }
}

TEST(BelowCriteria, FloorsFailAndExpectedRatesHaveTolerances) {
  const auto runs = repeated(healthy_runs(1));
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
              ElementsAre("n1 incomplete not-tested GPUs 0-3"));
  EXPECT_THROW(verdict_of(runs, "simulated = true\n[[class]]"), InputError);
}

TEST(Waivers, CoverOnlyWhatTheyNameAndStayVisible) {
  auto runs = healthy_runs(2);
  for (NodeResult& run : runs) scale_rows(run, {0, 2}, 0.6);
  const Verdict verdict =
      verdict_of(runs,
                 "[[waiver]]\nnodes = 'N1'\ncode = 'Slow-Link'\ngpus = [2]\nreason = 'ticket 7'\n"
                 "[[waiver]]\nnodes = 'n2'\ncode = 'outlier'\nreason = 'old'");
  EXPECT_THAT(troubles_of(verdict), ElementsAre("n1 fail slow-link GPU 0", "n2 fail slow-link GPUs 0,2"));
  EXPECT_EQ(verdict.nodes[0].findings[1].waiver, "ticket 7");
  EXPECT_EQ(verdict.nodes[0].findings[1].waived_severity, Status::fail);
}

}  // namespace
}  // namespace linksurvey::diagnose
