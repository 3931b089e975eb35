#include "linksurvey/model/codec.hpp"

#include <gtest/gtest.h>

#include <cmath>

namespace linksurvey::inline model {

/// A Sample as it would be before its second field was added.
struct OlderSample {
  double bytes = 0;

  template <class Self, class Visit>
  static void columns(Self& self, Visit&& visit) {
    visit({"bytes", ""}, self.bytes);
  }
};

namespace {

NodeResult coded_example() {
  return {.node = {.name = "nœud"},
          .gpus = {{.state = GpuState::died, .supported = {5, 16}}},
          .measurements = {{.reason = "why", .samples = {{3, 4}}}},
          .hwloc_xml = "<topology/>"};
}

TEST(Codec, KeepsAResult) {
  const auto result = decode<NodeResult>(encode(coded_example()));
  EXPECT_EQ(result.node.name, "nœud");
  EXPECT_EQ(result.gpus.at(0).state, GpuState::died);
  EXPECT_EQ(result.gpus.at(0).supported.width, 16);
  EXPECT_TRUE(std::isnan(result.measurements.at(0).bytes_per_second));
  EXPECT_EQ(result.measurements.at(0).samples.at(0).seconds, 4);
  EXPECT_EQ(result.hwloc_xml, "<topology/>");
}

TEST(Codec, ReadsOlderRecordsAndRefusesNewerOnes) {
  const auto samples = decode<std::vector<Sample>>(encode(std::vector<OlderSample>{{5}, {6}}));
  EXPECT_EQ(samples.at(1).bytes, 6);
  EXPECT_EQ(samples.at(1).seconds, 0);
  EXPECT_THROW(decode<OlderSample>(encode(Sample{1, 2})), cereal::Exception);
}

TEST(Codec, ThrowsWhereverTheBytesRunOut) {
  const std::string bytes = encode(coded_example());
  for (std::size_t length = 0; length < bytes.size(); ++length) {
    EXPECT_THROW(decode<NodeResult>(bytes.substr(0, length)), cereal::Exception) << length;
  }
}

}  // namespace
}  // namespace linksurvey::inline model
