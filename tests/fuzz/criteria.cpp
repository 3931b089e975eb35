#include "linksurvey/check/criteria.hpp"

#include <cmath>
#include <string>

#include "harness.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace linksurvey;
  check::Criteria criteria;
  if (!accepts([&] { criteria = check::parse_criteria(std::string(fuzzed_text(data, size)), "c.toml"); },
               "c.toml"))
    return 0;

  for (const check::ClassCriteria& one : criteria.classes) {
    insist(criteria.for_class(one.match) == &one, "a class is the best match for its own hardware");
    insist(0 < one.tolerance.warn && one.tolerance.warn <= one.tolerance.fail && one.tolerance.fail < 1,
           "a figure warns before it fails");
    for (const auto* table : {&one.expected, &one.floors}) {
      for (const check::ByPosition<double>& rates : *table) {
        for (const double rate : rates.values) insist(std::isfinite(rate) && rate > 0, "a rate is positive");
      }
    }
  }
  for (const check::Waiver& waiver : criteria.waivers) {
    insist(!waiver.reason.empty(), "a waiver has a reason");
    insist(waiver.concerns(waiver.nodes.at(0), {waiver.code, check::Severity::fail, waiver.gpus}),
           "a waiver covers what it names");
  }
  return 0;
}
