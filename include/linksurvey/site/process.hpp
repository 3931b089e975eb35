#pragma once

#include <filesystem>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace linksurvey::site {

class Clock {
 public:
  virtual ~Clock() = default;

  /// Seconds since an arbitrary start. This clock never jumps.
  virtual double seconds() = 0;
  /// The time of day, in seconds since 1970.
  virtual double time_of_day() = 0;
  virtual void sleep(double seconds) = 0;
};

/// Changes to the environment of a child process. A variable without a value is removed.
using Variables = std::map<std::string, std::optional<std::string>>;

struct Command {
  std::vector<std::string> words;
  Variables variables;
  /// The file that receives standard output and standard error. If it is empty, both are kept in memory, and
  /// `Process` returns them.
  std::filesystem::path log;
  /// If set, the command's standard error goes to this process's standard error.
  bool shows_errors = false;
  /// If set, the command ignores Ctrl-C.
  bool ignores_interrupt = false;
};

/// A child process. No method blocks until it ends, because a process that is stuck in a driver never ends.
class Process {
 public:
  virtual ~Process() = default;

  /// The exit status as a shell gives it, or nothing while the process runs.
  virtual std::optional<int> status() = 0;
  virtual void signal(int number) = 0;
  virtual std::string output() = 0;
  virtual std::string errors() = 0;
};

class Processes {
 public:
  virtual ~Processes() = default;

  /// A program that cannot be started ends with status 127, and its errors give the cause.
  virtual std::unique_ptr<Process> start(const Command& command) = 0;
};

Clock& system_clock();
Processes& system_processes();

struct Finished {
  std::optional<int> status;  ///< Nothing if the command ran out of time
  std::string output;
  std::string errors;
};

struct TimeLimit {
  double seconds = std::numeric_limits<double>::infinity();
  /// The time between SIGTERM and SIGKILL, for a command that runs out of time.
  double grace_seconds = 0;
};

/// Runs a command until it ends or its time is up. A command that runs out of time gets SIGTERM, and SIGKILL
/// after the grace time.
Finished run_command(Processes& processes, Clock& clock, const Command& command, TimeLimit limit = {});

}  // namespace linksurvey::site
