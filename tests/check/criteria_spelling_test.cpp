#include <gtest/gtest.h>

#include "linksurvey/check/criteria.hpp"

namespace linksurvey::check {
namespace {

TEST(CriteriaSpelling, ANoBreakSpaceInAModelIsASpace) {
  const Criteria criteria = parse_criteria("[[class]]\nmodel = 'NVIDIA\xc2\xa0H200\xc2\xa0'", "c.toml");
  EXPECT_NE(criteria.for_class({.gpu_model = "NVIDIA H200"}), nullptr);
  EXPECT_EQ(criteria.for_class({.gpu_model = "NVIDIA H100"}), nullptr);
}

}  // namespace
}  // namespace linksurvey::check
