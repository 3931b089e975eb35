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
/// A low rate is confirmed by three measurements at most, which are the first one and two retests.
constexpr int max_retests = 2;

/// A NIC, a drive or the command that does not answer is given up after this share of --timeout, so that a
/// job still ends within its time limit.
constexpr double contender_share_of_timeout = 0.25;

bool has_failed(const measure::Outcome& outcome) { return outcome.cause != Cause::none; }

void append(std::vector<measure::Outcome>& outcomes, std::vector<measure::Outcome> more) {
  std::ranges::move(more, std::back_inserter(outcomes));
}

/// The state of one call of `survey_node`.
class NodeSurvey {
 public:
  NodeSurvey(RankGroup& ranks, const NodeTask& task) : ranks_(ranks), task_(task), began_(ranks.now()) {
    ranks_.on_death = [this](int member) { record_death(member); };
  }
  NodeSurvey(const NodeSurvey&) = delete;
  NodeSurvey& operator=(const NodeSurvey&) = delete;
  ~NodeSurvey() { ranks_.on_death = nullptr; }

  /// Finds the GPUs, measures them, and returns the node's result. If a signal or a dead rank ends the run
  /// early, the result holds what was measured up to then, and says during which step it ended. If the launch
  /// is refused, nothing is measured.
  NodeResult run(const measure::Inventory& inventory) {
    contenders_ = open_contenders(task_.settings, inventory);
    progress_.result = describe_node(task_.identity, task_.settings, inventory, contenders_.get());
    // If the scratch folder is unusable, its load counts as failed from the start. The empty address stands
    // for the folder as a whole, and not for one of its drives.
    if (contenders_ != nullptr && !contenders_->scratch_problem().empty())
      progress_.lost_loads[{measure::Maker::drive, ""}] = contenders_->scratch_problem();
    busy_seconds_ = inventory.busy_seconds;
    NodeRecord& node = progress_.result.node;
    // The reason is saved in advance, so that the part file explains itself if this process is killed.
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
  /// Notes which member tests each GPU, saves the GPUs that were found, and tells the task.
  void record_assignment(const std::vector<int>& members) {
    member_of_gpu_ = members;
    save();
    if (task_.on_assigned) task_.on_assigned(member_of_gpu_);
  }

  /// Makes the plan and runs it. It then measures doubtful rates again, runs the experiments on slow GPUs,
  /// reads the GPUs' counters again, and marks the run as finished.
  void measure() {
    plan_ = measure::make_plan(task_.settings, progress_.result);
    // This reason stays in the part file if the process is killed.
    progress_.result.node.reason = "cut off before the end of its plan";
    save();
    run_plan();
    if (task_.standouts) repeat(task_.standouts(progress_.result), measure::Attempt::second);
    retest_low_rates();
    measure::add_follow_ups(plan_, progress_.result);
    run_plan();  // This runs only the steps that were just added.
    inspect_again();
    progress_.result.node.ending = Ending::finished;
    progress_.result.node.reason.clear();
  }

  /// Measures these rows again, by adding their steps to the plan and running them one at a time. `rows` are
  /// indexes into the node's measurements.
  void repeat(const std::vector<std::size_t>& rows, measure::Attempt attempt) {
    measure::Repeats repeats(plan_, progress_.result, rows, attempt);
    while (repeats.add_next_step(plan_, progress_.result)) run_plan();
  }

  /// Pauses until any dip has passed, and then repeats the rows that the task names as still low. It does so
  /// at most `max_retests` times, and stops as soon as the task names no more rows.
  void retest_low_rates() {
    if (!task_.retests) return;
    for (int retest = 0; retest < max_retests; ++retest) {
      const std::vector<std::size_t> rows = task_.retests(progress_.result);
      if (rows.empty()) return;
      // The pause takes the placement of the step before it, because the buffers stay where they are.
      plan_.steps.push_back({.purpose = measure::Purpose::pause,
                             .placement = plan_.steps.back().placement,
                             .seconds = longest_dip_seconds});
      wait_out_pause(plan_.steps.back().seconds);
      run_plan();  // The pause step has no loads, so this only moves past it.
      repeat(rows, measure::Attempt::retest);
    }
  }

  /// Makes the run at least this long, by moving its start back. A simulation does not wait for a pause or a
  /// round, but their time must count, because some limits depend on the length of the run.
  void advance_run_to(double seconds) { began_ = std::min(began_, ranks_.now() - seconds); }

  /// Announces the current step, which is a pause, and lets its time pass.
  void wait_out_pause(double seconds) {
    if (task_.on_step) task_.on_step(plan_, progress_.step);
    if (progress_.result.node.simulated) {
      advance_run_to(ranks_.now() - began_ + seconds);
      return;
    }
    // It waits one second at a time, so that the part file is saved in between.
    for (int second = 0; second < seconds; ++second) wait(1);
  }

  /// Waits, and then saves if the last save is at least a second old. If the part file stopped changing, the
  /// other nodes would think that this one is dead.
  void wait(double seconds) {
    ranks_.wait(seconds);
    const double last_saved_at = progress_.result.node.seconds;  // `save` sets this to the run's time so far.
    if (ranks_.now() - began_ >= last_saved_at + 1) save();
  }

  /// Returns what a call to `contenders_` needs for waiting: its time limit, and a way to wait that keeps up
  /// the heartbeats and the part file.
  measure::LoadWaiter waiter() {
    return {contender_share_of_timeout * task_.settings.timeout_seconds,
            [this](double seconds) { wait(seconds); }};
  }

  /// Stops the prepared NICs, drives or command and frees their memory, so that they cannot disturb later
  /// tests. It does nothing if the next round needs the same kind of contender.
  void release_contenders_if_done() {
    if (prepared_variant_ == Variant::none) return;  // No contender is prepared.
    const bool is_still_needed =
        progress_.step < plan_.steps.size() && plan_.steps[progress_.step].variant == prepared_variant_;
    if (is_still_needed) return;
    prepared_variant_ = Variant::none;
    contenders_->release(waiter());
  }

  /// Runs all steps of the plan that have not yet run, and saves after each round. The plan may grow
  /// meanwhile, because the results decide which pairs of GPUs to measure.
  void run_plan() {
    while (const std::optional<measure::Round> round = measure::next_round(plan_, progress_)) {
      if (task_.on_step && !round->loads.empty()) task_.on_step(plan_, progress_.step);
      const double at_seconds = ranks_.now() - began_;
      const std::vector<measure::Outcome> outcomes = carry_out(*round);
      if (progress_.result.node.simulated) advance_run_to(at_seconds + round->window_seconds);
      measure::absorb_round(plan_, progress_, *round, outcomes, at_seconds);
      measure::add_next_pair(plan_, progress_.step, progress_.result);
      save();
      release_contenders_if_done();
    }
  }

  /// Sends a request to the rank of each GPU that has a load in the round, and returns their outcomes in the
  /// order of the loads. `make_request` gets the index of the load in `round.loads`.
  template <class MakeRequest>
  std::vector<measure::Outcome> ask_gpus(const measure::Round& round, double allowed_seconds,
                                         MakeRequest make_request) {
    std::vector<RankRequest> requests;
    requests.reserve(round.loads.size());
    for (std::uint32_t index = 0; index < round.loads.size(); ++index) {
      const measure::Load& load = round.loads[index];
      if (load.maker == measure::Maker::gpu)
        requests.push_back({member_of_gpu_[load.gpu], make_request(index)});
    }
    std::vector<measure::Outcome> outcomes;
    for (Reply& reply : ranks_.ask(std::move(requests), allowed_seconds))
      outcomes.push_back(std::move(reply.outcome));
    return outcomes;
  }

  /// Prepares the round's loads, first on the GPUs and then on any contenders. Returns one outcome for each
  /// load.
  std::vector<measure::Outcome> prepare(const measure::Round& round, bool has_contenders) {
    std::vector<measure::Outcome> outcomes =
        ask_gpus(round, task_.settings.timeout_seconds, [&](std::uint32_t load) {
          return Prepare{round, load};
        });
    if (!has_contenders) return outcomes;
    if (contenders_ == nullptr) {
      // The GPUs' loads come first, so this adds a failed outcome for each of the other loads.
      outcomes.resize(round.loads.size(), {Cause::no_load, "this machine cannot make such a load"});
      return outcomes;
    }
    prepared_variant_ = round.variant;
    append(outcomes, contenders_->prepare(round, waiter()));
    return outcomes;
  }

  /// Prepares and runs one round, and returns one outcome for each load. If a load cannot be prepared, or the
  /// round only sets buffers up, nothing runs, and the outcomes are those of the preparation. In a round
  /// without contenders, the outcomes also say how many processors other programs kept busy.
  std::vector<measure::Outcome> carry_out(const measure::Round& round) {
    // The GPUs' loads come first, so the last load shows whether there are any others.
    const bool has_contenders = !round.loads.empty() && round.loads.back().maker != measure::Maker::gpu;
    std::vector<measure::Outcome> prepared = prepare(round, has_contenders);
    const bool only_sets_up = round.window_seconds == 0;
    if (only_sets_up || std::ranges::any_of(prepared, has_failed)) return prepared;

    const measure::CpuTimes before = read_cpu_times();
    // The window opens once every rank has had time to get its request, and its streams have had their lead.
    const double notice_seconds = round.loads.size() > 1 ? dispatch_seconds : 0;
    const Run start{ranks_.now() + notice_seconds + round.lead_seconds};
    if (has_contenders) contenders_->start(round, start.opens_at);
    std::vector<measure::Outcome> outcomes =
        ask_gpus(round, task_.settings.timeout_seconds + round.lead_seconds + round.window_seconds,
                 [&](std::uint32_t /*load*/) { return start; });
    if (has_contenders) {
      // No foreign load is recorded here, because the processors that contenders keep busy are part of the
      // test.
      append(outcomes, contenders_->finish(round, waiter()));
    } else {
      measure::add_foreign_load(before, read_cpu_times(), progress_.result.numa_nodes, round, outcomes);
    }
    return outcomes;
  }

  measure::CpuTimes read_cpu_times() const {
    const double now = ranks_.now();
    return {now, busy_seconds_(now)};
  }

  /// Has the ranks read their GPUs' counters again after the tests, and updates the records of the GPUs and
  /// their hops. A GPU that hangs or has an error at this point is marked as failed.
  void inspect_again() {
    NodeResult& node = progress_.result;
    std::vector<RankRequest> requests;
    GpuList positions;
    for (const GpuRecord& gpu : node.gpus) {
      // A GPU that had a CUDA error is asked too, because its Xid says what went wrong.
      const bool had_error = gpu.state == GpuState::error && member_of_gpu_[gpu.gpu] != no_member;
      if (gpu.state != GpuState::ready && !had_error) continue;
      // Under --share-gpu, a GPU has one record for each rank that uses it.
      const auto ranks_on_gpu = static_cast<int>(std::ranges::count(node.gpus, gpu.pci, &GpuRecord::pci));
      InspectAgain request{.evidence = {.gpu = gpu}, .own_ranks = ranks_on_gpu};
      std::ranges::copy(hops_of(gpu.gpu), std::back_inserter(request.evidence.hops));
      requests.push_back({member_of_gpu_[gpu.gpu], std::move(request)});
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

  /// Returns the GPU's part of the node's list of hops, which is sorted by GPU.
  std::span<Hop> hops_of(GpuPosition gpu) {
    std::vector<Hop>& hops = progress_.result.hops;
    return {std::ranges::lower_bound(hops, gpu, {}, &Hop::gpu),
            std::ranges::upper_bound(hops, gpu, {}, &Hop::gpu)};
  }

  /// Takes the GPU of a member that has died out of the survey, saves at once, and tells the task.
  void record_death(int member) {
    const auto assigned = std::ranges::find(member_of_gpu_, member);
    if (assigned == member_of_gpu_.end()) return;  // This member has no GPU, or has not been given one yet.
    const auto gpu = static_cast<GpuPosition>(assigned - member_of_gpu_.begin());
    measure::drop_gpu(progress_.result.gpus[gpu], Cause::rank_died, current_step() + ": its rank died");
    save();
    if (task_.on_rank_died) task_.on_rank_died(gpu);
  }

  /// Names what the run is doing now, for a message. After the plan's last step, only `inspect_again` is
  /// left.
  std::string current_step() const {
    if (plan_.steps.empty()) return "start-up";
    return progress_.step < plan_.steps.size() ? measure::step_name(plan_.steps[progress_.step])
                                               : "the last reading of the counters";
  }

  /// Updates the run's duration, and hands the results so far to the task's `save`.
  void save() {
    progress_.result.node.seconds = ranks_.now() - began_;
    if (task_.save) task_.save(progress_.result);
  }

  RankGroup& ranks_;
  const NodeTask& task_;
  double began_;                                             ///< When the run began, on the clock of `ranks_`
  std::function<std::vector<double>(double)> busy_seconds_;  ///< See `Inventory::busy_seconds`
  std::unique_ptr<measure::Contenders> contenders_;
  Variant prepared_variant_ = Variant::none;  ///< The kind of load that `contenders_` has prepared
  std::vector<int> member_of_gpu_;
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
