#include "json.hpp"

#include <gtest/gtest.h>

namespace linksurvey::importer {
namespace {

TEST(JsonString, OneThatWasCutOffIsDroppedAndNotShortened) {
  std::string_view line = R"("stdout_lines": ["0  55.41", "1  55.43)";
  EXPECT_EQ(take_json_string(line), "0  55.41");
  EXPECT_EQ(take_json_string(line), "");
  EXPECT_TRUE(line.empty());
}

}  // namespace
}  // namespace linksurvey::importer
