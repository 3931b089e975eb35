#include <cmath>
#include <string>

#include "harness.hpp"
#include "linksurvey/model/pcie.hpp"
#include "linksurvey/support/units.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace linksurvey;
  const std::string_view text = fuzzed_text(data, size);

  std::uint64_t bytes = 0;
  if (accepts([&] { bytes = parse_size(text); })) {
    insist(parse_size(std::to_string(bytes)) == bytes, "a size in bytes reads back exactly");
    const auto shown = static_cast<double>(parse_size(size_text(bytes)));
    insist(std::abs(shown - static_cast<double>(bytes)) <= 1e-3 * shown, "a printed size reads back");
  }

  double seconds = 0;
  if (accepts([&] { seconds = parse_seconds(text); })) {
    insist(std::isfinite(seconds) && !std::signbit(seconds), "a time is finite and not negative");
    const double shown = parse_seconds(seconds_text(seconds));
    insist(std::abs(shown - seconds) <= 1e-7 + 0.01 * seconds, "a printed time reads back");
  }

  PcieLink link;
  if (accepts([&] { link = parse_link(text); })) {
    insist(link_bytes_per_second(link) > 0, "a link has a rate");
    insist(parse_link(link_name(link)) == link, "a printed link reads back");
  }
  return 0;
}
