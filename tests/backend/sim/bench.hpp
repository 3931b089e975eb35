#pragma once

#include <memory>
#include <string>
#include <vector>

#include "linksurvey/backend/sim/cluster.hpp"
#include "linksurvey/measure/reducer.hpp"
#include "linksurvey/support/statistics.hpp"
#include "linksurvey/support/units.hpp"

namespace linksurvey::sim {

/// The node "n1" of a scenario, with rounds put to it by hand. Rates are GB/s.
class Bench {
 public:
  /// `keys` go into the node's table, and `top` before it.
  explicit Bench(const std::string& keys, const std::string& top = "", SimMode mode = SimMode::recorded,
                 const std::filesystem::path& file = "s.toml")
      : cluster_(top + "\n[[nodes]]\nnames = 'n1'\n" + keys, file),
        machine_(cluster_.machine("n1", mode)),
        layout_(machine_->inventory().layout) {}

  measure::Machine& machine() const { return *machine_; }
  const Layout& layout() const { return layout_; }
  std::unique_ptr<measure::Device> device(int gpu) const {
    return machine_->attach({layout_.gpus.at(gpu).pci});
  }
  measure::GpuEvidence evidence(int gpu) const {
    return device(gpu)->inspect_again(device(gpu)->inspect({GpuPosition{gpu}}), 1);
  }

  /// A GPU that is listed twice is shared. Memory is where the layout says, or on node 0 where it does not.
  measure::Round round(TestKind test, Direction direction, const std::vector<int>& gpus,
                       Placement placement = Placement::near) const {
    measure::Round made{
        .serial = 1, .test = test, .direction = direction, .lead_seconds = 0.003, .window_seconds = 0.04};
    made.samples = 8;
    for (const int gpu : gpus) {
      const GpuSite& site = layout_.gpus.at(gpu);
      const std::vector<NumaId>& nodes = placement == Placement::near ? site.near_numa : site.far_numa;
      const NumaId numa = nodes.empty() ? NumaId{0} : nodes.front();
      made.loads.push_back({static_cast<GpuPosition>(made.loads.size()), site.pci, numa, numa, 64 * mib});
    }
    return made;
  }

  /// Of the round's first load.
  measure::Outcome run(const measure::Round& round) const {
    const auto first = machine_->attach({round.loads.front().pci});
    first->prepare(round, round.loads.front());
    return first->run(round, round.loads.front(), 0);
  }

  std::vector<double> slices(const measure::Round& round, Direction direction) const {
    std::vector<double> rates;
    for (const Sample sample :
         measure::cut_samples(run(round).timelines, direction, {0, round.window_seconds}, round.samples)) {
      rates.push_back(sample.bytes / sample.seconds / gigabyte);
    }
    return rates;
  }

  double rate(const measure::Round& round, Direction direction) const {
    return median(slices(round, direction));
  }
  double rate(const measure::Round& round) const { return rate(round, round.direction); }

  /// The first GPU's h2d copy while all of `gpus` copy.
  double upload(const std::vector<int>& gpus, Placement placement = Placement::near) const {
    return rate(round(TestKind::copy, Direction::h2d, gpus, placement));
  }

 private:
  SimulatedCluster cluster_;
  std::unique_ptr<measure::Machine> machine_;
  Layout layout_;
};

inline std::string fault_table(const std::string& kind, const std::string& keys = "") {
  return "\n[[faults]]\nnodes = 'n1'\nkind = '" + kind + "'\n" + keys + "\n";
}

}  // namespace linksurvey::sim
