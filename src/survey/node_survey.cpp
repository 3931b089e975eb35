#include "linksurvey/survey/node_survey.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <random>

#include "linksurvey/measure/planner.hpp"
#include "linksurvey/measure/sweep_fit.hpp"

namespace linksurvey {
namespace {

/// Time for the order to start to reach every rank.
constexpr double dispatch_seconds = 0.002;

class NodeSurvey {
 public:
  NodeSurvey(Crew& crew, const NodeTask& task) : crew_(crew), task_(task), began_(crew.now()) {
    crew_.on_death = [this](int member) { record_death(member); };
  }
  NodeSurvey(const NodeSurvey&) = delete;
  NodeSurvey& operator=(const NodeSurvey&) = delete;
  ~NodeSurvey() { crew_.on_death = nullptr; }

  NodeResult run(const Inventory& inventory) {
    progress_.result = describe_node(task_.identity, task_.settings, inventory);
    NodeRecord& node = progress_.result.node;
    node.reason = "cut off while finding its GPUs";
    save();
    try {
      enlist_gpus(crew_, inventory.layout, task_.settings, task_.collisions, progress_.result,
                  [this](const std::vector<int>& members) { take_seats(members); });
      if (node.ending != Ending::refused) measure();
    } catch (const RunEnded& ended) {
      keep_unfinished_step(plan_, progress_);
      node.ending = ended.ending;
      node.reason =
          fmt::format("{} during {}", ended.ending == Ending::interrupted ? "stopped by a signal" : "cut off",
                      current_step());
    }
    progress_.result.fits = fit_sweeps(progress_.result.measurements);
    save();
    return std::move(progress_.result);
  }

 private:
  void take_seats(const std::vector<int>& members) {
    members_ = members;
    save();
    if (task_.on_enlisted) task_.on_enlisted(members_);
  }

  void measure() {
    plan_ = make_plan(task_.settings, progress_.result);
    progress_.result.node.reason = "cut off before the end of its plan";
    save();
    while (const std::optional<Round> round = next_round(plan_, progress_)) {
      if (task_.on_step && !round->loads.empty()) task_.on_step(plan_, progress_.step);
      const double at_seconds = crew_.now() - began_;
      absorb_round(plan_, progress_, *round, carry_out(*round), at_seconds);
      save();
    }
    inspect_again();
    progress_.result.node.ending = Ending::finished;
    progress_.result.node.reason.clear();
  }

  template <class MakeRequest>
  std::vector<Outcome> ask_loads(const Round& round, double allowed_seconds, MakeRequest make_request) {
    std::vector<Order> orders;
    for (std::uint32_t index = 0; index < round.loads.size(); ++index) {
      orders.push_back({members_[round.loads[index].gpu], make_request(index)});
    }
    std::vector<Outcome> outcomes;
    for (Reply& reply : crew_.ask(std::move(orders), allowed_seconds))
      outcomes.push_back(std::move(reply.outcome));
    return outcomes;
  }

  std::vector<Outcome> carry_out(const Round& round) {
    const double timeout = task_.settings.timeout_seconds;
    std::vector<Outcome> prepared = ask_loads(round, timeout, [&](std::uint32_t load) {
      return Prepare{round, load};
    });
    const bool all_ready =
        std::ranges::all_of(prepared, [](const Outcome& outcome) { return outcome.cause == Cause::none; });
    if (!all_ready || round.window_seconds == 0) return prepared;
    const Run start{crew_.now() + dispatch_seconds + round.lead_seconds};
    return ask_loads(round, timeout + round.lead_seconds + round.window_seconds,
                     [&](std::uint32_t /*load*/) { return start; });
  }

  void inspect_again() {
    NodeResult& node = progress_.result;
    std::vector<Order> orders;
    std::vector<int> positions;
    for (const GpuRecord& gpu : node.gpus) {
      if (gpu.state != GpuState::ready) continue;
      InspectAgain request{{gpu}, static_cast<int>(std::ranges::count(node.gpus, gpu.pci, &GpuRecord::pci))};
      std::ranges::copy(hops_of(gpu.gpu), std::back_inserter(request.evidence.hops));
      orders.push_back({members_[gpu.gpu], std::move(request)});
      positions.push_back(gpu.gpu);
    }
    const std::vector<Reply> replies = crew_.ask(std::move(orders), task_.settings.timeout_seconds);
    for (std::size_t index = 0; index < replies.size(); ++index) {
      const Reply& reply = replies[index];
      const int gpu = positions[index];
      if (reply.failed()) {
        drop_gpu(node.gpus[gpu], reply.outcome.cause, "reading the counters: " + reply.outcome.reason);
      } else {
        node.gpus[gpu] = reply.evidence.gpu;
        const std::span<Hop> hops = hops_of(gpu);
        std::copy_n(reply.evidence.hops.begin(), std::min(hops.size(), reply.evidence.hops.size()),
                    hops.begin());
      }
    }
  }

  std::span<Hop> hops_of(int gpu) {
    std::vector<Hop>& hops = progress_.result.hops;
    return {std::ranges::lower_bound(hops, gpu, {}, &Hop::gpu),
            std::ranges::upper_bound(hops, gpu, {}, &Hop::gpu)};
  }

  void record_death(int member) {
    const auto seat = std::ranges::find(members_, member);
    if (seat == members_.end()) return;
    const auto gpu = static_cast<int>(seat - members_.begin());
    drop_gpu(progress_.result.gpus[gpu], Cause::rank_died, current_step() + ": its rank died");
    save();
    if (task_.on_rank_died) task_.on_rank_died(gpu);
  }

  std::string current_step() const {
    if (plan_.steps.empty()) return "start-up";
    return progress_.step < plan_.steps.size() ? step_name(plan_.steps[progress_.step])
                                               : "the last reading of the counters";
  }

  void save() {
    progress_.result.node.seconds = crew_.now() - began_;
    if (task_.save) task_.save(progress_.result);
  }

  Crew& crew_;
  const NodeTask& task_;
  double began_;
  std::vector<int> members_;
  Plan plan_;
  Progress progress_;
};

}  // namespace

NodeResult survey_node(Crew& crew, const Inventory& inventory, const NodeTask& task) {
  return NodeSurvey(crew, task).run(inventory);
}

std::string new_run_id() {
  const std::time_t now = std::time(nullptr);
  std::tm utc{};
  std::array<char, 32> stamp{};
  std::strftime(stamp.data(), stamp.size(), "%Y%m%dT%H%M%SZ", gmtime_r(&now, &utc));
  return fmt::format("{}-{:08x}", stamp.data(), std::random_device()());
}

}  // namespace linksurvey
