#pragma once

#include <string>
#include <vector>

namespace linksurvey::runner {

inline constexpr int exit_node_failed = 1;
inline constexpr int exit_unusable = 2;
inline constexpr int exit_incomplete = 3;

/// A rank's process, as other ranks of its node can find it.
struct ProcessId {
  int pid = 0;
  std::string pid_space;  ///< Names the boot and the PID namespace in which `pid` is valid

  template <class Archive>
  void serialize(Archive& archive) {
    archive(pid, pid_space);
  }
};

/// Returns the id of the calling process. Its `pid_space` is empty if /proc does not show the PID namespace.
ProcessId this_process();

/// Whether the process is known to have ended. This is always false for a process on another host or in
/// another PID namespace, because its pid means nothing here.
bool has_died(const ProcessId& process);

/// From now on SIGTERM, SIGINT and SIGUSR1 set `stop_requested` instead of ending the process.
void catch_stop_signals();
bool stop_requested();
void request_stop();

/// Lets the calling thread run on every processor, which undoes a launcher's binding to one core. The kernel
/// still keeps the thread inside the allocation's cgroup.
void widen_affinity();

/// Waits until the reader of a pipe has taken all that was written to it. Returns false if some is still
/// unread after `limit_seconds`. A descriptor that is not a pipe returns true at once.
bool wait_until_pipe_is_read(int descriptor, double limit_seconds);

/// The host's name without its domain.
std::string short_host_name();

/// Slurm's name for this node, or else its short host name.
std::string node_name();

}  // namespace linksurvey::runner
