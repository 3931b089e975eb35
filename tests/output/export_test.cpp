#include "linksurvey/output/export.hpp"

#include <map>
#include <sstream>

#include "store/results.hpp"
#include "support/scratch.hpp"

namespace linksurvey::output {
namespace {

using namespace store;

class Export : public testing::Test {
 protected:
  std::string exported(decltype(export_csv) format) {
    write_results(path, {result});
    std::ostringstream out;
    format({path}, out);
    return out.str();
  }

  /// The first row by column, for results whose text needs no quotes.
  std::map<std::string, std::string> csv_row() {
    std::istringstream lines(exported(export_csv));
    std::string header;
    std::string row;
    std::getline(std::getline(lines, header), row);
    std::istringstream names(header);
    std::istringstream values(row);
    std::map<std::string, std::string> cells;
    for (std::string name; std::getline(names, name, ',');) std::getline(values, cells[name], ',');
    return cells;
  }

  Scratch scratch;
  std::filesystem::path path = scratch.path() / "survey.h5";
  NodeResult result = example_result("n1", 2, 1);
  Measurement& first = result.measurements.front();
};

TEST_F(Export, AFailedMeasurementHasNoFigure) {
  first.bytes_per_second = 26.25e9;
  EXPECT_EQ(csv_row().at("gb_per_s"), "26.25");
  first.status = Status::failed;
  EXPECT_EQ(csv_row().at("gb_per_s"), "");
}

TEST_F(Export, OnlyAPairHasAPartner) {
  first.partner = GpuPosition{1};
  EXPECT_EQ(csv_row().at("partner"), "");
  first.scope = Scope::pair;
  EXPECT_EQ(csv_row().at("partner"), "1");
}

TEST_F(Export, APipelineHasItsTimeAndBothBounds) {
  EXPECT_EQ(csv_row().at("true_bound_seconds"), "");
  first = {.test = TestKind::pipeline,
           .efficiency = 0.75,
           .upload_seconds = 4,
           .kernel_seconds = 3,
           .download_seconds = 5,
           .duplex_seconds = 6};
  EXPECT_EQ(csv_row().at("textbook_bound_seconds"), "5");
  EXPECT_EQ(csv_row().at("true_bound_seconds"), "6");
  EXPECT_EQ(csv_row().at("pipeline_seconds"), "8");
}

TEST_F(Export, OnlyASweepHasItsOwnFit) {
  EXPECT_EQ(csv_row().at("latency_seconds"), "");
  first.test = TestKind::sweep;
  EXPECT_EQ(csv_row().at("latency_seconds"), "2e-06");
  first.direction = Direction::d2h;
  EXPECT_EQ(csv_row().at("latency_seconds"), "");
}

TEST_F(Export, TextStaysText) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"rack 4", "rack 4"},        {"a,\"b\"\nc", "\"a,\"\"b\"\"\nc\""},
      {"=1+1", "\"'=1+1\""},       {" @SUM(A1)", "\"' @SUM(A1)\""},
      {"a;=1", "\"a;=1\""},        {"-3", "\"'-3\""},
      {"\x1b[2J", R"("\x1b[2J")"}, {"é\xff", R"("é\xff")"}};
  for (const auto& [label, cell] : cases) {
    result.node.label = label;
    EXPECT_THAT(exported(export_csv), testing::HasSubstr(",41.0," + cell + ",finished,"));
  }
}

TEST_F(Export, JsonReplacesWhatIsNotUtf8) {
  result.node.label = "\"é\xff\x1b";
  EXPECT_THAT(exported(export_json), testing::HasSubstr(R"("label": "\"\u00e9\ufffd\u001b")"));
}

}  // namespace
}  // namespace linksurvey::output
