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
    for (const check::RateLine& line : one.rates) {
      for (const double rate : line.rates.values)
        insist(std::isfinite(rate) && rate > 0, "a rate is positive");
    }
  }
  for (const check::Waiver& waiver : criteria.waivers) {
    insist(!waiver.reason.empty(), "a waiver has a reason");
    insist(!waiver.nodes.empty() && std::ranges::is_sorted(waiver.nodes), "a waiver's nodes can be searched");
    insist(0 < waiver.max_loss && waiver.max_loss <= 1, "a waiver's bound is a share");
  }
  return 0;
}
