#pragma once

#include <memory>
#include <stdexcept>
#include <system_error>

#include "channel.hpp"
#include "linksurvey/support/units.hpp"

// The three kinds of load, as a helper process makes them. Any call may block, and the message of whatever it
// throws becomes the reason why the load has no result.

namespace linksurvey::io {

class Source {
 public:
  virtual ~Source() = default;

  /// Returns once the load is under way.
  virtual void begin() = 0;
  /// Keeps the load up until the window has closed, verifies its data, and returns its timelines. The user's
  /// command has neither data nor timelines, so for it this only checks that it is still running.
  virtual std::vector<measure::Timeline> finish(Window window) = 0;
};

/// Connects the RDMA port to itself. Its writes start with `begin`.
std::unique_ptr<Source> open_nic(const std::string& device, int port);
/// Creates a scratch file in the folder, and fills it. The reads start with `begin`, on `readers` threads.
std::unique_ptr<Source> open_scratch_file(const std::string& folder, int readers);
/// Starts the user's command at once. It runs until the helper ends, and not only during rounds.
std::unique_ptr<Source> start_command(const std::string& command);

/// The host memory that a NIC's load pins, and that each reader of the scratch file takes.
inline constexpr std::size_t nic_memory_bytes = 64 * mib;
inline constexpr std::size_t reader_memory_bytes = 4 * mib;

/// Throws std::system_error. Its message is `what`, a colon and the system's text for the error.
[[noreturn]] inline void throw_system_error(const std::string& what, int error = errno) {
  throw std::system_error(error, std::generic_category(), what);
}

}  // namespace linksurvey::io
