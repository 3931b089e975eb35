#include "steps.hpp"

#include <algorithm>
#include <csignal>
#include <list>

namespace linksurvey::site {
namespace {

/// How long a step may keep running after it has written its file or has been told to stop.
constexpr double linger_seconds = 20;
/// How long a launcher gets to end its ranks before it is killed.
constexpr double ending_seconds = 5;
constexpr double poll_seconds = 0.1;
/// A longer gap between two polls means that the job was suspended. Only this much of such a gap counts
/// against the steps' time limit.
constexpr double longest_poll_seconds = 5;

class RunningStep {
 public:
  /// Starts the step with a time limit of `seconds`. `end` is filled in as the step goes on.
  RunningStep(Processes& processes, const Step& step, double seconds, StepEnd& end)
      : step_(step), end_(end), process_(processes.start(step.command)), seconds_left_(seconds) {
    end_.was_started = true;
  }

  /// Checks on the step, and returns whether it is over. `seconds_passed` is the time since the last call. If
  /// `stop` is set, the step is told to save its results. A step that has written its file, or was told to
  /// stop, has 20 s left from then on. A step that runs out of time gets SIGTERM, and 5 s later SIGKILL.
  bool poll(double seconds_passed, bool stop) {
    seconds_left_ -= seconds_passed;
    if (process_->status()) {
      end_.output = process_->output();
      return true;
    }
    std::error_code unreadable;
    const bool has_written_file = exists(step_.result, unreadable);
    if (phase_ == Phase::working && (has_written_file || stop)) {
      if (!has_written_file) process_->signal(SIGUSR1);
      enter(Phase::lingering, linger_seconds);
    }
    if (seconds_left_ > 0) return false;
    if (phase_ == Phase::ending) {
      process_->signal(SIGKILL);
      return true;
    }
    process_->signal(SIGTERM);
    end_.was_killed = true;
    enter(Phase::ending, ending_seconds);
    return false;
  }

 private:
  enum class Phase : std::uint8_t {
    working,
    lingering,  ///< It has written its file, or has got SIGUSR1, which tells it to save its results and exit
    ending,     ///< It has got SIGTERM
  };

  void enter(Phase phase, double seconds) {
    phase_ = phase;
    seconds_left_ = seconds;
  }

  const Step& step_;
  StepEnd& end_;
  std::unique_ptr<Process> process_;
  Phase phase_ = Phase::working;
  double seconds_left_;
};

}  // namespace

std::vector<StepEnd> run_steps(const Context& context, const std::vector<Step>& steps, int parallel,
                               double seconds) {
  std::vector<StepEnd> ends(steps.size());
  std::list<RunningStep> running;
  std::size_t next = 0;
  while (true) {
    const bool stop = context.stop_requested();
    while (!stop && next < steps.size() && std::ssize(running) < parallel) {
      running.emplace_back(context.processes, steps[next], seconds, ends[next]);
      ++next;
    }
    if (running.empty()) return ends;

    const double before = context.clock.seconds();
    context.clock.sleep(poll_seconds);
    const double passed = std::min(context.clock.seconds() - before, longest_poll_seconds);
    for (auto step = running.begin(); step != running.end();) {
      const bool is_over = step->poll(passed, stop);
      step = is_over ? running.erase(step) : std::next(step);
    }
  }
}

}  // namespace linksurvey::site
