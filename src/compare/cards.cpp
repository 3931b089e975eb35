#include <algorithm>

#include "values.hpp"

namespace linksurvey::compare {
namespace {

enum class SlotHealth : std::uint8_t { untested, healthy, faulty };

struct CardSighting {
  GpuSlot slot;
  /// The jobs of that node. The card was seen in the last one.
  const std::vector<ComparedJob>* jobs = nullptr;
};

/// Returns the job's index in `ResultSet::jobs`. A later job has a higher index.
std::size_t job_index(const ComparedJob& job) { return job.runs.front().metrics->job; }

/// The UUID of the card at that position. Empty if the driver gave none in any run of the job.
std::string card_in(const ComparedJob& job, GpuPosition gpu) {
  for (const ComparedRun& run : job.runs) {
    const std::vector<GpuRecord>& cards = run.metrics->facts.gpus;
    if (gpu < std::ssize(cards) && !cards[gpu].uuid.empty()) return cards[gpu].uuid;
  }
  return {};
}

/// Returns the slot of each card, by its UUID. Only each node's last job is searched. If a card is in the
/// last jobs of two nodes, the later job wins.
std::map<std::string, CardSighting> latest_sightings(const NodeHistories& histories) {
  std::map<std::string, CardSighting> sightings;
  for (const auto& [node, jobs] : histories) {
    for (GpuPosition gpu{}; gpu < std::ssize(jobs.back().runs.front().metrics->gpus); ++gpu) {
      const std::string uuid = card_in(jobs.back(), gpu);
      if (uuid.empty()) continue;
      CardSighting& known = sightings[uuid];
      const bool is_latest = known.jobs == nullptr || job_index(known.jobs->back()) < job_index(jobs.back());
      if (is_latest) known = {.slot = {node, gpu}, .jobs = &jobs};
    }
  }
  return sightings;
}

/// Returns what a job says about the slot at position `gpu`, together with the card that was in it. The slot
/// is faulty if any fault of the job names it, even with another code than `fault`, because one defect can
/// get different codes in different runs. It is healthy if the job has cleared all of its earlier faults, and
/// has run the test that showed `fault`. Otherwise it is untested.
SlotHealth slot_health(const ComparedJob& job, GpuPosition gpu, const diagnose::Finding& fault) {
  const auto names_slot = [&](const diagnose::Finding& other) {
    return std::ranges::count(other.gpus, gpu) > 0;
  };
  if (std::ranges::any_of(job.faults, names_slot)) return SlotHealth::faulty;
  if (std::ranges::any_of(job.earlier_faults, names_slot)) return SlotHealth::untested;
  const auto would_show_fault = [&](const ComparedValue& value) {
    const ComparedMetric& metric = value.metric;
    // A rate of host memory belongs to a NUMA node, so its `place` cannot be compared with the GPU's.
    const bool is_host_memory = metric.key.test == TestKind::host_memory;
    if (!is_host_memory && value.place != gpu) return false;
    // If the finding names no metric, any rate of this GPU is a retest.
    if (!fault.metric) return !is_host_memory;
    return metric.key.test == fault.metric->test && metric.key.scope == fault.metric->scope &&
           metric.key.placement == fault.metric->placement;
  };
  const auto retests = [&](const ComparedRun& run) {
    return std::ranges::any_of(run.values, would_show_fault);
  };
  return std::ranges::any_of(job.runs, retests) ? SlotHealth::healthy : SlotHealth::untested;
}

/// Whether the card's new slot was already faulty in that node's second-to-last job, with another card in it.
/// If so, a fault there says nothing against this card.
bool was_faulty_before(const CardSighting& sighting, const diagnose::Finding& fault) {
  const std::vector<ComparedJob>& jobs = *sighting.jobs;
  if (jobs.size() < 2) return false;
  const ComparedJob& previous = jobs[jobs.size() - 2];
  const GpuPosition gpu = sighting.slot.gpu;
  const bool had_another_card = card_in(previous, gpu) != card_in(jobs.back(), gpu);
  return had_another_card && slot_health(previous, gpu, fault) == SlotHealth::faulty;
}

/// Decides whether a fault belongs to the card or to the slot, after the card was taken out. `old_slot` is
/// the health of the slot that the card left. `elsewhere` is the card's new slot, or null if no later job has
/// seen the card.
FaultFate fate_after_exchange(SlotHealth old_slot, const CardSighting* elsewhere,
                              const diagnose::Finding& fault) {
  const SlotHealth card = elsewhere == nullptr
                              ? SlotHealth::untested
                              : slot_health(elsewhere->jobs->back(), elsewhere->slot.gpu, fault);
  if (card == SlotHealth::faulty) {
    const bool only_card_is_suspect = old_slot != SlotHealth::faulty && !was_faulty_before(*elsewhere, fault);
    return only_card_is_suspect ? FaultFate::followed_card : FaultFate::card_and_slot;
  }
  if (old_slot == SlotHealth::faulty) return FaultFate::stayed_in_slot;
  if (old_slot == SlotHealth::untested) return FaultFate::not_retested;
  // The old slot is healthy now, and the card is either healthy too or untested.
  return card == SlotHealth::healthy ? FaultFate::went_away : FaultFate::left_with_card;
}

/// Decides what became of a fault whose card is not known to have been moved or replaced.
FaultFate fate_in_place(SlotHealth slot) {
  if (slot == SlotHealth::untested) return FaultFate::not_retested;
  return slot == SlotHealth::faulty ? FaultFate::persists : FaultFate::went_away;
}

class FaultTracer {
 public:
  explicit FaultTracer(const NodeHistories& histories) : sightings_(latest_sightings(histories)) {}

  /// Records what became of each fault of the job `before`. `after` is the node's next job, or null if there
  /// is none. Without a next job, a fault is recorded only if its card has since been seen in another slot.
  void trace(const std::string& node, const ComparedJob& before, const ComparedJob* after) {
    for (const diagnose::Finding& fault : before.faults) {
      for (const GpuPosition gpu : fault.gpus) trace_slot({node, gpu}, fault, before, after);
    }
  }

  std::vector<FaultTrace> take() { return std::move(traces_); }

 private:
  /// Records what became of one fault that the job `before` found in `slot`. It finds where the card is now,
  /// and whether the slot or the card is still faulty. `after` is the node's next job. If that is null,
  /// nothing is recorded unless the card has since been seen in another slot.
  void trace_slot(const GpuSlot& slot, const diagnose::Finding& fault, const ComparedJob& before,
                  const ComparedJob* after) {
    FaultTrace trace{
        .code = std::string(name_of(fault.code)), .slot = slot, .uuid = card_in(before, slot.gpu)};
    const std::string next_card = after == nullptr ? "" : card_in(*after, slot.gpu);
    const bool stayed = !next_card.empty() && next_card == trace.uuid;
    const CardSighting* elsewhere = stayed ? nullptr : later_sighting(trace, before);
    if (after == nullptr && elsewhere == nullptr) return;
    if (stayed) trace.card_now = slot;
    if (elsewhere != nullptr) trace.card_now = elsewhere->slot;

    const SlotHealth health = after == nullptr ? SlotHealth::untested : slot_health(*after, slot.gpu, fault);
    // It takes both UUIDs to know that the slot has another card.
    const bool replaced = !stayed && !next_card.empty() && !trace.uuid.empty();
    const bool card_left_slot = replaced || elsewhere != nullptr;
    trace.fate = card_left_slot ? fate_after_exchange(health, elsewhere, fault) : fate_in_place(health);
    traces_.push_back(std::move(trace));
  }

  /// Returns where the card of `trace` is now, if a job after `before` saw it in another slot than that of
  /// `trace`. Otherwise it returns null.
  const CardSighting* later_sighting(const FaultTrace& trace, const ComparedJob& before) const {
    const auto found = sightings_.find(trace.uuid);
    if (found == sightings_.end() || found->second.slot == trace.slot) return nullptr;
    return job_index(found->second.jobs->back()) > job_index(before) ? &found->second : nullptr;
  }

  std::map<std::string, CardSighting> sightings_;
  std::vector<FaultTrace> traces_;
};

}  // namespace

std::vector<FaultTrace> trace_faults(const NodeHistories& histories) {
  FaultTracer tracer(histories);
  for (const auto& [node, jobs] : histories) {
    if (jobs.size() > 1) tracer.trace(node, jobs[jobs.size() - 2], &jobs.back());
    tracer.trace(node, jobs.back(), /*after=*/nullptr);
  }
  return tracer.take();
}

}  // namespace linksurvey::compare
