#include "feeder.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "linksurvey/support/clock.hpp"

namespace linksurvey::cuda {
namespace {

constexpr double poll_seconds = 50e-6;
/// How far past the window the queued work should reach, in case it runs faster than it has so far.
constexpr double overrun_seconds = 0.002;

/// Ties the GPU's event times to the node's clock. Made anew each round, as event times are only floats.
class DeviceClock {
 public:
  DeviceClock(cudaStream_t idle_stream, double origin) {
    double tightest = std::numeric_limits<double>::infinity();
    for (int tries = 0; tries < 3; ++tries) {
      Event event = make_timing_event();
      const double before = monotonic_seconds();
      record(event, idle_stream);
      synchronise(idle_stream);
      const double after = monotonic_seconds();
      if (after - before >= tightest) continue;
      tightest = after - before;
      anchor_ = std::move(event);
      anchor_seconds_ = (before + after) / 2 - origin;
    }
  }

  double seconds_at(const Event& event) const { return anchor_seconds_ + seconds_between(anchor_, event); }

 private:
  Event anchor_;
  double anchor_seconds_ = 0;
};

/// One flow's units in flight.
class Queue {
 public:
  explicit Queue(Flow& flow)
      : flow_(flow), shape_(flow.shape()), timeline_{.unit_bytes = static_cast<double>(shape_.unit_bytes)} {
    for (std::size_t slot = 0; slot < shape_.queue_depth; ++slot) ends_.push_back(make_timing_event());
  }

  /// Queues at most one unit, so that two flows start together. Returns whether it did.
  bool feed(double now, double window_seconds) {
    if (in_flight() == ends_.size() || reaches_past(now, window_seconds)) return false;
    if (queued_ == 0) record(start_, shape_.stream);
    flow_.enqueue_unit();
    record(ends_[queued_++ % ends_.size()], shape_.stream);
    return true;
  }

  void collect(const DeviceClock& clock) {
    while (in_flight() > 0) {
      const Event& oldest = ends_[timeline_.ends.size() % ends_.size()];
      const cudaError_t state = cudaEventQuery(oldest.get());
      if (state == cudaErrorNotReady) return;
      check_cuda(state, "running the load");
      if (timeline_.ends.empty()) timeline_.start = clock.seconds_at(start_);
      timeline_.ends.push_back(clock.seconds_at(oldest));
    }
  }

  bool reaches_past(double now, double window_seconds) const {
    if (queued_ > 0 && now > window_seconds) return true;
    if (timeline_.ends.empty()) return false;
    const double unit_seconds = (timeline_.ends.back() - timeline_.start) / timeline_.ends.size();
    return timeline_.ends.back() + in_flight() * unit_seconds > window_seconds + overrun_seconds;
  }

  std::size_t in_flight() const { return queued_ - timeline_.ends.size(); }

  void add_timelines(std::vector<measure::Timeline>& timelines) const {
    for (const Direction direction : shape_.directions)
      timelines.emplace_back(timeline_).direction = direction;
  }

 private:
  Flow& flow_;
  Flow::Shape shape_;
  measure::Timeline timeline_;
  Event start_ = make_timing_event();
  std::vector<Event> ends_;
  std::size_t queued_ = 0;
};

}  // namespace

std::vector<measure::Timeline> feed_flows(std::span<const std::unique_ptr<Flow>> flows,
                                          const measure::Round& round, double opens_at,
                                          const std::function<void()>& while_loaded) {
  std::vector<Queue> queues;
  for (const auto& flow : flows) queues.emplace_back(*flow);
  const DeviceClock clock(flows.front()->shape().stream, opens_at);
  sleep_seconds(opens_at - round.lead_seconds - monotonic_seconds());

  for (bool called = false, busy = true; busy;) {
    bool fed = false;
    bool all_queued = true;
    busy = false;
    for (Queue& queue : queues) {
      queue.collect(clock);
      const double now = monotonic_seconds() - opens_at;
      fed |= queue.feed(now, round.window_seconds);
      all_queued &= queue.reaches_past(now, round.window_seconds);
      busy |= queue.in_flight() > 0;
    }
    if (all_queued && !std::exchange(called, true)) while_loaded();
    if (busy && !fed) sleep_seconds(poll_seconds);
  }

  std::vector<measure::Timeline> timelines;
  for (const Queue& queue : queues) queue.add_timelines(timelines);
  return timelines;
}

}  // namespace linksurvey::cuda
