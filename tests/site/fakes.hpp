#pragma once

// A Slurm, a clock and processes that the tests drive. No test here takes real time or starts a program.

#include <fmt/format.h>

#include <csignal>
#include <cstdlib>
#include <functional>
#include <list>

#include "linksurvey/site/context.hpp"
#include "linksurvey/support/hostlist.hpp"

namespace linksurvey::site {

class FakeClock : public Clock {
 public:
  double seconds() override { return now; }
  double time_of_day() override { return 1'800'000'000 + now; }
  void sleep(double seconds) override {
    now += seconds;
    on_sleep();
  }

  double now = 0;
  std::function<void()> on_sleep = [] {};
};

inline constexpr double for_ever = std::numeric_limits<double>::infinity();

/// What a fake process does.
struct Behaviour {
  double seconds = 0;
  int status = 0;
  std::string output;
  std::string errors;
};

/// It ignores every signal, as a process does that is stuck in the driver.
class FakeProcesses : public Processes {
 public:
  struct Started {
    Command command;
    Behaviour behaviour;
    double time = 0;
    std::vector<std::pair<int, double>> signals;  ///< With the time of each
  };

  explicit FakeProcesses(FakeClock& clock) : clock_(clock) {}

  std::unique_ptr<Process> start(const Command& command) override {
    started.push_back({command, behave(command), clock_.now});
    return std::make_unique<Running>(clock_, started.back());
  }

  std::function<Behaviour(const Command&)> behave = [](const Command&) { return Behaviour(); };
  std::list<Started> started;

 private:
  class Running : public Process {
   public:
    Running(FakeClock& clock, Started& record) : clock_(clock), record_(record) {}

    std::optional<int> status() override {
      if (clock_.now < record_.time + record_.behaviour.seconds) return std::nullopt;
      return record_.behaviour.status;
    }
    void signal(int number) override { record_.signals.emplace_back(number, clock_.now); }
    std::string output() override { return record_.behaviour.output; }
    std::string errors() override { return record_.behaviour.errors; }

   private:
    FakeClock& clock_;
    Started& record_;
  };

  FakeClock& clock_;
};

struct FakeJob {
  BatchJob batch;
  QueuedJob entry;

  /// The value of the last --NAME=VALUE, or empty.
  std::string option(const std::string& name) const {
    std::string value;
    for (const std::string& word : batch.arguments) {
      if (word.starts_with(name + "=")) value = word.substr(name.size() + 1);
    }
    return value;
  }
  long number(const std::string& name) const { return std::strtol(option(name).c_str(), nullptr, 10); }
  bool is_survey() const { return !option("--nodelist").empty(); }
  std::vector<std::string> nodes() const { return expand_hostlist(option("--nodelist")); }
};

/// Its limits are the two functions, which return Slurm's words or nothing. Survey jobs run until a test ends
/// them.
class FakeSlurm : public Slurm {
 public:
  using Rule = std::function<std::string(const FakeJob&)>;

  /// Adds idle nodes with 8 GPUs and 2 TB.
  void add_partition(const std::string& name, const std::string& hostlist) {
    const std::vector<std::string> names = expand_hostlist(hostlist);
    state.partitions.push_back({name, "UP", {names.begin(), names.end()}});
    for (const std::string& node : names)
      state.nodes[node] = {.states = {"IDLE"}, .gpus = 8, .memory_mib = 2'000'000};
  }

  Cluster cluster() override {
    Cluster now = state;
    for (const FakeJob& job : surveys("RUNNING")) {
      for (const std::string& node : job.nodes()) now.nodes[node].states = {"ALLOCATED"};
    }
    return now;
  }

  /// Each call is one pass of the scheduler.
  Queue queue() override {
    Queue entries;
    for (FakeJob& job : jobs) {
      if (job.entry.is_pending()) schedule(job);
      entries.push_back(job.entry);
    }
    return entries;
  }

  Allocation allocation(const std::string& /*job*/) override { return {}; }
  std::vector<std::string> mpi_plugins() override { return {"pmix", "pmi2"}; }

  Submitted submit(const BatchJob& batch) override {
    ++submissions;
    FakeJob job{batch};
    if (std::string refusal = refuses(job); !refusal.empty()) return {.refusal = std::move(refusal)};
    job.entry = {std::to_string(jobs.size() + 1), "PENDING", "None", job.number("--time"),
                 job.option("--comment")};
    jobs.push_back(job);
    return {.id = job.entry.id};
  }

  bool could_place(const BatchJob& /*job*/) override { return places_small_jobs; }

  void cancel_pending(const std::vector<std::string>& ids) override {
    for (const std::string& id : ids) {
      QueuedJob& entry = jobs.at(std::stoul(id) - 1).entry;
      if (entry.is_pending()) entry.state = "CANCELLED";
    }
  }

  std::vector<FakeJob> surveys(const std::string& job_state) const {
    std::vector<FakeJob> found;
    for (const FakeJob& job : jobs) {
      if (job.is_survey() && job.entry.state == job_state) found.push_back(job);
    }
    return found;
  }

  /// The pending jobs that have this option of sbatch.
  std::vector<FakeJob> pending_with(const std::string& option) const {
    std::vector<FakeJob> found;
    for (const FakeJob& job : jobs) {
      if (job.entry.is_pending() && !job.option(option).empty()) found.push_back(job);
    }
    return found;
  }

  void end_running_jobs(const std::string& job_state) {
    for (FakeJob& job : jobs) {
      if (job.entry.state == "RUNNING") job.entry.state = job_state;
    }
  }

  Cluster state;
  std::vector<FakeJob> jobs;
  Rule refuses = [](const FakeJob&) { return ""; };
  Rule holds = [](const FakeJob&) { return ""; };
  bool places_small_jobs = false;
  int submissions = 0;

 private:
  void schedule(FakeJob& job) const {
    if (!job.option("--comment").empty()) {
      job.entry.reason = job.option("--begin").empty() ? "Dependency" : "BeginTime";
    } else if (std::string reason = holds(job); !reason.empty()) {
      job.entry.reason = std::move(reason);
    } else {
      job.entry.state = job.is_survey() ? "RUNNING" : "COMPLETED";
    }
  }
};

class WithFakes : public testing::Test {
 protected:
  FakeClock clock;
  FakeProcesses processes{clock};
  FakeSlurm slurm;
  bool stop = false;
  std::string said;
  std::string printed;
  Context context{.slurm = slurm,
                  .processes = processes,
                  .clock = clock,
                  .stop_requested = [this] { return stop; },
                  .say = [this](std::string_view line) { said += fmt::format("{}\n", line); },
                  .print = [this](std::string_view text) { printed += text; },
                  .print_verdict = [this](std::string_view text) { printed += text; }};
};

}  // namespace linksurvey::site
