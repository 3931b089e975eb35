#include "linksurvey/model/pcie.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "linksurvey/support/error.hpp"
#include "linksurvey/support/text.hpp"

namespace linksurvey::inline model {
namespace {

// Transfers a second times the payload share of 8b/10b, 128b/130b and, from generation 6, 242 of 256 bytes.
constexpr std::array<double, 7> lane_bits_per_second{2.5e9 * 8 / 10,   5e9 * 8 / 10,     8e9 * 128 / 130,
                                                     16e9 * 128 / 130, 32e9 * 128 / 130, 64e9 * 242 / 256,
                                                     128e9 * 242 / 256};

template <class Number>
bool read_whole_number(std::string_view text, Number& value, int base) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  return error == std::errc{} && end == text.data() + text.size();
}

int lower_known(int first, int second) {
  return first > 0 && second > 0 ? std::min(first, second) : std::max(first, second);
}

}  // namespace

double link_bytes_per_second(PcieLink link) {
  if (!link.known() || link.generation > std::ssize(lane_bits_per_second)) return 0;
  return lane_bits_per_second[link.generation - 1] * link.width / 8;
}

double usual_bytes_per_second(PcieLink link) {
  if (link.generation >= 5) return 0.875 * link_bytes_per_second(link);
  return (link.generation == 4 ? 0.81 : 0.77) * link_bytes_per_second(link);
}

PcieLink weaker_link(PcieLink first, PcieLink second) {
  return {lower_known(first.generation, second.generation), lower_known(first.width, second.width)};
}

PcieLink parse_link(std::string_view text) {
  const std::string lower = lower_case(trimmed(text));
  const std::string_view name = lower;
  const std::size_t cross = name.find('x');
  constexpr std::array widths{1, 2, 4, 8, 12, 16, 32};
  PcieLink link;
  if (name.starts_with("gen") && cross != std::string_view::npos &&
      read_whole_number(trimmed(name.substr(3, cross - 3)), link.generation, 10) &&
      read_whole_number(trimmed(name.substr(cross + 1)), link.width, 10) && link_bytes_per_second(link) > 0 &&
      std::ranges::count(widths, link.width) > 0) {
    return link;
  }
  throw InputError(fmt::format("'{}' is not a PCIe link: write it like gen4x16", text));
}

std::string link_name(PcieLink link) {
  return link.known() ? fmt::format("gen{}x{}", link.generation, link.width) : "unknown";
}

std::string canonical_pci(std::string_view address) {
  std::vector<std::string> parts = split(address, ":.");
  if (parts.size() == 3) parts.insert(parts.begin(), "0");
  std::array<unsigned, 4> numbers{};
  bool valid = parts.size() == numbers.size();
  for (std::size_t index = 0; valid && index < numbers.size(); ++index) {
    valid = read_whole_number(parts[index], numbers[index], 16);
  }
  if (!valid) throw InputError(fmt::format("'{}' is not a PCI address", address));
  return fmt::format("{:04x}:{:02x}:{:02x}.{:x}", numbers[0], numbers[1], numbers[2], numbers[3]);
}

bool pci_before(std::string_view first, std::string_view second) {
  return std::pair(first.size(), first) < std::pair(second.size(), second);
}

}  // namespace linksurvey::inline model
