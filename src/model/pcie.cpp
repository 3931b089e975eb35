#include "linksurvey/model/pcie.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>

#include "linksurvey/support/error.hpp"
#include "linksurvey/support/text.hpp"

namespace linksurvey::inline model {
namespace {

// Each entry is a lane's transfer rate times the efficiency of its encoding, starting with generation 1. The
// encoding is 8b/10b, from generation 3 on 128b/130b, and from generation 6 on 242 of every 256 bytes.
constexpr std::array<double, 7> lane_bits_per_second{2.5e9 * 8 / 10,   5e9 * 8 / 10,     8e9 * 128 / 130,
                                                     16e9 * 128 / 130, 32e9 * 128 / 130, 64e9 * 242 / 256,
                                                     128e9 * 242 / 256};

/// Reads `text` into `value`. Returns false unless all of the text is one integer that fits.
template <class Number>
bool read_whole_number(std::string_view text, Number& value, int base) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  return error == std::errc{} && end == text.data() + text.size();
}

/// The lower of two numbers, where 0 means unknown and is ignored.
int lower_known(int first, int second) {
  return first > 0 && second > 0 ? std::min(first, second) : std::max(first, second);
}

/// Reads the two numbers of a name such as "gen4x16", whether or not such a link exists. Returns nothing if
/// the name has another form.
std::optional<PcieLink> generation_and_width(std::string_view name) {
  constexpr std::string_view prefix = "gen";
  if (!name.starts_with(prefix)) return std::nullopt;
  name.remove_prefix(prefix.size());
  const std::size_t cross = name.find('x');
  if (cross == std::string_view::npos) return std::nullopt;
  PcieLink link;
  if (!read_whole_number(trimmed(name.substr(0, cross)), link.generation, /*base=*/10)) return std::nullopt;
  if (!read_whole_number(trimmed(name.substr(cross + 1)), link.width, /*base=*/10)) return std::nullopt;
  return link;
}

}  // namespace

double link_bytes_per_second(PcieLink link) {
  if (!link.known() || link.generation > std::ssize(lane_bits_per_second)) return 0;
  return lane_bits_per_second[link.generation - 1] * link.width / 8;
}

double usual_bytes_per_second(PcieLink link) {
  double payload_share = 0.77;  // For generations 1 to 3
  if (link.generation == 4) payload_share = 0.81;
  if (link.generation >= 5) payload_share = 0.875;
  return payload_share * link_bytes_per_second(link);
}

PcieLink weaker_link(PcieLink first, PcieLink second) {
  return {lower_known(first.generation, second.generation), lower_known(first.width, second.width)};
}

PcieLink parse_link(std::string_view text) {
  constexpr std::array widths{1, 2, 4, 8, 12, 16, 32};
  const std::optional<PcieLink> link = generation_and_width(lower_case(trimmed(text)));
  const bool exists = link && link_bytes_per_second(*link) > 0 && std::ranges::count(widths, link->width) > 0;
  if (!exists) throw InputError(fmt::format("'{}' is not a PCIe link: write it like gen4x16", text));
  return *link;
}

std::string link_name(PcieLink link) {
  return link.known() ? fmt::format("gen{}x{}", link.generation, link.width) : "unknown";
}

std::string canonical_pci(std::string_view address) {
  std::vector<std::string> parts = split(address, ":.");
  // The parts are domain, bus, device and function. An address such as "3b:00.0" leaves out domain 0.
  if (parts.size() == 3) parts.insert(parts.begin(), "0");
  std::array<unsigned, 4> numbers{};
  bool valid = parts.size() == numbers.size();
  for (std::size_t index = 0; valid && index < numbers.size(); ++index) {
    valid = read_whole_number(parts[index], numbers[index], /*base=*/16);
  }
  if (!valid) throw InputError(fmt::format("'{}' is not a PCI address", address));
  return fmt::format("{:04x}:{:02x}:{:02x}.{:x}", numbers[0], numbers[1], numbers[2], numbers[3]);
}

bool pci_before(std::string_view first, std::string_view second) {
  return std::pair(first.size(), first) < std::pair(second.size(), second);
}

}  // namespace linksurvey::inline model
