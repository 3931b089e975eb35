#include <fmt/format.h>

#include <algorithm>

#include "background.hpp"
#include "linksurvey/store/part_file.hpp"
#include "linksurvey/support/error.hpp"
#include "remote_rank_group.hpp"
#include "roles.hpp"

namespace linksurvey::runner {
namespace {

/// Saves the node's results to its part file. If that fails the run goes on, because rank 0 gets the results
/// in the node's report anyway.
class PartSaver {
 public:
  explicit PartSaver(const RankContext& context) : context_(context) {}

  /// Remembers the results, writes them to the part file, and waits up to --timeout for that write. While an
  /// earlier write is still stuck, it only remembers them.
  void save(NodeResult so_far) {
    latest_ = std::make_shared<const NodeResult>(std::move(so_far));
    const bool is_still_writing =
        pending_.valid() && pending_.wait_for(std::chrono::seconds(0)) != std::future_status::ready;
    if (is_still_writing) return;
    if (pending_.valid()) await_write();  // That write ended late, and may have failed.
    write(/*is_last=*/false);
  }

  /// Writes the latest results, and flushes the file to the disk. It first waits for an earlier write that is
  /// still under way, and writes nothing if that stays stuck.
  void close() {
    if (!latest_) return;
    const bool is_stuck = pending_.valid() && !await_write();
    if (!is_stuck) write(/*is_last=*/true);
  }

  const NodeResult& latest() const { return *latest_; }

 private:
  /// Waits up to --timeout for the pending write, and returns whether it has ended. A write that failed has
  /// ended too. Its error is logged, and no more writes are tried.
  bool await_write() {
    if (!finishes_within(pending_, context_.task.node.settings.timeout_seconds, &context_.heartbeat))
      return false;
    try {
      pending_.get();  // This throws what the write threw.
    } catch (const InputError& error) {
      given_up_ = true;
      context_.task.log_error(context_.identity.name + " goes on without a part file: " + error.what());
    }
    return true;
  }

  /// Writes the latest results on another thread, since the file server may hang, and waits up to --timeout
  /// for it. After a write has failed, no more are tried. The thread shares the writer and the results,
  /// because it may outlive this object.
  void write(bool is_last) {
    if (given_up_) return;
    pending_ = in_background(
        [writer = writer_, result = latest_, is_last, path = context_.part_of(context_.identity.name)] {
          if (!writer->has_value()) writer->emplace(path);
          writer->value().save(*result);
          if (is_last) writer->reset();  // Destroying the PartWriter flushes and closes the file.
        });
    await_write();
  }

  const RankContext& context_;
  std::shared_ptr<std::optional<store::PartWriter>> writer_ =
      std::make_shared<std::optional<store::PartWriter>>();
  std::shared_ptr<const NodeResult> latest_;
  std::future<void> pending_;
  bool given_up_ = false;
};

/// Reads the machine's topology, and throws if that takes too long. On Grace, hwloc reads a file of the GPU
/// driver, which blocks for as long as the driver hangs.
measure::Inventory inventory_in_time(const RankContext& context) {
  auto inventory = in_background([&machine = *context.task.machine] { return machine.inventory(); });
  if (finishes_within(inventory, liveness_timeout(context.task), &context.heartbeat)) return inventory.get();
  throw std::runtime_error("reading its topology did not finish: the GPU driver may hang");
}

/// Chooses how strictly to treat ranks that can see only the same GPU, by the way that the job was launched.
Collisions collisions_for(const RankContext& context) {
  if (!context.task.launch.under_mpi) return Collisions::allow;
  return context.peers.node_ranks.nodes == 1 ? Collisions::refuse : Collisions::refuse_if_gpus_hidden;
}

/// Tells the node's second rank which GPU the leader has, so that it can record that GPU if the leader dies.
void announce_own_gpu(const RankContext& context, const std::vector<int>& member_of_gpu) {
  const std::vector<Member>& members = context.peers.node_ranks.members;
  constexpr int leader = 0;  // The leader is the node's first member.
  const auto own = std::ranges::find(member_of_gpu, leader);
  const bool leader_has_gpu = own != member_of_gpu.end();
  if (!leader_has_gpu || members.size() < 2) return;
  post(context.transport, members[1].rank, LeaderGpu{static_cast<GpuPosition>(own - member_of_gpu.begin())});
}

/// The node's task, with the callbacks through which the leader saves results and reports deaths.
NodeTask leaders_task(const RankContext& context, PartSaver& part) {
  NodeTask task = context.task.node;
  task.identity = context.identity;
  task.collisions = collisions_for(context);
  task.save = [&part](const NodeResult& so_far) { part.save(so_far); };
  const bool leader_tests_a_gpu = context.worker != nullptr;
  if (leader_tests_a_gpu)
    task.on_assigned = [&context](const std::vector<int>& assigned) { announce_own_gpu(context, assigned); };
  task.on_rank_died = [&context](GpuPosition gpu) {
    std::string message = fmt::format("{}: the rank of GPU {} died", context.identity.name, gpu);
    // A launcher kills the other ranks next, before they can write the file.
    if (context.task.launch.under_mpi) message += "; " + merge_advice(context.part_of(context.identity.name));
    context.task.log_error(message);
  };
  return task;
}

/// Returns the node's ranks that can test a GPU. The leader, which is listed first, is left out if it has no
/// worker.
std::vector<Member> testing_members(const RankContext& context) {
  std::vector<Member> members = context.peers.node_ranks.members;
  if (context.worker == nullptr) members.erase(members.begin());
  return members;
}

}  // namespace

void lead_node(const RankContext& context) {
  PartSaver part(context);
  const NodeTask task = leaders_task(context, part);
  RemoteRankGroup ranks(context.transport, context.heartbeat, context.worker, testing_members(context));

  // A first part is saved at once, so that the node leaves a record even if reading its topology hangs.
  const measure::Inventory without_topology{.node = task.identity};
  NodeResult placeholder = describe_node(task.identity, task.settings, without_topology);
  placeholder.node.reason = "cut off while reading its topology";
  part.save(std::move(placeholder));

  Report report;
  try {
    const measure::Inventory inventory = inventory_in_time(context);
    report.result = survey_node(ranks, inventory, task);
    if (context.task.on_surveyed) context.task.on_surveyed(inventory.layout, report.result);
  } catch (const std::exception& error) {
    // The error becomes the node's result. If this rank exited, the launcher would kill every other node's
    // ranks.
    report.result = part.latest();
    // An InputError that comes before any GPU was found is a mistake in the launch, so the run counts as
    // refused.
    const bool refused = dynamic_cast<const InputError*>(&error) != nullptr && report.result.gpus.empty();
    report.result.node.ending = refused ? Ending::refused : Ending::cut_off;
    report.result.node.reason = error.what();
    part.save(report.result);
    if (!refused) context.task.log_error(context.identity.name + ": " + error.what());
  }
  part.close();
  report.ranks_alive = ranks.ranks_alive();
  post(context.transport, rank_zero, report);
}

std::optional<Release> await_release(const RankContext& context) {
  // Only the leaders of other nodes call this, and the node that they watch is rank 0's.
  PartWatch rank_zero_node(context.part_of(context.peers.node_ranks.watched_node), context.node_timeouts());
  for (WaitClock waited; !rank_zero_node.is_silent(waited.seconds());) {
    context.heartbeat.tick();
    if (const auto release = receive<Release>(context.transport)) return release->message;
    sleep_seconds(poll_interval(waited.seconds()));
  }
  context.task.log_error("rank 0 is lost; " + merge_advice(context.part_of(context.identity.name)));
  return std::nullopt;
}

}  // namespace linksurvey::runner
