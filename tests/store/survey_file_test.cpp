#include <sys/stat.h>

#include <random>

#include "linksurvey/support/staged_file.hpp"
#include "linksurvey/support/units.hpp"
#include "results.hpp"
#include "support/scratch.hpp"

namespace linksurvey::store {
namespace {

using testing::ElementsAre;

class SurveyFile : public testing::Test {
 protected:
  static std::vector<NodeResult> fleet(int nodes) {
    std::vector<NodeResult> results;
    results.reserve(nodes);
    for (int node = 0; node < nodes; ++node)
      results.push_back(example_result("n" + std::to_string(node), 8, 55));
    return results;
  }

  Scratch scratch;
  std::filesystem::path path = scratch.path() / "survey.h5";
};

TEST_F(SurveyFile, KeepsTablesLongerThanAChunkInUnder32KilobytesAGpu) {
  std::vector<NodeResult> results = fleet(6);
  results[3].hwloc_xml = std::string(600 * kib, 'x');
  write_results(path, results);
  EXPECT_TRUE(bytes_of(read_results(path)) == bytes_of(results));
  EXPECT_LT(std::filesystem::file_size(path), 6 * 8 * 32'000);
}

TEST_F(SurveyFile, FiguresLeaveOutSamplesAndXmlOfSurveysAndParts) {
  NodeResult result = example_result("n1");
  write_results(path, {result});
  write_part(scratch.path() / "n1.part", result);
  result.hwloc_xml.clear();
  for (Measurement& measurement : result.measurements) measurement.samples.clear();
  EXPECT_EQ(bytes_of(read_results(path, Detail::rates)), bytes_of(result));
  EXPECT_EQ(bytes_of(read_results(scratch.path() / "n1.part", Detail::rates)), bytes_of(result));
}

TEST_F(SurveyFile, CutsLongTextBetweenCharacters) {
  NodeResult result = example_result("n1");
  result.node.label = std::string(max_label_bytes - 2, 'a') + "€ and more";
  result.node.partition = std::string(max_name_bytes - 3, 'a') + "€";
  write_results(path, {result});
  EXPECT_EQ(read_results(path).at(0).node.label, std::string(max_label_bytes - 2, 'a'));
  EXPECT_EQ(read_results(path).at(0).node.partition, result.node.partition);
}

TEST_F(SurveyFile, AppearsOnlyOnCommit) {
  {
    SurveyWriter writer(path, false);
    for (const NodeResult& result : fleet(3)) writer.append(result);
    EXPECT_FALSE(std::filesystem::exists(path));
  }
  EXPECT_THAT(files_in(scratch.path()), ElementsAre());
}

TEST_F(SurveyFile, NeverReplacesAFileThatAppearedMeanwhile) {
  {
    SurveyWriter writer(path, false);
    scratch.write("survey.h5", "another job's");
    EXPECT_THAT([&] { writer.commit(); }, refused_with("--force"));
  }
  EXPECT_EQ(file_content(path), "another job's");
  EXPECT_THAT(files_in(scratch.path()), ElementsAre("survey.h5"));
}

TEST_F(SurveyFile, ReplacesTheFileBehindALink) {
  scratch.write("survey.h5", "old");
  std::filesystem::create_symlink("survey.h5", scratch.path() / "latest.h5");
  write_results(scratch.path() / "latest.h5", {example_result("n1")});
  EXPECT_TRUE(std::filesystem::is_symlink(scratch.path() / "latest.h5"));
  EXPECT_EQ(read_results(path).size(), 1);
}

TEST_F(SurveyFile, ChecksTheOutputPathWithoutLeavingAnything) {
  check_output_path(path, false);
  EXPECT_THAT(files_in(scratch.path()), ElementsAre());
  ASSERT_EQ(mkfifo((scratch.path() / "pipe").c_str(), 0600), 0);
  scratch.write("survey.h5", "old");
  check_output_path(path, true);
  EXPECT_THAT([&] { check_output_path(path, false); }, refused_with("exists"));
  EXPECT_THAT([&] { check_output_path("", true); }, refused_with("empty"));
  EXPECT_THAT([&] { check_output_path(scratch.path(), true); }, refused_with("folder"));
  EXPECT_THAT([&] { check_output_path(scratch.path() / "no/a.h5", true); }, refused_with("does not exist"));
  EXPECT_THAT([&] { check_output_path(path / "a.h5", true); }, refused_with("Not a directory"));
  EXPECT_THAT([&] { check_output_path(scratch.path() / "pipe", true); }, refused_with("regular file"));
  EXPECT_THAT([&] { read_results(scratch.path() / "pipe"); }, refused_with("regular file"));
}

TEST_F(SurveyFile, WritesNothingThatItWouldRefuseToRead) {
  NodeResult result = example_result("n1");
  result.neighbours.resize(65'537);
  EXPECT_THAT([&] { write_results(path, {result}); }, refused_with("over the limit of 65536"));
  const std::vector<ExpectedNode> expected(1'000'001);
  EXPECT_THAT([&] { write_results(path, {}, expected); }, refused_with("limit of 1000000 expected nodes"));
  EXPECT_THAT(files_in(scratch.path()), ElementsAre());
}

TEST_F(SurveyFile, RefusesToMixSimulatedAndReal) {
  std::vector results{example_result("n1"), example_result("n2")};
  results[1].node.simulated = true;
  EXPECT_THAT([&] { write_results(path, results); }, refused_with("n2 is simulated"));
}

TEST_F(SurveyFile, AFullDiskAtAnyPointLeavesTheEarlierFileAlone) {
  const std::vector<NodeResult> results = fleet(2);
  write_results(path, results);
  const std::string earlier = file_content(path);
  for (std::size_t room = 0; room < earlier.size(); room += 1 + room / 2) {
    const FileSizeLimit limit(room);
    EXPECT_THAT([&] { write_results(path, results); }, refused_with("File too large")) << room;
  }
  {
    const FileSizeLimit limit(earlier.size() - 1);
    EXPECT_THAT([&] { write_results(path, results); }, refused_with("File too large"));
  }
  EXPECT_THAT(files_in(scratch.path()), ElementsAre("survey.h5"));
  EXPECT_TRUE(file_content(path) == earlier);
  write_results(path, {results[0]});
  EXPECT_EQ(read_results(path).size(), 1);
}

TEST_F(SurveyFile, CannotBeCommittedAfterAFailedWrite) {
  SurveyWriter writer(path, false);
  {
    const FileSizeLimit limit(10 * kib);
    const auto append_all = [&] {
      for (const NodeResult& result : fleet(3)) writer.append(result);
    };
    EXPECT_THAT(append_all, refused_with("cannot write"));
  }
  EXPECT_THAT([&] { writer.commit(); }, refused_with("cannot write"));
}

TEST_F(SurveyFile, RefusesRowsAboutAGpuThatIsNotThere) {
  const auto refuses = [&](const auto& spoil) {
    NodeResult result = example_result("n1");
    spoil(result);
    write_results(path, {result});
    EXPECT_THAT([&] { read_results(path); }, refused_with("GPU"));
  };
  refuses([](NodeResult& result) { result.measurements[0].gpu = GpuPosition{2}; });
  refuses([](NodeResult& result) { result.measurements[0].partner = GpuPosition{-2}; });
  refuses([](NodeResult& result) { result.hops[0].gpu = GpuPosition{-1}; });
  refuses([](NodeResult& result) { result.fits[0].gpu = GpuPosition{9}; });
  refuses([](NodeResult& result) { result.gpus[1].gpu = GpuPosition{0}; });
}

TEST_F(SurveyFile, IsRefusedWhereverItIsTruncated) {
  write_results(path, {example_result("n1")});
  const std::size_t size = std::filesystem::file_size(path);
  for (auto length = static_cast<std::ptrdiff_t>(size) - 1; length > 0; length -= length < 200 ? 1 : 97) {
    std::filesystem::resize_file(path, length);
    EXPECT_THAT([&] { read_results(path, Detail::rates); }, refused_with("truncated")) << length;
  }
}

TEST_F(SurveyFile, IsRefusedOrUnchangedAfterAnyDamage) {
  const std::vector results{example_result("n1"), example_result("n2")};
  write_results(path, results, {{"n3", "a100", "down"}});
  const std::string whole = file_content(path);
  const std::string truth = bytes_of(results);
  std::mt19937 random(1);
  constexpr int trials = 1000;
  int refused = 0;
  for (int trial = 0; trial < trials; ++trial) {
    std::string damaged = whole;
    const std::size_t at = random() % whole.size();
    damaged[at] = static_cast<char>(damaged[at] ^ 1U << random() % 8);
    if (trial % 4 == 0) std::fill_n(&damaged[at], std::min<std::size_t>(512, whole.size() - at), '\0');
    std::filesystem::remove(path);
    scratch.write("survey.h5", damaged);
    try {
      ASSERT_EQ(bytes_of(read_results(path)), truth) << "at byte " << at;
    } catch (const InputError&) {
      ++refused;
    }
  }
  // The rest hit unused space.
  EXPECT_GT(refused, trials * 8 / 10);
}

}  // namespace
}  // namespace linksurvey::store
