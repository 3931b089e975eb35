#pragma once

#include <array>
#include <optional>
#include <string>

#include "buffer.hpp"
#include "verbs.hpp"

namespace linksurvey::io {

/// Two reliable queue pairs on one port, connected to each other, and one registered buffer. The only address
/// that they are given is the port's own, so the NIC turns their traffic round inside itself.
///
/// Nothing is destroyed one by one: the kernel frees all of it when the helper process ends.
class Loopback {
 public:
  static constexpr int queue_count = 2;
  /// The writes that each queue can have under way.
  static constexpr int queue_depth = 16;

  /// Opens the device, registers `memory` with it, and connects the two queue pairs. Throws if any step
  /// fails.
  Loopback(std::string device, int port, Words memory);

  /// Queues an RDMA write. Both blocks lie in the registered memory.
  void post_write(int queue, Words from, Words to);

  /// Takes one completed write, and returns the number of its queue. Returns nothing at once if no further
  /// write has completed. Throws if the write failed.
  std::optional<int> poll();

 private:
  ibv_context* open_device() const;
  ibv_mr* register_memory(ibv_pd* domain, Words memory) const;
  ibv_qp* create_queue(ibv_pd* domain) const;
  ibv_ah_attr own_address(const ibv_port_attr& port) const;
  ibv_gid_entry own_gid(const ibv_port_attr& port) const;
  void connect(ibv_qp* queue, const ibv_qp* peer, const ibv_port_attr& port,
               const ibv_ah_attr& address) const;
  /// Throws an error such as "mlx5_0: cannot register memory: ", followed by the system's text for `error`.
  [[noreturn]] void fail(std::string_view action, int error) const;

  Verbs verbs_;
  std::string device_;
  std::uint8_t port_;
  ibv_context* context_ = nullptr;
  ibv_mr* region_ = nullptr;
  ibv_cq* completions_ = nullptr;
  std::array<ibv_qp*, queue_count> queues_{};
};

}  // namespace linksurvey::io
