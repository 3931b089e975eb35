#include "linksurvey/check/check.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

namespace linksurvey::check {

const Limit& Check::ordinary_limit() const {
  if (fail.source == Source::none) return warn;
  const bool is_past_fail_limit = is_ceiling(quantity) ? value > fail.value : is_low();
  const bool only_warns =
      unwaived_status == Status::warn && warn.source != Source::none && !is_past_fail_limit;
  return only_warns ? warn : fail;
}

Status worst_status(std::span<const Check> checks) {
  return checks.empty() ? Status::pass : std::ranges::max_element(checks, {}, &Check::status)->status;
}

std::int64_t count_of_like_troubles(const Check& check, std::span<const Check> table) {
  // Count parts and not checks. The table can hold the same trouble of one part twice, from two jobs.
  std::set<Part> parts;
  for (const Check& other : table) {
    if (other.quantity == check.quantity && other.unwaived_status != Status::pass) parts.insert(other.part);
  }
  return std::ssize(parts);
}

bool is_result_lost_with(const Check& check, GpuPosition gpu) {
  const bool lacks_measurement = check.doubt == Doubt::no_result && is_measured(check.quantity);
  // Losing one GPU changes every pair and total, and its rank may have been measuring host memory. So only
  // the checks of another single GPU are unaffected.
  const bool is_about_other_gpu = check.part.kind == Part::gpu && !check.part.has(gpu);
  return lacks_measurement && !is_about_other_gpu;
}

bool is_ceiling(Quantity quantity) {
  return is_link_counter(quantity) || is_health(quantity) || quantity == Quantity::fastest_rate;
}

bool is_latency(const Check& check) {
  return check.quantity == Quantity::rate && spec_of(all_metrics()[check.metric].test).yields == Yields::time;
}

double margin_of(const Check& check) {
  const double limit = check.deciding_limit().value;
  if (std::isnan(limit) || limit <= 0) return unknown_quantity;
  // A latency is held as the rate of its reads. Its margin is given in time, so the ratio is inverted.
  if (is_latency(check)) return 1 - limit / check.value;
  if (is_ceiling(check.quantity)) return 1 - check.value / limit;
  return check.value / limit - 1;
}

GpuList gpus_of(const Check& check) {
  if (check.part.kind != Part::memory || check.run == nullptr) return check.part.gpus;
  return gpus_of_socket(check.run->facts, socket_of(check.run->facts, NumaId{check.part.number}));
}

double bytes_moved(const results::RunMetrics& run, const Part& part) {
  double bytes = 0;
  for (const GpuPosition gpu : part.gpus) bytes += run.gpus[gpu].bytes_moved;
  return bytes;
}

GpuList gpus_of_socket(const NodeResult& node, int socket) {
  GpuList gpus;
  for (const GpuRecord& gpu : node.gpus) {
    if (gpu.socket == socket) gpus.push_back(gpu.gpu);
  }
  return gpus;
}

int socket_of(const NodeResult& node, NumaId numa) {
  const auto found = std::ranges::find(node.numa_nodes, numa, &NumaNode::os_index);
  return found == node.numa_nodes.end() ? unknown_count : found->socket;
}

const Hop* hop_of(const Check& check) {
  if (check.part.kind != Part::hop) return nullptr;
  for (const Hop& hop : check.run->facts.hops) {
    if (hop.gpu == check.part.gpus.front() && hop.depth == check.part.number) return &hop;
  }
  return nullptr;
}

const Neighbour& neighbour_of(const Check& check) {
  return check.run->facts.neighbours.at(check.part.number);
}

std::string gpu_list_text(const GpuList& gpus) {
  std::string text = gpus.size() == 1 ? "GPU " : "GPUs ";
  // Each pass writes one stretch of consecutive positions, as "4", "4,5" or "4-6".
  for (std::size_t first = 0; first < gpus.size();) {
    std::size_t last = first;
    while (last + 1 < gpus.size() && gpus[last + 1] == gpus[last] + 1) ++last;
    text += fmt::format("{}{}", first == 0 ? "" : ",", gpus[first]);
    const std::size_t length = last - first + 1;
    if (length == 2) text += fmt::format(",{}", gpus[last]);
    if (length > 2) text += fmt::format("-{}", gpus[last]);
    first = last + 1;
  }
  return text;
}

std::string part_name(const Check& check) {
  const Part& part = check.part;
  switch (part.kind) {
    case Part::node:
      return "node";
    case Part::gpu:
      return fmt::format("gpu {}", part.gpus.front());
    case Part::hop:
      // The hop at depth 0 is the GPU's own link, so it is named after the GPU.
      if (part.number == 0) return fmt::format("gpu {}", part.gpus.front());
      return fmt::format("hop {}", hop_of(check)->lower_pci);
    case Part::neighbour:
      return fmt::format("{} {}", name_of(neighbour_of(check).kind()), neighbour_of(check).pci);
    case Part::pair:
      return fmt::format("pair {}", fmt::join(part.gpus, ","));
    case Part::uplink:
      return fmt::format("{} {}", part.gpus.size() == 1 ? "gpu" : "uplink", fmt::join(part.gpus, ","));
    case Part::socket:
      if (part.number >= 0) return fmt::format("socket {}", part.number);
      return "all gpus";  // The GPUs' socket is not known.
    case Part::all_gpus:
      return "all gpus";
    case Part::memory:
      return fmt::format("numa {}", part.number);
  }
  return "";
}

std::string quantity_name(const Check& check) {
  const MetricKey& key = all_metrics()[check.metric];
  if (check.quantity == Quantity::steadiness && key.test == TestKind::device_copy)
    return "steadiness inside the GPU";
  if (check.quantity != Quantity::rate) return std::string(name_of(check.quantity));
  if (key.test == TestKind::soak)
    return fmt::format("{}soak of {:g} s", check.soak.heat ? "heated " : "", check.soak.seconds);
  // An uplink's only solo metrics are those of `beside`, which add one GPU's rate to its NIC's or drive's.
  const bool is_gpu_plus_neighbour = check.part.kind == Part::uplink && key.scope == Scope::solo;
  if (is_gpu_plus_neighbour)
    return fmt::format("{} (GPU plus {})", test_name(key), key.variant == Variant::nic ? "NIC" : "drive");
  if (check.part.kind == Part::all_gpus)
    return fmt::format("{} total {}", test_name(key), name_of(key.placement));
  return metric_words(key);
}

}  // namespace linksurvey::check
