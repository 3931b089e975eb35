#include <algorithm>
#include <set>

#include "background.hpp"
#include "roles.hpp"
#include "socket_transport.hpp"

// Without a launcher, the first process leads the node and forks a rank for each GPU. It never starts CUDA
// itself, so it finishes the survey and gives the verdict whichever GPU hangs or kills its process.

namespace linksurvey::runner {
namespace {

/// Forks a rank, which lists its GPUs at once and then serves the leader until it is released.
Member start_gpu_rank(const RankTask& task, SocketTransport& transport) {
  const Rank rank{transport.size()};
  const ProcessId process = transport.start_rank([&](Transport& to_leader) {
    // The worker is never deleted, because its thread never ends.
    Worker& worker = *new Worker(*task.machine);
    worker.submit({startup_request_number, ListGpus{}});
    HeartbeatMonitor heartbeat(to_leader, {rank_zero}, liveness_timeout(task));
    // The kernel ends this process along with its leader, so it need not watch the leader.
    LeaderService service(to_leader, worker, rank_zero);
    while (!service.step().has_value()) heartbeat.tick();
  });
  return {rank, process};
}

/// Waits for the list of GPUs that the first rank sends unasked, and returns how many different addresses it
/// has. Returns nothing if that rank dies or takes too long, or if a stop signal comes.
std::optional<std::size_t> count_listed_gpus(Transport& transport, const Member& first, double seconds) {
  DeathWatch watch(first.process, monotonic_seconds);
  for (WaitClock waited; waited.seconds() < seconds && !stop_requested() && !watch.died_by_itself();) {
    if (const auto listed = receive<NumberedReply>(transport)) {
      std::set<std::string> addresses;
      for (const measure::VisibleGpu& gpu : listed->message.reply.visibility.gpus) addresses.insert(gpu.pci);
      return addresses.size();
    }
    transport.wait(poll_interval(waited.seconds()));
  }
  return std::nullopt;
}

/// Starts one rank for each GPU, and returns them. There is always a first rank, which counts the GPUs. It
/// also keeps the driver open, so that on a node without persistence mode the other ranks need not initialise
/// the GPUs again. If reading the topology hangs, the first rank stays the only one.
std::vector<Member> start_gpu_ranks(const RankTask& task, SocketTransport& transport) {
  std::vector<Member> ranks{start_gpu_rank(task, transport)};
  // While the first rank starts the driver, count the GPUs on the bus. That also loads the topology into
  // `task.machine`, so the ranks that are forked later need not load it again.
  auto on_bus = in_background([&machine = *task.machine] { return machine.inventory().layout.gpus.size(); });
  const std::optional<std::size_t> listed =
      count_listed_gpus(transport, ranks.front(), task.node.settings.timeout_seconds);
  if (listed == 1) return ranks;  // The only GPU already has its rank.
  // Wait for the topology even if the count is known. A rank that is forked while it is being read lacks the
  // reading thread, and would wait for it for ever. So if the reading is stuck, no more ranks are forked.
  if (!finishes_within(on_bus, liveness_timeout(task))) return ranks;
  // If the first rank gave no count, every GPU on the bus gets a rank.
  const std::size_t gpus = listed ? *listed : on_bus.get();
  while (ranks.size() < gpus) ranks.push_back(start_gpu_rank(task, transport));
  return ranks;
}

/// Starts the GPUs' ranks, surveys the node with them, writes the survey, and exits with the verdict. This
/// process is both the node's leader and rank 0, so it fills in the result of a handshake itself.
[[noreturn]] void lead_own_ranks(const RankTask& task, SocketTransport& transport) {
  const NodeRecord& identity = task.node.identity;
  Handshake peers{.node_ranks = {.members = {{rank_zero, this_process()}},
                                 .nodes = 1,
                                 .run = identity.run,
                                 .output = task.output,
                                 .watched_node = identity.name},
                  .leaders = {{rank_zero, identity.name}}};
  std::ranges::copy(start_gpu_ranks(task, transport), std::back_inserter(peers.node_ranks.members));

  // The leader only listens. Its ranks need no heartbeats, because the kernel ends them along with it.
  HeartbeatMonitor heartbeat(transport, /*listeners=*/{}, liveness_timeout(task));
  const RankContext context{task,  transport, /*worker=*/nullptr, heartbeat,
                            peers, identity,  monotonic_seconds()};
  lead_node(context);
  // The driver takes about 0.1 s to end a context, so the ranks exit while the file is being written.
  release_members(context, Release{});
  // This receives the one report that `lead_node` has just sent to this same process.
  const Gathered gathered = gather_reports(context);
  if (!gathered.parts_needed) remove_part(context);
  // An orderly exit would wait for a frozen rank, so all ranks are killed instead. This does not return.
  if (!gathered.ranks_alive) transport.abort_job(gathered.status);
  transport.leave(gathered.status, finalize_seconds);
}

}  // namespace

void run_on_own_ranks(const RankTask& task) {
  catch_stop_signals();  // The ranks inherit this, so Ctrl-C never looks like the death of one
  SocketTransport transport;
  try {
    lead_own_ranks(task, transport);
  } catch (const std::exception& error) {
    task.log_error(error.what());
    transport.abort_job(exit_unusable);
  }
}

}  // namespace linksurvey::runner
