#include <fmt/format.h>

#include <set>

#include "device.hpp"
#include "streams.hpp"
#include "traffic.hpp"

namespace linksurvey::sim {
namespace {

constexpr PcieLink nic_link{5, 16};
constexpr PcieLink drive_link{4, 4};

/// The NICs and drives of a simulated node. Nothing really runs: `finish` calculates their rates.
class SimulatedContenders : public measure::Contenders {
 public:
  explicit SimulatedContenders(std::shared_ptr<const NodeModel> node) : node_(std::move(node)) {}

  /// Names each NIC and drive, such as "sim_nic0", gives it a healthy link, and says whether it can be
  /// loaded.
  void describe(std::vector<Neighbour>& neighbours) override {
    std::set<std::pair<Variant, std::string>> loaded_uplinks;
    std::map<Variant, int> counts;
    for (Neighbour& neighbour : neighbours) {
      const Variant kind = neighbour.kind();
      if (kind == Variant::none) continue;
      const bool is_nic = kind == Variant::nic;
      neighbour.name = fmt::format("sim_{}{}", name_of(kind), counts[kind]++);
      neighbour.link = neighbour.supported = neighbour.port_supported = is_nic ? nic_link : drive_link;
      // A device makes a load only if the scenario gives a rate for its kind. That is the rate of one device,
      // so if a topology file has several of a kind on one uplink, only the first makes a load.
      const double rate = is_nic ? node_->group.nic : node_->group.drive;
      const bool is_first_on_uplink = loaded_uplinks.emplace(kind, neighbour.root_port).second;
      neighbour.loadable = rate > 0 && is_first_on_uplink;
    }
  }

  /// Returns an outcome for each load that no GPU makes. A load without a PCI address, such as the user's
  /// command, cannot be simulated and fails. All others succeed.
  std::vector<measure::Outcome> prepare(const measure::Round& round,
                                        const measure::LoadWaiter& /*waiter*/) override {
    std::vector<measure::Outcome> outcomes;
    for (const measure::Load& load : round.loads) {
      if (load.maker == measure::Maker::gpu) continue;
      outcomes.emplace_back();
      if (load.pci.empty()) outcomes.back() = {Cause::no_load, "the scenario does not describe this load"};
    }
    return outcomes;
  }

  void start(const measure::Round& /*round*/, double /*opens_at*/) override {}

  /// Returns an outcome with an invented timeline for each NIC and drive of the round. The round cannot have
  /// the user's command, because `prepare` fails that.
  std::vector<measure::Outcome> finish(const measure::Round& round,
                                       const measure::LoadWaiter& /*waiter*/) override {
    std::vector<measure::Outcome> outcomes;
    for (const measure::Load& load : round.loads) {
      if (load.maker == measure::Maker::gpu) continue;
      const StreamRate stream{Direction::none, contender_rate(*node_, round, load)};
      const GpuModel& gpu = first_gpu_on_uplink(*node_, load);
      outcomes.push_back({.timelines = {contender_timeline(*node_, gpu, round, stream)}});
    }
    return outcomes;
  }

  void release(const measure::LoadWaiter& /*waiter*/) override {}

 private:
  std::shared_ptr<const NodeModel> node_;
};

}  // namespace

std::unique_ptr<measure::Contenders> simulated_contenders(std::shared_ptr<const NodeModel> node) {
  return std::make_unique<SimulatedContenders>(std::move(node));
}

}  // namespace linksurvey::sim
