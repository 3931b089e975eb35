#include "loopback.hpp"

#include <fmt/format.h>
#include <netinet/in.h>
#include <sys/resource.h>

#include <cstring>

#include "source.hpp"

namespace linksurvey::io {
namespace {

/// A write that is not acknowledged is sent again after 4.096 us * 2^18, about 1 s, and fails after 4
/// retries.
constexpr std::uint8_t ack_timeout_exponent = 18;
constexpr std::uint8_t retries = 4;

/// Ranks a port's addresses: 2 for RoCE v2 over IPv4, 1 for RoCE v2 over IPv6, and 0 for any other. Clusters
/// use the first kind, so it is the most likely to be set up correctly.
int preference_for(const ibv_gid_entry& entry) {
  if (entry.gid_type != IBV_GID_TYPE_ROCE_V2) return 0;
  in6_addr address{};
  std::memcpy(&address, entry.gid.raw, sizeof(address));
  return IN6_IS_ADDR_V4MAPPED(&address) ? 2 : 1;
}

/// Raises this process's limit on pinned memory to the hard limit, and returns the new limit in bytes.
rlim_t raise_memory_lock_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_MEMLOCK, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_MEMLOCK, &limit);
  return limit.rlim_cur;
}

}  // namespace

Loopback::Loopback(std::string device, int port, Words memory) : device_(std::move(device)), port_(port) {
  context_ = open_device();
  ibv_pd* domain = verbs_.alloc_pd(context_);
  if (domain == nullptr) fail("allocate a protection domain", errno);
  region_ = register_memory(domain, memory);
  completions_ = verbs_.create_cq(context_, queue_count * queue_depth, nullptr, nullptr, 0);
  if (completions_ == nullptr) fail("create a completion queue", errno);
  for (ibv_qp*& queue : queues_) queue = create_queue(domain);

  // The query overwrites the two MTU values. They are set only because 0 is not a valid value of their type.
  ibv_port_attr attributes{.max_mtu = IBV_MTU_256, .active_mtu = IBV_MTU_256};
  if (const int error = verbs_.query_port(context_, port_, &attributes); error != 0)
    fail("query its port", error);
  const ibv_ah_attr address = own_address(attributes);
  connect(queues_[0], /*peer=*/queues_[1], attributes, address);
  connect(queues_[1], /*peer=*/queues_[0], attributes, address);
}

/// Opens the RDMA device that is named `device_`, or throws.
ibv_context* Loopback::open_device() const {
  int count = 0;
  ibv_device** devices = verbs_.get_device_list(&count);
  if (devices == nullptr) fail("list the RDMA devices", errno);
  for (ibv_device* device : std::span(devices, count)) {
    if (device_ != device->name) continue;
    ibv_context* context = verbs_.open_device(device);
    if (context == nullptr) fail("open it", errno);
    return context;
  }
  throw std::runtime_error(
      device_ + ": libibverbs does not list it: check /dev/infiniband and the provider library for this NIC");
}

/// Pins the memory, and lets the NIC read and write it. It first raises this process's limit on pinned
/// memory.
ibv_mr* Loopback::register_memory(ibv_pd* domain, Words memory) const {
  const rlim_t limit = raise_memory_lock_limit();
  // Without relaxed ordering, a NIC's writes are much slower on some processors.
  constexpr unsigned access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_RELAXED_ORDERING;
  ibv_mr* region = verbs_.reg_mr(domain, memory.data(), memory.size_bytes(),
                                 reinterpret_cast<std::uintptr_t>(memory.data()), access);
  if (region != nullptr) return region;
  if (errno == ENOMEM && limit < memory.size_bytes()) {
    throw std::runtime_error(fmt::format("{}: cannot pin {} under a memlock limit of {}: raise `ulimit -l`",
                                         device_, size_text(memory.size_bytes()), size_text(limit)));
  }
  fail("register memory", errno);
}

/// Creates a reliable queue pair that reports the completion of every write. It is not yet connected.
ibv_qp* Loopback::create_queue(ibv_pd* domain) const {
  ibv_qp_init_attr wanted{
      .send_cq = completions_,
      .recv_cq = completions_,
      .cap = {.max_send_wr = queue_depth, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1},
      .qp_type = IBV_QPT_RC,
      .sq_sig_all = 1};
  ibv_qp* queue = verbs_.create_qp(domain, &wanted);
  if (queue == nullptr) fail("create a queue pair", errno);
  return queue;
}

/// Returns the address by which the port reaches itself. On InfiniBand its local id (LID) is usually enough,
/// and RoCE needs a global id (GID).
ibv_ah_attr Loopback::own_address(const ibv_port_attr& port) const {
  ibv_ah_attr address{.dlid = port.lid, .port_num = port_};
  const bool needs_gid =
      port.link_layer == IBV_LINK_LAYER_ETHERNET || (port.flags & IBV_QPF_GRH_REQUIRED) != 0;
  if (!needs_gid) return address;
  const ibv_gid_entry own = own_gid(port);
  address.is_global = 1;
  address.grh = {.dgid = own.gid, .sgid_index = static_cast<std::uint8_t>(own.gid_index), .hop_limit = 1};
  return address;
}

/// Returns the port's global id (GID) that ranks highest by `preference_for`. Throws if the port has none.
ibv_gid_entry Loopback::own_gid(const ibv_port_attr& port) const {
  constexpr int addressable_gids = 256;  // An address holds the index in one byte.
  std::vector<ibv_gid_entry> entries;
  for (int index = 0; index < std::min(port.gid_tbl_len, addressable_gids); ++index) {
    ibv_gid_entry entry{};
    // The query fails for an unused place in the port's table, which is then skipped.
    const int error = verbs_.query_gid(context_, port_, index, &entry, /*flags=*/0, sizeof(entry));
    if (error == 0) entries.push_back(entry);
  }
  if (entries.empty())
    throw std::runtime_error(device_ + ": its port has no GID: give its interface an IP address");
  return std::ranges::max(entries, {}, preference_for);
}

/// Connects a queue pair to its peer, by taking it through the states "init", "ready to receive" and "ready
/// to send".
void Loopback::connect(ibv_qp* queue, const ibv_qp* peer, const ibv_port_attr& port,
                       const ibv_ah_attr& address) const {
  ibv_qp_attr attributes{.path_mtu = port.active_mtu,
                         .dest_qp_num = peer->qp_num,
                         .qp_access_flags = IBV_ACCESS_REMOTE_WRITE,
                         .ah_attr = address,
                         .max_rd_atomic = 1,
                         .max_dest_rd_atomic = 1,
                         .port_num = port_,
                         .timeout = ack_timeout_exponent,
                         .retry_cnt = retries};
  // Each change of state must set exactly these attributes: see ibv_modify_qp(3).
  const auto change_to = [&](ibv_qp_state state, int mask) {
    attributes.qp_state = state;
    if (const int error = verbs_.modify_qp(queue, &attributes, IBV_QP_STATE | mask); error != 0)
      fail("connect its port to itself", error);
  };
  change_to(IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
  change_to(IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                             IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
  change_to(IBV_QPS_RTS,
            IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_TIMEOUT);
}

void Loopback::post_write(int queue, Words from, Words to) {
  ibv_sge source{reinterpret_cast<std::uintptr_t>(from.data()), static_cast<std::uint32_t>(from.size_bytes()),
                 region_->lkey};
  // The id comes back with the completion, which is how `poll` knows the queue.
  ibv_send_wr write{.wr_id = static_cast<std::uint64_t>(queue),
                    .sg_list = &source,
                    .num_sge = 1,
                    .opcode = IBV_WR_RDMA_WRITE};
  write.wr.rdma = {reinterpret_cast<std::uintptr_t>(to.data()), region_->rkey};
  ibv_send_wr* refused = nullptr;
  if (const int error = ibv_post_send(queues_[queue], &write, &refused); error != 0)
    fail("queue a write", error);
}

std::optional<int> Loopback::poll() {
  ibv_wc completion{};
  const int count = ibv_poll_cq(completions_, 1, &completion);
  if (count < 0) fail("poll for completions", EIO);
  if (count == 0) return std::nullopt;
  if (completion.status != IBV_WC_SUCCESS) {
    throw std::runtime_error(
        fmt::format("{}: a write to itself failed: {}", device_, verbs_.wc_status_str(completion.status)));
  }
  return static_cast<int>(completion.wr_id);
}

void Loopback::fail(std::string_view action, int error) const {
  throw_system_error(fmt::format("{}: cannot {}", device_, action), error);
}

}  // namespace linksurvey::io
