#include "linksurvey/survey/enlist.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>

#include "linksurvey/measure/locality.hpp"
#include "linksurvey/measure/planner.hpp"
#include "linksurvey/survey/assignment.hpp"

namespace linksurvey {
namespace {

/// What the ranks of a node said when they were asked for their GPUs.
struct Census {
  std::vector<std::vector<VisibleGpu>> views;
  std::string problem;
  Outcome lost_rank;  ///< Of a rank that hung or died instead of answering
  int answering_member = no_member;
};

Census take_census(Crew& crew, double allowed_seconds) {
  std::vector<Order> orders;
  orders.reserve(crew.size());
  for (int member = 0; member < crew.size(); ++member) orders.push_back({member, ListGpus{}});
  Census census;
  for (Reply& reply : crew.ask(std::move(orders), allowed_seconds)) {
    if (reply.failed()) {
      census.lost_rank = reply.outcome;
      reply.visibility.problem = reply.outcome.reason;
    } else {
      census.answering_member = static_cast<int>(census.views.size());
    }
    if (census.problem.empty()) census.problem = reply.visibility.problem;
    census.views.push_back(std::move(reply.visibility.gpus));
  }
  return census;
}

/// The seats, with an empty one for each GPU that is on the bus and that no rank sees.
std::vector<GpuSeat> with_unseen_gpus(std::vector<GpuSeat> seats, const Layout& layout) {
  for (const GpuSite& site : layout.gpus) {
    const auto place = std::ranges::lower_bound(
        seats, site.pci, pci_before, [](const GpuSeat& seat) -> std::string_view { return seat.gpu.pci; });
    if (place == seats.end() || place->gpu.pci != site.pci) seats.insert(place, {{site.pci}});
  }
  return seats;
}

void explain_empty_seat(Crew& crew, const Census& census, const GpuSeat& seat, double allowed_seconds,
                        GpuRecord& gpu) {
  const bool seen = !seat.gpu.uuid.empty();
  Absence absence{GpuState::unassigned, "too few ranks: start one for each GPU of the node"};
  if (seat.gpu.mig)
    absence = {GpuState::mig, "the GPU is in MIG mode, and a MIG device has no host link of its own"};
  if (!seen && census.answering_member != no_member) {
    const Reply reply =
        crew.ask({{census.answering_member, ExplainAbsence{gpu.pci}}}, allowed_seconds).front();
    drop_gpu(gpu, reply.outcome.cause, "asking the driver for it: " + reply.outcome.reason);
    absence = reply.absence;
  }
  if (absence.state == GpuState::unassigned || absence.state == GpuState::hidden) {
    drop_gpu(gpu, census.lost_rank.cause, "listing the GPUs: " + census.lost_rank.reason);
  }
  if (gpu.state != GpuState::ready) return;
  gpu.state = absence.state;
  gpu.reason =
      seen || census.problem.empty() ? absence.reason : fmt::format("{}; {}", census.problem, absence.reason);
}

std::size_t count_state(const NodeResult& node, GpuState state) {
  return std::ranges::count(node.gpus, state, &GpuRecord::state);
}

/// Empty where the node should go ahead, if only to record its faults.
std::string reason_to_refuse(const NodeResult& node, const Census& census, bool collision,
                             Collisions collisions) {
  const bool others_hidden = count_state(node, GpuState::hidden) > 0;
  const bool alone = collisions == Collisions::refuse && node.gpus.size() == 1;
  if (collision && collisions != Collisions::allow && (others_hidden || alone)) {
    return fmt::format(
        "several ranks can only see the same GPU, {}: start one rank for each GPU, with --gpus-per-node=N "
        "under mpirun or "
        "--gpus-per-task=1 under srun, or pass --share-gpu to share it",
        std::ranges::find(node.gpus, GpuState::ready, &GpuRecord::state)->pci);
  }
  if (node.gpus.empty())
    return "no GPU to survey: " + (census.problem.empty() ? "CUDA lists none" : census.problem);
  if (count_state(node, GpuState::hidden) == node.gpus.size())
    return "no GPU to survey: " + node.gpus.front().reason;
  return {};
}

void attach_gpus(Crew& crew, const std::vector<GpuSeat>& seats, double allowed_seconds, NodeResult& node) {
  std::vector<Order> orders;
  std::vector<int> positions;
  for (const GpuRecord& gpu : node.gpus) {
    if (gpu.state != GpuState::ready) continue;
    orders.push_back({seats[gpu.gpu].member, Attach{seats[gpu.gpu].gpu, gpu}});
    positions.push_back(gpu.gpu);
  }
  const std::vector<Reply> replies = crew.ask(std::move(orders), allowed_seconds);
  for (std::size_t index = 0; index < replies.size(); ++index) {
    const Reply& reply = replies[index];
    GpuRecord& gpu = node.gpus[positions[index]];
    if (!reply.failed()) {
      gpu = reply.evidence.gpu;
      node.hops.insert(node.hops.end(), reply.evidence.hops.begin(), reply.evidence.hops.end());
      continue;
    }
    const std::string reason = "inspecting the GPU: " + reply.outcome.reason;
    drop_gpu(gpu, reply.outcome.cause, reason);
    if (gpu.state == GpuState::ready) std::tie(gpu.state, gpu.reason) = std::pair(GpuState::hidden, reason);
  }
}

}  // namespace

NodeResult describe_node(const NodeRecord& identity, const Settings& settings, const Inventory& inventory) {
  const Layout& layout = inventory.layout;
  NodeResult result{.node = inventory.node,
                    .numa_nodes = layout.numa_nodes,
                    .neighbours = layout.neighbours,
                    .hwloc_xml = inventory.hwloc_xml};
  NodeRecord& node = result.node;
  for (const auto field : {&NodeRecord::name, &NodeRecord::partition, &NodeRecord::job, &NodeRecord::run,
                           &NodeRecord::label, &NodeRecord::linksurvey_version, &NodeRecord::mpi_version}) {
    node.*field = identity.*field;
  }
  if (node.job.empty()) node.job = node.run;
  if (node.system.empty()) node.system = layout.system;
  if (node.cpu_model.empty()) node.cpu_model = layout.cpu_model;
  if (node.bios.empty()) node.bios = layout.bios;
  node.sockets = layout.sockets;
  node.memory_bytes = layout.memory_bytes;
  node.started_unix_seconds =
      std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
  record_settings(settings, node);
  return result;
}

std::vector<int> enlist_gpus(Crew& crew, const Layout& layout, const Settings& settings,
                             Collisions collisions, NodeResult& node,
                             const std::function<void(const std::vector<int>&)>& on_seated) {
  const Census census = take_census(crew, settings.timeout_seconds);
  const Assignment assignment = assign_gpus(census.views, settings.share_gpu);
  const std::vector<GpuSeat> seats = with_unseen_gpus(assignment.seats, layout);

  std::vector<int> members;
  for (const GpuSeat& seat : seats) {
    GpuRecord gpu{static_cast<int>(members.size()), seat.gpu.pci, seat.gpu.uuid};
    if (seat.member == no_member) explain_empty_seat(crew, census, seat, settings.timeout_seconds, gpu);
    node.gpus.push_back(std::move(gpu));
    members.push_back(seat.member);
  }
  place_gpus(layout, node.gpus);

  node.node.reason = reason_to_refuse(node, census, assignment.collision, collisions);
  if (node.node.reason.empty()) {
    if (on_seated) on_seated(members);
    attach_gpus(crew, seats, settings.timeout_seconds, node);
  } else {
    node.node.ending = Ending::refused;
  }
  return members;
}

}  // namespace linksurvey
