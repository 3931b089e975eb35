#include "usual_hardware.hpp"

#include <algorithm>

#include "linksurvey/results/link_path.hpp"
#include "linksurvey/support/statistics.hpp"

namespace linksurvey::check {
namespace {

using results::RunMetrics;

/// Returns the most common of the texts that are not empty, or empty text if it occurs fewer than `least`
/// times. A tie goes to the text that sorts last, which is usually the newer version.
std::string most_common(const std::vector<std::string>& texts, int least) {
  std::map<std::string_view, int> counts;
  for (const std::string& text : texts) {
    if (!text.empty()) ++counts[text];
  }
  std::string_view common;
  int count_to_match = least;
  for (const auto& [text, count] : counts) {
    if (count < count_to_match) continue;
    count_to_match = count;
    common = text;
  }
  return std::string(common);
}

/// Returns what is usual for the GPU at this position on these nodes, which must all have the same shape.
/// That is the most common address and VBIOS, and the upper quartile and the median of the known links. A
/// VBIOS is usual only if at least two nodes have it.
UsualGpu usual_gpu_at(std::size_t position, const Contributions& contributions) {
  std::vector<std::string> addresses;
  std::vector<std::string> vbioses;
  std::vector<PcieLink> links;
  for (const Contribution* contribution : contributions) {
    addresses.push_back(contribution->hardware->facts.gpus[position].pci);
    vbioses.push_back(contribution->hardware->facts.gpus[position].vbios);
    if (contribution->links[position].known()) links.push_back(contribution->links[position]);
  }
  UsualGpu usual{.pci = most_common(addresses, /*least=*/1),
                 .vbios = most_common(vbioses, /*least=*/2),
                 .nodes = contributions.size()};
  if (links.empty()) return usual;
  usual.nodes_with_link = static_cast<int>(links.size());
  usual.link = upper_quartile(links, link_bytes_per_second);
  std::ranges::sort(links, {}, link_bytes_per_second);
  usual.median_link = links[links.size() / 2];
  return usual;
}

/// Fills `peers.gpus` with the usual GPU at each position of each shape, and `peers.cards_by_partition` with
/// the upper quartile of the nodes' numbers of cards.
void find_usual_gpus(const Contributions& contributions, Peers& peers) {
  std::map<Shape, Contributions> by_shape;
  std::map<std::string, std::vector<std::size_t>> cards;
  for (const Contribution* contribution : contributions) {
    by_shape[shape_of(*contribution->hardware)].push_back(contribution);
    const RunMetrics& run = *contribution->hardware;
    // A run that did not finish, or an imported log that could not be read, may not list all cards.
    const bool lists_all_cards = !run.gpus.empty() && run.facts.node.ending == Ending::finished;
    if (lists_all_cards) cards[run.facts.node.partition].push_back(results::card_addresses(run).size());
  }
  for (auto& [partition, counts] : cards) {
    peers.cards_by_partition[partition] = {.cards = upper_quartile(counts), .nodes = counts.size()};
  }
  for (const auto& [shape, alike] : by_shape) {
    for (std::size_t position = 0; position < shape.gpus; ++position)
      peers.gpus[shape].push_back(usual_gpu_at(position, alike));
  }
}

/// Fills `peers.settings` with the most common value of each setting. From three nodes on, it also sets
/// `peers.memory_bytes` to the median memory size.
void find_usual_settings(const Contributions& contributions, Peers& peers) {
  // The first node only supplies the names of the settings. Their values are replaced below.
  peers.settings = settings_of(*contributions.front()->hardware);
  std::vector<std::vector<std::string>> values(peers.settings.size());
  std::vector<std::uint64_t> memory_sizes;
  for (const Contribution* contribution : contributions) {
    for (std::size_t index = 0; HostSetting & setting : settings_of(*contribution->hardware))
      values[index++].push_back(std::move(setting.value));
    memory_sizes.push_back(contribution->hardware->facts.node.memory_bytes);
  }
  // A value is usual if at least two nodes have it. But a node without peers sets its own usual values, so
  // that a later change on that node can be reported.
  const int least = contributions.size() == 1 ? 1 : 2;
  for (std::size_t index = 0; index < values.size(); ++index)
    peers.settings[index].value = most_common(values[index], least);
  // The memory size differs a little on every node, so use the median and not the most common value.
  std::ranges::sort(memory_sizes);
  if (contributions.size() > 2) peers.memory_bytes = memory_sizes[contributions.size() / 2];
}

}  // namespace

void find_usual_hardware(const Contributions& contributions, Peers& peers) {
  find_usual_gpus(contributions, peers);
  find_usual_settings(contributions, peers);
}

}  // namespace linksurvey::check
