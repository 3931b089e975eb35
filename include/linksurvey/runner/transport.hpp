#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>

namespace linksurvey::runner {

/// A rank's number in the whole job. Its index among the ranks of its own node is called `member`.
enum class Rank : int {};
inline constexpr Rank rank_zero{0};

/// What the launcher's environment says, before MPI has started.
struct Launch {
  bool under_mpi = false;
  Rank rank = rank_zero;
  int ranks = 1;
};

/// Reads this process's rank and the job's size from the launcher's environment variables. Without a
/// launcher, the process is rank 0 of 1.
Launch detect_launch();

struct Message {
  Rank from = rank_zero;
  std::string bytes;
};

/// Point-to-point messages that never block. There are no collectives before `leave`, because a collective
/// waits for ever on a dead rank. One subclass uses MPI, and the other socket pairs to child processes.
class Transport {
 public:
  virtual ~Transport() = default;

  Rank rank() const { return rank_; }
  int size() const { return size_; }

  /// Queues a message and returns at once. A rank may send to itself. Each topic has a queue of its own.
  void send(Rank to, int topic, std::string bytes);
  /// Takes the next message of this topic, or returns nothing if none has arrived.
  std::optional<Message> poll(int topic);

  /// Sleeps between two polls. A transport that can tell when a message comes wakes early.
  virtual void wait(double seconds);

  /// Empty for a transport that uses no MPI.
  virtual std::string mpi_version() const { return ""; }

  /// Waits up to `limit_seconds` for the other ranks to end too, and then exits with `status`.
  [[noreturn]] void leave(int status, double limit_seconds);

  /// Kills every rank. Use it if a rank is lost, because `leave` would wait for that one.
  [[noreturn]] void abort_job(int status);

 protected:
  virtual void send_to_other(Rank to, int topic, std::string&& bytes) = 0;
  /// Adds to `inbox_` what has arrived, at least on this topic.
  virtual void receive_from_others(int /*topic*/) {}
  /// The two ways to end the job, for `leave` and for `abort_job`. They may block, or exit with that status.
  virtual void finalize(int /*status*/) {}
  virtual void abort_others(int /*status*/) {}

  Rank rank_ = rank_zero;
  int size_ = 1;
  std::map<int, std::deque<Message>> inbox_;
};

/// Loads the MPI library and starts it. Throws InputError if there is none that can be used, and ends the
/// process with `exit_incomplete` if MPI has not started within `limit_seconds`.
std::unique_ptr<Transport> start_mpi(const Launch& launch, double limit_seconds);

/// The MPI library that a rank would load in this environment, such as "Open MPI v4.1.4". It is empty where
/// the machine has none. This loads the library without starting it, and throws InputError if it is broken.
std::string mpi_library_version();

}  // namespace linksurvey::runner
