#include "linksurvey/runner/node_survey.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <random>

#include "linksurvey/measure/follow_up.hpp"
#include "linksurvey/measure/foreign_load.hpp"
#include "linksurvey/measure/planner.hpp"
#include "linksurvey/measure/reducer.hpp"
#include "linksurvey/measure/repeats.hpp"
#include "linksurvey/runner/assignment.hpp"

namespace linksurvey::runner {
namespace {

/// A round of several loads starts this much later, so that every rank has its request in time.
constexpr double dispatch_seconds = 0.002;
/// No rate needs more than three measurements to be confirmed.
constexpr int max_retests = 2;

/// A load that hangs gets this share of --timeout, so that a job still ends within its time limit.
constexpr double contender_share_of_timeout = 0.25;

bool has_failed(const measure::Outcome& outcome) { return outcome.cause != Cause::none; }

void append(std::vector<measure::Outcome>& outcomes, std::vector<measure::Outcome> more) {
  std::ranges::move(more, std::back_inserter(outcomes));
}

class NodeSurvey {
 public:
  NodeSurvey(RankGroup& ranks, const NodeTask& task) : ranks_(ranks), task_(task), began_(ranks.now()) {
    ranks_.on_death = [this](int member) { record_death(member); };
  }
  NodeSurvey(const NodeSurvey&) = delete;
  NodeSurvey& operator=(const NodeSurvey&) = delete;
  ~NodeSurvey() { ranks_.on_death = nullptr; }

  NodeResult run(const measure::Inventory& inventory) {
    contenders_ = open_contenders(task_.settings, inventory);
    progress_.result = describe_node(task_.identity, task_.settings, inventory, contenders_.get());
    if (contenders_ != nullptr && !contenders_->scratch_problem().empty())
      progress_.lost_loads[{measure::Maker::drive, ""}] = contenders_->scratch_problem();
    busy_seconds_ = inventory.busy_seconds;
    NodeRecord& node = progress_.result.node;
    node.reason = "cut off while finding its GPUs";
    save();
    try {
      discover_gpus(ranks_, inventory.layout, task_.settings, task_.collisions, progress_.result,
                    [this](const std::vector<int>& members) { record_assignment(members); });
      if (node.ending != Ending::refused) measure();
    } catch (const RunEnded& ended) {
      measure::keep_unfinished_step(plan_, progress_);
      node.ending = ended.ending;
      node.reason =
          fmt::format("{} during {}", ended.ending == Ending::interrupted ? "stopped by a signal" : "cut off",
                      current_step());
    }
    progress_.result.fits = measure::fit_sweeps(progress_.result.measurements);
    save();
    return std::move(progress_.result);
  }

 private:
  void record_assignment(const std::vector<int>& members) {
    members_ = members;
    save();
    if (task_.on_assigned) task_.on_assigned(members_);
  }

  void measure() {
    plan_ = measure::make_plan(task_.settings, progress_.result);
    progress_.result.node.reason = "cut off before the end of its plan";
    save();
    run_plan();
    if (task_.standouts) repeat(task_.standouts(progress_.result), measure::Attempt::second);
    retest_low_rates();
    measure::add_follow_ups(plan_, progress_.result);
    run_plan();
    inspect_again();
    progress_.result.node.ending = Ending::finished;
    progress_.result.node.reason.clear();
  }

  void repeat(const std::vector<std::size_t>& rows, measure::Attempt attempt) {
    measure::Repeats repeats(plan_, progress_.result, rows, attempt);
    while (repeats.add_next_step(plan_, progress_.result)) run_plan();
  }

  void retest_low_rates() {
    for (int retest = 0; retest < max_retests && task_.retests; ++retest) {
      const std::vector<std::size_t> rows = task_.retests(progress_.result);
      if (rows.empty()) return;
      plan_.steps.push_back({.purpose = measure::Purpose::pause,
                             .placement = plan_.steps.back().placement,
                             .seconds = longest_dip_seconds});
      pause(plan_.steps.back().seconds);
      run_plan();
      repeat(rows, measure::Attempt::retest);
    }
  }

  void pause(double seconds) {
    if (task_.on_step) task_.on_step(plan_, progress_.step);
    if (progress_.result.node.simulated) {
      began_ -= seconds;  // Only the simulation's own time passes.
      return;
    }
    for (int second = 0; second < seconds; ++second) wait(1);
  }

  /// Other nodes take a part file that stops changing for a dead node, so it is saved about every second.
  void wait(double seconds) {
    ranks_.wait(seconds);
    if (ranks_.now() - began_ >= progress_.result.node.seconds + 1) save();
  }

  measure::LoadWaiter waiter() {
    return {contender_share_of_timeout * task_.settings.timeout_seconds,
            [this](double seconds) { wait(seconds); }};
  }

  /// A load must not run, or hold memory, beyond the last of its steps.
  void release_finished_load() {
    const bool goes_on =
        progress_.step < plan_.steps.size() && plan_.steps[progress_.step].variant == held_load_;
    if (held_load_ == Variant::none || goes_on) return;
    held_load_ = Variant::none;
    contenders_->release(waiter());
  }

  void run_plan() {
    while (const std::optional<measure::Round> round = measure::next_round(plan_, progress_)) {
      if (task_.on_step && !round->loads.empty()) task_.on_step(plan_, progress_.step);
      const double at_seconds = ranks_.now() - began_;
      measure::absorb_round(plan_, progress_, *round, carry_out(*round), at_seconds);
      measure::add_next_pair(plan_, progress_.step, progress_.result);
      save();
      release_finished_load();
    }
  }

  template <class MakeRequest>
  std::vector<measure::Outcome> ask_gpus(const measure::Round& round, double allowed_seconds,
                                         MakeRequest make_request) {
    std::vector<RankRequest> requests;
    requests.reserve(round.loads.size());
    for (std::uint32_t index = 0; index < round.loads.size(); ++index) {
      const measure::Load& load = round.loads[index];
      if (load.maker == measure::Maker::gpu) requests.push_back({members_[load.gpu], make_request(index)});
    }
    std::vector<measure::Outcome> outcomes;
    for (Reply& reply : ranks_.ask(std::move(requests), allowed_seconds))
      outcomes.push_back(std::move(reply.outcome));
    return outcomes;
  }

  std::vector<measure::Outcome> prepare(const measure::Round& round, bool has_contenders) {
    std::vector<measure::Outcome> outcomes =
        ask_gpus(round, task_.settings.timeout_seconds, [&](std::uint32_t load) {
          return Prepare{round, load};
        });
    if (!has_contenders) return outcomes;
    if (contenders_ == nullptr) {
      outcomes.resize(round.loads.size(), {Cause::no_load, "this machine cannot make such a load"});
      return outcomes;
    }
    held_load_ = round.variant;
    append(outcomes, contenders_->prepare(round, waiter()));
    return outcomes;
  }

  std::vector<measure::Outcome> carry_out(const measure::Round& round) {
    const bool has_contenders = !round.loads.empty() && round.loads.back().maker != measure::Maker::gpu;
    std::vector<measure::Outcome> prepared = prepare(round, has_contenders);
    if (std::ranges::any_of(prepared, has_failed) || round.window_seconds == 0) return prepared;

    const measure::CpuTimes before = read_cpus();
    const double notice_seconds = round.loads.size() > 1 ? dispatch_seconds : 0;
    const Run start{ranks_.now() + notice_seconds + round.lead_seconds};
    if (has_contenders) contenders_->start(round, start.opens_at);
    std::vector<measure::Outcome> outcomes =
        ask_gpus(round, task_.settings.timeout_seconds + round.lead_seconds + round.window_seconds,
                 [&](std::uint32_t /*load*/) { return start; });
    if (has_contenders) {
      // The processors that these loads keep busy are part of the test, and no disturbance.
      append(outcomes, contenders_->finish(round, waiter()));
    } else {
      measure::add_foreign_load(before, read_cpus(), progress_.result.numa_nodes, round, outcomes);
    }
    return outcomes;
  }

  measure::CpuTimes read_cpus() const {
    const double now = ranks_.now();
    return {now, busy_seconds_(now)};
  }

  void inspect_again() {
    NodeResult& node = progress_.result;
    std::vector<RankRequest> requests;
    GpuList positions;
    for (const GpuRecord& gpu : node.gpus) {
      // A GPU that had a CUDA error is asked too, because its Xid says what went wrong.
      const bool had_error = gpu.state == GpuState::error && members_[gpu.gpu] != no_member;
      if (gpu.state != GpuState::ready && !had_error) continue;
      InspectAgain request{{gpu}, static_cast<int>(std::ranges::count(node.gpus, gpu.pci, &GpuRecord::pci))};
      std::ranges::copy(hops_of(gpu.gpu), std::back_inserter(request.evidence.hops));
      requests.push_back({members_[gpu.gpu], std::move(request)});
      positions.push_back(gpu.gpu);
    }
    const std::vector<Reply> replies = ranks_.ask(std::move(requests), task_.settings.timeout_seconds);
    for (std::size_t index = 0; index < replies.size(); ++index) {
      const Reply& reply = replies[index];
      const GpuPosition gpu = positions[index];
      if (reply.failed()) {
        measure::drop_gpu(node.gpus[gpu], reply.outcome.cause,
                          "reading the counters: " + reply.outcome.reason);
      } else {
        node.gpus[gpu] = reply.evidence.gpu;
        const std::span<Hop> hops = hops_of(gpu);
        std::copy_n(reply.evidence.hops.begin(), std::min(hops.size(), reply.evidence.hops.size()),
                    hops.begin());
      }
    }
  }

  std::span<Hop> hops_of(GpuPosition gpu) {
    std::vector<Hop>& hops = progress_.result.hops;
    return {std::ranges::lower_bound(hops, gpu, {}, &Hop::gpu),
            std::ranges::upper_bound(hops, gpu, {}, &Hop::gpu)};
  }

  void record_death(int member) {
    const auto assigned = std::ranges::find(members_, member);
    if (assigned == members_.end()) return;
    const auto gpu = static_cast<GpuPosition>(assigned - members_.begin());
    measure::drop_gpu(progress_.result.gpus[gpu], Cause::rank_died, current_step() + ": its rank died");
    save();
    if (task_.on_rank_died) task_.on_rank_died(gpu);
  }

  std::string current_step() const {
    if (plan_.steps.empty()) return "start-up";
    return progress_.step < plan_.steps.size() ? measure::step_name(plan_.steps[progress_.step])
                                               : "the last reading of the counters";
  }

  void save() {
    progress_.result.node.seconds = ranks_.now() - began_;
    if (task_.save) task_.save(progress_.result);
  }

  RankGroup& ranks_;
  const NodeTask& task_;
  double began_;
  std::function<std::vector<double>(double)> busy_seconds_;
  std::unique_ptr<measure::Contenders> contenders_;
  Variant held_load_ = Variant::none;  ///< The kind of load that `contenders_` has prepared
  std::vector<int> members_;
  measure::Plan plan_;
  measure::Progress progress_;
};

}  // namespace

NodeResult survey_node(RankGroup& ranks, const measure::Inventory& inventory, const NodeTask& task) {
  return NodeSurvey(ranks, task).run(inventory);
}

std::string new_run_id() {
  const std::time_t now = std::time(nullptr);
  std::tm utc{};
  std::array<char, 32> stamp{};
  std::strftime(stamp.data(), stamp.size(), "%Y%m%dT%H%M%SZ", gmtime_r(&now, &utc));
  return fmt::format("{}-{:08x}", stamp.data(), std::random_device()());
}

}  // namespace linksurvey::runner
