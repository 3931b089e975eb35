#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "linksurvey/model/imported.hpp"
#include "linksurvey/model/metric.hpp"
#include "linksurvey/store/nvbandwidth.hpp"

namespace linksurvey::store {
namespace {

struct Counterpart {
  std::string_view name;
  TestKind test;
  Scope scope;
  Direction direction;
  Variant variant = Variant::none;
};

/// nvbandwidth binds itself near each GPU. Its bidirectional tests report one direction each.
constexpr auto counterparts = [] {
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

/// Null where the log lacks the test.
const std::vector<double>* logged_rates(const NvbandwidthLog& log, const MetricKey& key,
                                        Direction direction) {
  for (const Counterpart& one : counterparts) {
    if (one.test != key.test || one.scope != key.scope || one.direction != direction ||
        one.variant != key.variant)
      continue;
    if (const auto found = log.rates.find(one.name); found != log.rates.end()) return &found->second;
  }
  return nullptr;
}

/// A test that the log lacks is no gap in the survey, and a GPU that a test left out is.
void add_rows(const NvbandwidthLog& log, const MetricKey& key, GpuPosition gpu, std::size_t ordinal,
              std::vector<Measurement>& rows) {
  const std::vector<Direction> directions = row_directions(key);
  const bool is_logged =
      std::ranges::all_of(directions, [&](Direction one) { return logged_rates(log, key, one) != nullptr; });
  for (const Direction direction : directions) {
    Measurement row{gpu, key.test, key.variant, key.scope, key.placement, direction};
    row.concurrent_gpus = key.scope == Scope::node ? static_cast<int>(log.gpus.size()) : 1;
    if (const std::vector<double>* rates = logged_rates(log, key, direction)) {
      row.bytes_per_second = (*rates)[ordinal];
      if (std::isnan(row.bytes_per_second)) row.cause = Cause::unavailable;
      if (row.cause != Cause::none) row.reason = "nvbandwidth gave no figure for this GPU";
    }
    if (!is_logged && std::isnan(row.bytes_per_second)) {
      row.cause = Cause::not_applicable;
      row.reason = "nvbandwidth's log lacks the test";
    }
    row.status = status_of(row.cause);
    rows.push_back(std::move(row));
  }
}

}  // namespace

bool has_counterpart(std::string_view test) {
  return std::ranges::count(counterparts, test, &Counterpart::name) > 0;
}

NodeResult imported_run(const NvbandwidthLog& log, NodeRecord identity) {
  std::set<TestKind> tests;
  for (const Counterpart& one : counterparts) {
    if (log.rates.contains(one.name)) tests.insert(one.test);
  }
  NodeResult result{.node = std::move(identity)};
  NodeRecord& node = result.node;
  node.system = imported_system;
  node.label = log.version.empty() ? "nvbandwidth" : "nvbandwidth " + log.version;
  // No log says when it was made. As the earliest of a node's runs, it never overrules one of this program's.
  node.started_unix_seconds = unknown_quantity;
  node.ending = log.failure.empty() ? Ending::finished : Ending::cut_off;
  node.reason = log.failure;
  node.profile = Profile::quick;
  for (const TestKind test : tests) node.tests.append(node.tests.empty() ? "" : ",") += name_of(test);
  node.placements = name_of(Placement::near);
  node.driver_version = log.driver;
  node.cuda_version = log.cuda;

  std::vector<std::size_t> ordinals(log.gpus.size());
  std::iota(ordinals.begin(), ordinals.end(), 0);
  std::ranges::stable_sort(ordinals, pci_before,
                           [&](std::size_t ordinal) -> std::string_view { return log.gpus[ordinal].pci; });
  for (const std::size_t ordinal : ordinals) {
    const auto gpu = static_cast<GpuPosition>(result.gpus.size());
    result.gpus.push_back({.gpu = gpu, .pci = log.gpus[ordinal].pci, .model = log.gpus[ordinal].model});
    // GPUs with one address count as one card.
    if (log.gpus[ordinal].pci.empty()) result.gpus.back().pci = fmt::format("device {}", ordinal);
    for (const MetricKey& key : all_metrics()) {
      const bool applies = key.scope == Scope::solo || (key.scope == Scope::node && log.gpus.size() > 1);
      if (applies && key.placement == Placement::near && tests.contains(key.test))
        add_rows(log, key, gpu, ordinal, result.measurements);
    }
  }
  return result;
}

}  // namespace linksurvey::store
