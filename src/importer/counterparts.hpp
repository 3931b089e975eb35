// Which of nvbandwidth's tests measure what one of ours does.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "linksurvey/model/enums.hpp"

namespace linksurvey::importer {

/// The one test whose values are times.
inline constexpr std::string_view latency_test = "host_device_latency_sm";

struct Counterpart {
  std::string_view name;
  TestKind test;
  Scope scope;
  Direction direction;
  Variant variant = Variant::none;
};

/// Lists nvbandwidth's tests that are imported, each with the metric that it becomes. All count as near,
/// because nvbandwidth binds itself near each GPU. Its bidirectional tests report one direction each.
inline constexpr auto counterparts = [] {
  using enum TestKind;
  using enum Scope;
  using enum Direction;
  return std::to_array<Counterpart>({
      {"host_to_device_memcpy_ce", copy, solo, h2d},
      {"device_to_host_memcpy_ce", copy, solo, d2h},
      {"host_to_device_bidirectional_memcpy_ce", duplex, solo, h2d},
      {"device_to_host_bidirectional_memcpy_ce", duplex, solo, d2h},
      {"host_to_all_memcpy_ce", copy, node, h2d},
      {"all_to_host_memcpy_ce", copy, node, d2h},
      {"host_to_all_bidirectional_memcpy_ce", duplex, node, h2d},
      {"all_to_host_bidirectional_memcpy_ce", duplex, node, d2h},
      {"host_to_device_memcpy_sm", kernel_copy, solo, h2d},
      {"device_to_host_memcpy_sm", kernel_copy, solo, d2h},
      {"host_to_all_memcpy_sm", kernel_copy, node, h2d},
      {"all_to_host_memcpy_sm", kernel_copy, node, d2h},
      {"host_to_device_bidirectional_memcpy_sm", kernel_duplex, solo, h2d},
      {"device_to_host_bidirectional_memcpy_sm", kernel_duplex, solo, d2h},
      {"host_to_all_bidirectional_memcpy_sm", kernel_duplex, node, h2d},
      {"all_to_host_bidirectional_memcpy_sm", kernel_duplex, node, d2h},
      {latency_test, latency, solo, none},
      {"device_local_copy", device_copy, solo, d2d, Variant::memcpy},
  });
}();

/// Looks a test up by nvbandwidth's name for it. Returns null if linksurvey has no such test.
inline const Counterpart* counterpart_of(std::string_view test) {
  const auto found = std::ranges::find(counterparts, test, &Counterpart::name);
  return found == counterparts.end() ? nullptr : &*found;
}

}  // namespace linksurvey::importer
