#include "class_norms.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "circumstances.hpp"
#include "linksurvey/results/link_path.hpp"

namespace linksurvey::check {
namespace {

/// Of equally common values the greatest, which is the newer version. Empty ones are not counted, and the
/// result is empty unless `least` have it.
template <class Value>
Value most_common_value(const std::vector<Value>& values, int least) {
  std::map<Value, int> counts;
  for (const Value& value : values) {
    if (value != Value{}) ++counts[value];
  }
  Value common{};
  for (const auto& [value, count] : counts) {
    if (count < least) continue;
    least = count;
    common = value;
  }
  return common;
}

template <class Read>
auto usual_of_runs(std::span<const results::RunMetrics* const> runs, int least, Read read) {
  std::vector<decltype(read(*runs.front()))> values;
  values.reserve(runs.size());
  for (const results::RunMetrics* run : runs) values.push_back(read(*run));
  return most_common_value(values, least);
}

/// The best link that half of the nodes have.
PcieLink usual_link(std::vector<PcieLink> links, int least) {
  if (std::ssize(links) < least) return {};
  std::ranges::sort(links, {}, link_bytes_per_second);
  return links[links.size() / 2];
}

void find_usual_gpus(std::span<const results::RunMetrics* const> runs, int least, ClassNorms& norms) {
  const std::size_t count =
      usual_of_runs(runs, 1, [](const results::RunMetrics& run) { return card_addresses(run).size(); });
  std::vector<std::vector<std::string>> addresses;
  for (const results::RunMetrics* run : runs) {
    if (auto its = card_addresses(*run); its.size() == count) addresses.push_back(std::move(its));
  }
  norms.count_agreed = addresses.size() > 1;
  for (const std::string& pci : most_common_value(addresses, 1)) norms.gpus.push_back({pci});

  std::vector<std::vector<PcieLink>> links(count);
  std::vector<std::vector<std::string>> vbioses(count);
  for (const results::RunMetrics* run : runs) {
    const std::vector<int> places = norms.places_of(*run);
    for (const GpuRecord& gpu : run->facts.gpus) {
      const int place = places[gpu.gpu];
      if (place < 0 || (gpu.gpu > 0 && place == places[gpu.gpu - 1])) continue;
      if (const PcieLink link = results::link_path(*run, gpu.gpu).trained; link.known())
        links[place].push_back(link);
      vbioses[place].push_back(gpu.vbios);
    }
  }
  for (std::size_t place = 0; place < count; ++place) {
    norms.gpus[place].link = usual_link(std::move(links[place]), least);
    norms.gpus[place].vbios = most_common_value(vbioses[place], 2);
  }
}

std::uint64_t usual_memory(std::span<const results::RunMetrics* const> runs) {
  // The kernel reports a little more or less on every node, so there is no common value.
  std::vector<std::uint64_t> sizes;
  for (const results::RunMetrics* run : runs) sizes.push_back(run->facts.node.memory_bytes);
  std::ranges::sort(sizes);
  return sizes.size() > 2 ? sizes[sizes.size() / 2] : 0;
}

}  // namespace

std::vector<std::string> card_addresses(const results::RunMetrics& run) {
  std::vector<std::string> addresses;
  for (const GpuRecord& gpu : run.facts.gpus) {
    if (addresses.empty() || addresses.back() != gpu.pci) addresses.push_back(gpu.pci);
  }
  return addresses;
}

std::string numa_layout_text(const results::RunMetrics& run) {
  const std::vector<NumaNode>& nodes = run.facts.numa_nodes;
  int cores = 0;
  for (const NumaNode& node : nodes) cores += node.cores;
  return nodes.empty()
             ? ""
             : fmt::format("{} NUMA node{} and {} cores", nodes.size(), nodes.size() == 1 ? "" : "s", cores);
}

std::vector<int> ClassNorms::places_of(const results::RunMetrics& run) const {
  const std::vector<std::string> cards = card_addresses(run);
  std::vector<int> places;
  for (const GpuRecord& gpu : run.facts.gpus) {
    const auto place = cards.size() == gpus.size()
                           ? std::ranges::find(cards, gpu.pci) - cards.begin()
                           : std::ranges::find(gpus, gpu.pci, &UsualGpu::pci) - gpus.begin();
    places.push_back(place < std::ssize(gpus) ? static_cast<int>(place) : -1);
  }
  return places;
}

ClassNorms class_norms(std::span<const results::RunMetrics* const> runs, int least_nodes) {
  ClassNorms norms;
  find_usual_gpus(runs, least_nodes, norms);
  norms.numa_nodes =
      usual_of_runs(runs, 1, [](const results::RunMetrics& run) { return run.memories.size(); });
  norms.driver =
      usual_of_runs(runs, 2, [](const results::RunMetrics& run) { return run.facts.node.driver_version; });
  norms.bios = usual_of_runs(runs, 2, [](const results::RunMetrics& run) { return run.facts.node.bios; });
  norms.iommu = usual_of_runs(runs, 2, [](const results::RunMetrics& run) { return run.facts.node.iommu; });
  norms.numa_layout = usual_of_runs(runs, 2, numa_layout_text);
  norms.kernel = usual_of_runs(runs, 2, [](const results::RunMetrics& run) { return run.facts.node.kernel; });
  std::vector<std::vector<std::string>> settings(host_settings(*runs.front()).size());
  for (const results::RunMetrics* run : runs) {
    for (std::size_t index = 0; auto& [name, value] : host_settings(*run))
      settings[index++].push_back(std::move(value));
  }
  for (const std::vector<std::string>& values : settings)
    norms.settings.push_back(most_common_value(values, 2));
  norms.memory_bytes = usual_memory(runs);
  norms.allowed_cores = usual_of_runs(runs, 1, [](const results::RunMetrics& run) {
    return run.memories.empty()
               ? 0
               : std::ranges::min(run.facts.numa_nodes, {}, &NumaNode::allowed_cores).allowed_cores;
  });
  return norms;
}

std::string changes_between(const ClassNorms& before, const ClassNorms& now) {
  std::string text;
  const auto note = [&](std::string_view what, const std::string& from, const std::string& to) {
    if (!from.empty() && !to.empty() && from != to)
      text += fmt::format("{}{} changed from {} to {}", text.empty() ? "" : ", and ", what, from, to);
  };
  note("the driver", before.driver, now.driver);
  note("the BIOS", before.bios, now.bios);
  note("the kernel", before.kernel, now.kernel);
  note("the IOMMU mode", before.iommu, now.iommu);
  note("the layout", before.numa_layout, now.numa_layout);
  if (!before.gpus.empty() && !now.gpus.empty()) note("the VBIOS", before.gpus[0].vbios, now.gpus[0].vbios);
  return text;
}

}  // namespace linksurvey::check
