#include "feeder.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "linksurvey/measure/stalls.hpp"
#include "linksurvey/support/clock.hpp"

namespace linksurvey::cuda {
namespace {

constexpr double poll_seconds = 50e-6;
/// The queued work should last this much longer than the window, in case it speeds up at the end.
constexpr double overrun_seconds = 300e-6;

/// Converts the times of the GPU's events into seconds from the opening of the window. Each round makes a new
/// one, because CUDA gives event times as floats, which lose precision within a minute.
class DeviceClock {
 public:
  /// Ties the GPU's clock to the host's. It records an event, the anchor, and takes its time to be halfway
  /// between the host's times before and after. Of three tries it keeps the quickest, which is the most
  /// exact.
  DeviceClock(cudaStream_t idle_stream, double opens_at) {
    double quickest = std::numeric_limits<double>::infinity();
    for (int tries = 0; tries < 3; ++tries) {
      Event event = make_timing_event();
      const double before = monotonic_seconds();
      record(event, idle_stream);
      synchronise(idle_stream);
      const double after = monotonic_seconds();
      if (after - before >= quickest) continue;
      quickest = after - before;
      anchor_ = std::move(event);
      anchor_seconds_ = (before + after) / 2 - opens_at;
    }
  }

  /// Returns when a completed event happened, in seconds from the opening of the window.
  double seconds_at(const Event& event) const { return anchor_seconds_ + seconds_between(anchor_, event); }

 private:
  Event anchor_;
  double anchor_seconds_ = 0;
};

/// Keeps one flow's units queued on the GPU, and notes when each was queued and when it ended.
class Queue {
 public:
  Queue(Flow& flow, double opens_at, double window_seconds)
      : flow_(flow),
        shape_(flow.shape()),
        opens_at_(opens_at),
        window_seconds_(window_seconds),
        timeline_{.unit_bytes = static_cast<double>(shape_.unit_bytes)} {
    for (std::size_t slot = 0; slot < shape_.queue_depth; ++slot) end_events_.push_back(make_timing_event());
  }

  /// Whether the queue has room for another unit, and another is still needed.
  bool wants_unit() const { return in_flight() < shape_.queue_depth && !has_queued_enough(); }

  /// Queues one unit and an event that marks its end, and notes when these calls began and returned.
  void queue_unit() {
    const double began = now();
    if (submissions_.empty()) record(start_event_, shape_.stream);
    flow_.enqueue_unit();
    record(end_event_of(submissions_.size()), shape_.stream);
    submissions_.push_back({began, now()});
  }

  /// Adds the end times of the units that have finished to the timeline. It does not wait for the others.
  void collect_finished_units(const DeviceClock& clock) {
    while (in_flight() > 0) {
      const Event& oldest = end_event_of(timeline_.ends.size());
      const cudaError_t state = cudaEventQuery(oldest.get());
      if (state == cudaErrorNotReady) return;
      check_cuda(state, "running the load");
      if (timeline_.ends.empty()) timeline_.start = clock.seconds_at(start_event_);
      timeline_.ends.push_back(clock.seconds_at(oldest));
    }
  }

  /// Whether no more units are needed, because the window has closed or those in flight should outlast it.
  bool has_queued_enough() const {
    // Queue at least two units, even if the window has closed. `stalls_of_queue` finds a stall inside a
    // queueing call by comparing that call's time with another's.
    if (submissions_.size() < 2) return false;
    if (now() > window_seconds_) return true;
    if (timeline_.ends.empty()) return false;  // The time of a unit is not known yet.
    const double mean_unit_seconds = (timeline_.ends.back() - timeline_.start) / timeline_.ends.size();
    // Estimate when the last unit in flight will end, and compare that with the end of the window.
    return timeline_.ends.back() + in_flight() * mean_unit_seconds > window_seconds_ + overrun_seconds;
  }

  bool is_finished() const { return in_flight() == 0 && has_queued_enough(); }

  /// Adds the timeline to `outcome`, once for each direction, and the stalls: the times in which the GPU had
  /// no work because this thread was late.
  void add_to(measure::Outcome& outcome) const {
    if (shape_.directions.empty()) return;  // The compute load of a soak has no rate.
    for (const Direction direction : shape_.directions)
      outcome.timelines.emplace_back(timeline_).direction = direction;
    std::ranges::copy(measure::stalls_of_queue(timeline_, submissions_), std::back_inserter(outcome.stalls));
  }

 private:
  /// The time in seconds from the opening of the window. It is negative before that.
  double now() const { return monotonic_seconds() - opens_at_; }
  std::size_t in_flight() const { return submissions_.size() - timeline_.ends.size(); }
  /// Returns the event that marks the end of the unit with this number. The events are reused in turn,
  /// because at most `queue_depth` units are in flight.
  const Event& end_event_of(std::size_t unit) const { return end_events_[unit % end_events_.size()]; }

  Flow& flow_;
  Flow::Shape shape_;
  double opens_at_;
  double window_seconds_;
  measure::Timeline timeline_;
  std::vector<measure::Submission> submissions_;
  Event start_event_ = make_timing_event();
  std::vector<Event> end_events_;
};

}  // namespace

void feed_flows(std::span<const std::unique_ptr<Flow>> flows, const measure::Round& round, double opens_at,
                const std::function<void()>& while_loaded, measure::Outcome& outcome) {
  std::vector<Queue> queues;
  for (const auto& flow : flows) queues.emplace_back(*flow, opens_at, round.window_seconds);
  const DeviceClock clock(flows.front()->shape().stream, opens_at);
  // The work starts `lead_seconds` early, so that it runs at full speed when the window opens.
  sleep_seconds(opens_at - round.lead_seconds - monotonic_seconds());

  // Each queue gets at most one unit in a turn, so that two flows start together.
  const auto take_turn = [&] {
    bool queued_any = false;
    for (Queue& queue : queues) {
      queue.collect_finished_units(clock);
      if (!queue.wants_unit()) continue;
      queue.queue_unit();
      queued_any = true;
    }
    if (!queued_any) sleep_seconds(poll_seconds);
  };
  while (!std::ranges::all_of(queues, &Queue::has_queued_enough)) take_turn();
  while_loaded();  // The last units are queued, and usually still running.
  while (!std::ranges::all_of(queues, &Queue::is_finished)) take_turn();

  for (const Queue& queue : queues) queue.add_to(outcome);
}

}  // namespace linksurvey::cuda
