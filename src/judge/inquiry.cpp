#include "inquiry.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "linksurvey/model/units.hpp"

namespace linksurvey {
namespace {

/// A few GPUs cannot show their own scatter, so they are granted at least this much.
constexpr float least_own_scatter = 0.0125F;

FigureSets make_figure_sets() {
  using enum TestKind;
  const auto of_tests = [](std::initializer_list<TestKind> tests) {
    return figures_where([&](const Figure& figure) { return std::ranges::count(tests, figure.test) > 0; });
  };
  FigureSets sets;
  sets.all.set();
  sets.device = of_tests({device_copy});
  sets.host_memory = of_tests({host_memory});
  sets.host_link = ~(sets.device | sets.host_memory);
  sets.far = figures_where([](const Figure& figure) { return figure.placement == Placement::far; });
  sets.together = figures_where([](const Figure& figure) { return figure.scope != Scope::solo; });
  sets.node_scope = figures_where([](const Figure& figure) { return figure.scope == Scope::node; });
  sets.both_ways = of_tests({duplex, pipeline, soak});
  sets.pipeline = of_tests({pipeline});
  sets.overlapped =
      sets.pipeline & figures_where([](const Figure& figure) { return figure.variant != Variant::serial; });
  sets.held_against_peers = ~of_tests({pageable, sweep, loaded_copy});
  sets.solo_near_copies = {figure_id({.direction = Direction::h2d}),
                           figure_id({.direction = Direction::d2h})};
  return sets;
}

bool criteria_give(const ClassCriteria* criteria, FigureId id) {
  return criteria != nullptr && !criteria->expected[id].values.empty();
}

/// With no peers and no criteria, a GPU's solo near copies are held against its like on the node.
void level_by_own_node(Inquiry& inquiry) {
  const auto& copies = figure_sets().solo_near_copies;
  for (const ExaminedGpu& first : inquiry.gpus) {
    if (first.levels[copies[0]].known() || criteria_give(inquiry.yardsticks.criteria, copies[0])) continue;
    const std::vector<int> alike = inquiry.gpus_where([&](const ExaminedGpu& gpu) {
      return gpu.record->model == first.record->model && gpu.path.trained == first.path.trained;
    });
    // Ranks that share a card are no peers of each other.
    if (inquiry.gpus[alike.front()].record->pci == inquiry.gpus[alike.back()].record->pci) continue;
    std::vector<PeerRates> rates(1);
    for (const int position : alike) {
      FigureValues own;
      for (const FigureId id : copies) own[id] = inquiry.gpus[position].rates[id];
      rates.front().add(own, own);
    }
    const Levels levels = fit_levels(std::move(rates), 2).front();
    for (const int position : alike) {
      ExaminedGpu& gpu = inquiry.gpus[position];
      if (gpu.levels[copies[0]].known()) continue;
      gpu.levels_from_own_node = true;
      const float least = least_own_scatter * std::sqrt(1 + 1 / static_cast<float>(alike.size()));
      for (const FigureId id : copies)
        gpu.levels[id] = {levels[id].rate, std::max(levels[id].scatter, least)};
    }
  }
}

void take_peer_levels(Inquiry& inquiry, const PeerLevels& peers) {
  for (ExaminedGpu& gpu : inquiry.gpus) {
    if (gpu.place >= 0) gpu.levels = peers.gpus[gpu.place];
    // Fewer GPUs at once can only be faster, but more may be slower.
    if (inquiry.run.most_together <= peers.together) continue;
    for (FigureId id = 0; id < figure_count; ++id) {
      if (figure_sets().node_scope[id]) gpu.levels[id] = {};
    }
  }
  for (ExaminedMemory& memory : inquiry.memories) {
    if (memory.place >= 0) memory.levels = peers.memories[memory.place];
  }
  level_by_own_node(inquiry);
}

}  // namespace

FigureValues Examined::open_rates() const {
  FigureValues open;
  for (FigureId id = 0; id < figure_count; ++id) open[id] = static_cast<float>(open_rate(id));
  return open;
}

void Examined::discard(const FigureSet& figures) {
  for (FigureId id = 0; id < figure_count; ++id) {
    if (figures[id]) rates[id] = NAN;
  }
}

double ExaminedGpu::link_rate() const {
  const bool limited = !link_degraded && carries_less(path.trained, path.supported);
  const PcieLink link = limited || !path.supported.known() ? path.trained : path.supported;
  return link.known() ? link_bytes_per_second(link) : unknown_quantity;
}

Inquiry::Inquiry(const DigestedRun& digest, const Yardsticks& against)
    : run(digest), yardsticks(against), gpus(digest.gpus.size()), memories(digest.memories.size()) {
  if (yardsticks.criteria != nullptr) tolerance = yardsticks.criteria->tolerance;
  const std::vector<int> places = yardsticks.norms->places_of(run);
  for (const GpuRecord& record : run.facts.gpus) {
    ExaminedGpu& gpu = gpus[record.gpu];
    gpu.position = record.gpu;
    gpu.place = places[record.gpu];
    gpu.record = &record;
    gpu.digest = &run.gpus[record.gpu];
    gpu.rates = gpu.digest->rates;
    gpu.path = link_path(run, record.gpu);
  }
  for (std::size_t index = 0; index < memories.size(); ++index) {
    memories[index].numa = &run.facts.numa_nodes[index];
    memories[index].rates = run.memories[index];
    if (memories.size() == yardsticks.norms->numa_nodes) memories[index].place = static_cast<int>(index);
  }
  if (yardsticks.peers != nullptr) take_peer_levels(*this, *yardsticks.peers);
}

void Inquiry::report(Finding finding) {
  if (finding.pci.empty()) {
    for (const int gpu : finding.gpus) finding.pci.push_back(gpus[gpu].record->pci);
  }
  findings.push_back(std::move(finding));
}

bool Inquiry::has_found(FindingCode code) const {
  return std::ranges::count(findings, code, &Finding::code) > 0;
}

std::vector<int> Inquiry::group_of(const ExaminedGpu& gpu) const {
  return gpus_where([&](const ExaminedGpu& other) { return other.digest->group == gpu.digest->group; });
}

std::vector<int> Inquiry::gpus_of_socket(int socket) const {
  return gpus_where([&](const ExaminedGpu& gpu) { return gpu.record->socket == socket; });
}

std::vector<int> Inquiry::sockets() const {
  std::set<int> sockets;
  for (const ExaminedGpu& gpu : gpus) sockets.insert(gpu.record->socket);
  return {sockets.begin(), sockets.end()};
}

const FigureSets& figure_sets() {
  static const FigureSets sets = make_figure_sets();
  return sets;
}

std::string rate_words(double bytes_per_second) {
  const double rate = bytes_per_second / gigabyte;
  return fmt::format("{:.{}f} GB/s", rate, rate < 10 ? 2 : 1);
}

}  // namespace linksurvey
