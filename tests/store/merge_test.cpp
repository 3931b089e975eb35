#include "linksurvey/store/merge.hpp"

#include "linksurvey/store/part_file.hpp"
#include "linksurvey/support/clock.hpp"
#include "results.hpp"
#include "support/scratch.hpp"

namespace linksurvey::store {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::IsNan;

class Merge : public testing::Test {
 protected:
  MergeAccount merge(const std::vector<std::filesystem::path>& inputs,
                     const std::vector<ExpectedNode>& expected = {}) {
    return merge_surveys({inputs, output, true, expected},
                         [&](std::string_view warning) { warnings.emplace_back(warning); });
  }

  std::vector<std::string> merged_runs() const {
    std::vector<std::string> runs;
    for (const NodeResult& result : read_results(output))
      runs.push_back(result.node.name + " " + result.node.run);
    return runs;
  }

  std::vector<ExpectedNode> expected_nodes() const {
    return read_survey(output, Detail::rates, [](NodeResult&&) {});
  }

  Scratch scratch;
  std::filesystem::path folder = scratch.path();
  std::filesystem::path output = folder / "all.h5";
  std::vector<std::string> warnings;
};

TEST_F(Merge, OrdersPartsByHostThenTimeAndKeepsEveryRun) {
  NodeResult again = example_result("n2");
  again.node.run = "40.9";
  again.node.started_unix_seconds = 60;
  write_part(folder / "a/1.part", example_result("n10"));
  write_part(folder / "a/2.part", again);
  write_part(folder / "b/deeper/3.part", example_result("n2"));
  const MergeAccount account = merge({folder});
  EXPECT_THAT(merged_runs(), ElementsAre("n2 41.0", "n2 40.9", "n10 41.0"));
  EXPECT_EQ(account.nodes, 2);
  EXPECT_EQ(account.runs, 3);
  EXPECT_EQ(bytes_of(read_results(output).at(1)), bytes_of(again));
}

TEST_F(Merge, TheMostCompleteCopyOfARunWinsWhereverItIs) {
  std::vector<NodeResult> states(5, example_result("n1"));
  for (NodeResult& state : states) state.node.ending = Ending::cut_off;
  states[0].measurements.pop_back();
  states[2].gpus[0].state = GpuState::died;
  states[3].node.ending = Ending::interrupted;
  states[4].node.ending = Ending::finished;
  for (std::size_t later = 1; later < states.size(); ++later) {
    for (const bool later_first : {false, true}) {
      write_results(folder / "a.h5", {states[later_first ? later : later - 1]});
      write_part(folder / "b.part", states[later_first ? later - 1 : later]);
      std::filesystem::remove(output);
      const MergeAccount account = merge({folder});
      EXPECT_EQ(bytes_of(read_results(output)), bytes_of(states[later])) << later;
      EXPECT_EQ(account.duplicates, 1);
      EXPECT_EQ(account.unfinished.empty(), later == 4);
    }
  }
}

TEST_F(Merge, GivesTheSameBytesInAnyOrderAndWhenRepeated) {
  write_results(folder / "a.h5", {example_result("n3"), example_result("n4")}, {{"n9"}});
  write_part(folder / "b.part", example_result("n1"));
  merge({folder / "a.h5", folder / "b.part"});
  const std::string first = file_content(output);
  merge({folder / "b.part", folder, folder / "." / "a.h5"});
  EXPECT_TRUE(file_content(output) == first);
  merge({output});
  EXPECT_TRUE(file_content(output) == first);
}

TEST_F(Merge, KeepsWhatItsOwnOutputHoldsWhereThatLiesInTheFolder) {
  write_results(output, {example_result("n1")}, {{"n9", "", "down"}});
  write_part(folder / "b.part", example_result("n2"));
  merge({folder});
  EXPECT_THAT(merged_runs(), ElementsAre("n1 41.0", "n2 41.0"));
  EXPECT_THAT(expected_nodes(), ElementsAre(FieldsAre("n9", "", "down", IsNan())));
  merge({folder / "b.part"});
  EXPECT_THAT(merged_runs(), ElementsAre("n2 41.0"));
}

TEST_F(Merge, ItsOwnOutputSilencesNoNodeThatTheOtherInputsAccountFor) {
  write_results(folder / "a.h5", {example_result("n1")}, {{"n1"}});
  write_results(output, {}, {{"n1", "", "its part is damaged", 900}});
  merge({folder});
  EXPECT_THAT(expected_nodes(), ElementsAre(FieldsAre("n1", "", "", IsNan())));
  scratch.write("all.h5", file_content(output).substr(0, 5000));
  merge({folder});
  EXPECT_THAT(expected_nodes(), ElementsAre(FieldsAre("n1", "", "", IsNan())));
}

TEST_F(Merge, LeavesOutAllOfASurveyThatIsDamagedNearItsEnd) {
  NodeResult impossible = example_result("n3");
  impossible.measurements.back().gpu = GpuPosition{99};
  write_results(folder / "bad.h5", {example_result("n2"), impossible}, {{"n8"}});
  write_part(folder / "good.part", example_result("n1"));
  const MergeAccount account = merge({folder});
  EXPECT_THAT(merged_runs(), ElementsAre("n1 41.0"));
  EXPECT_THAT(account.unreported, ElementsAre());
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("bad.h5")));
  EXPECT_THAT([&] { merge({folder, folder / "bad.h5"}); }, refused_with("bad.h5"));
}

TEST_F(Merge, SkipsADamagedPartEvenWhereItIsNamed) {
  const MergeAccount account = merge({scratch.write("n1.part", "noise")}, {{"n1"}});
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("n1.part")));
  EXPECT_THAT(account.unreported, ElementsAre("n1"));
}

TEST_F(Merge, JoinsWhatIsKnownOfExpectedNodes) {
  write_results(folder / "a.h5", {example_result("n1")},
                {{"n10", "a100", ""}, {"n2", "a100", "down"}, {"n1"}});
  write_results(folder / "b.h5", {}, {{"n10", "", "drained"}});
  EXPECT_THAT(merge({folder}, {{"n2", "", "no power"}, {"n10"}}).unreported, ElementsAre("n2", "n10"));
  EXPECT_THAT(expected_nodes(), ElementsAre(FieldsAre("n1", "", "", testing::_),
                                            FieldsAre("n2", "a100", "no power", testing::_),
                                            FieldsAre("n10", "a100", "drained", testing::_)));
}

TEST_F(Merge, RecordsWhenAnExpectedNodeGaveNoResultAndKeepsTheLatest) {
  NodeResult result = example_result("n1");
  result.node.started_unix_seconds = 500;
  write_results(folder / "a.h5", {result}, {{"n2", "", "old", 100}, {"n3", "", "new", 900}, {"n4"}});
  write_results(folder / "b.h5", {}, {{"n3", "", "old", 100}});
  merge({folder}, {{"N1.site.example"}, {"n2", "", "down"}});
  merge({output});
  EXPECT_THAT(expected_nodes(),
              ElementsAre(FieldsAre("n1", "", "", IsNan()), FieldsAre("n2", "", "down", 500),
                          FieldsAre("n3", "", "new", 900), FieldsAre("n4", "", "", IsNan())));
}

TEST_F(Merge, ADamagedSurveySilencesTheNodesThatHaveNoRunSince) {
  std::vector results{example_result("n1"), example_result("n2")};
  results[0].node.started_unix_seconds = unix_seconds() - 100;
  results[1].node.started_unix_seconds = unix_seconds() + 100;
  write_results(folder / "a.h5", results);
  scratch.write("b.h5", file_content(folder / "a.h5").substr(0, 5000));
  merge({folder});
  EXPECT_THAT(expected_nodes(), ElementsAre(FieldsAre("n1", "", HasSubstr("b.h5, is damaged"),
                                                      testing::Gt(results[0].node.started_unix_seconds))));
}

TEST_F(Merge, ADamagedPartThatWasRenamedIsNotCalledASurvey) {
  NodeResult result = example_result("n1");
  result.node.started_unix_seconds = 500;
  write_results(folder / "a.h5", {result});
  scratch.write("gpu01.part", std::string(4096, '\0'));
  merge({folder});
  EXPECT_THAT(
      expected_nodes(),
      ElementsAre(FieldsAre("n1", "", HasSubstr("a later file, gpu01.part, is damaged"), testing::Gt(500))));
}

TEST_F(Merge, ADamagedPartSilencesItsOwnNodeUnlessTheRunIsKnown) {
  write_results(folder / "a.h5", {example_result("n1"), example_result("n2")});
  scratch.write("n1.41.0.part", "");
  scratch.write("n2.20260131T080000Z-0a1b2c3d.part", "noise");
  merge({folder});
  EXPECT_THAT(expected_nodes(), ElementsAre(FieldsAre("n2", "", HasSubstr("damaged"), testing::Gt(0))));
}

TEST_F(Merge, ADamagedPartSilencesANodeWhoseNameNoFileCanHave) {
  write_results(folder / "a.h5", {example_result("rack1/n1")});
  const NodeRecord later{.name = "rack1/n1", .run = "20260131T080000Z-0a1b2c3d"};
  scratch.write(part_path("", later).filename(), "noise");
  merge({folder});
  EXPECT_THAT(expected_nodes(), ElementsAre(FieldsAre("rack1/n1", "", HasSubstr("damaged"), testing::Gt(0))));
}

TEST_F(Merge, APartOfAnotherProgramSilencesNobody) {
  write_results(folder / "a.h5", {example_result("n1")});
  scratch.write("driver.run.part", "half a download");
  scratch.write("notes.part", "half a download");
  EXPECT_EQ(merge({folder}).skipped, 2);
  EXPECT_THAT(expected_nodes(), ElementsAre());
}

TEST_F(Merge, ARenamedPartThatLostItsContentsSilencesEveryNode) {
  write_results(folder / "a.h5", {example_result("n1")});
  for (const std::string& content : {std::string(), std::string(100, '\0'), std::string("\x89LSP")}) {
    scratch.write("saved.part", content);
    merge({folder / "a.h5", folder / "saved.part"});
    EXPECT_THAT(expected_nodes(), ElementsAre(FieldsAre("n1", "", HasSubstr("damaged"), testing::Gt(0))));
  }
}

TEST_F(Merge, RefusesSimulatedWithReal) {
  NodeResult simulated = example_result("n1");
  simulated.node.simulated = true;
  write_part(folder / "a.part", simulated);
  write_part(folder / "b.part", example_result("n1"));
  EXPECT_THAT([&] { merge({folder}); }, refused_with("a.part is simulated"));
  EXPECT_FALSE(std::filesystem::exists(output));
}

}  // namespace
}  // namespace linksurvey::store
