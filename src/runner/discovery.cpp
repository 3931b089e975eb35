#include "linksurvey/runner/discovery.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "linksurvey/measure/locality.hpp"
#include "linksurvey/measure/plan.hpp"
#include "linksurvey/measure/planner.hpp"
#include "linksurvey/runner/assignment.hpp"
#include "linksurvey/support/clock.hpp"

namespace linksurvey::runner {
namespace {

/// Without persistence mode, NVIDIA gives 1 to 3 s for the driver to start each GPU.
constexpr double cold_start_seconds_per_gpu = 3;

/// What the ranks of a node said when they were asked for their GPUs.
struct GpuVisibility {
  std::vector<std::vector<measure::VisibleGpu>> views;  ///< The GPUs that each member can see
  std::string problem;         ///< The first reason that any member gave for seeing no GPU
  measure::Outcome lost_rank;  ///< The failure of a rank that hung or died instead of answering
  std::map<int, measure::Visibility> answers;  ///< From each member that answered. Its GPUs are in `views`
};

/// Asks every member which GPUs it can see. A member that fails to answer counts as seeing none.
GpuVisibility ask_visibility(RankGroup& ranks, double allowed_seconds) {
  std::vector<RankRequest> requests;
  requests.reserve(ranks.size());
  for (int member = 0; member < ranks.size(); ++member) requests.push_back({member, ListGpus{}});
  GpuVisibility visibility;
  for (Reply& reply : ranks.ask(std::move(requests), allowed_seconds)) {
    const auto member = static_cast<int>(visibility.views.size());  // The replies are in the members' order.
    visibility.views.push_back(std::exchange(reply.visibility.gpus, {}));
    if (reply.failed()) {
      visibility.lost_rank = reply.outcome;
      reply.visibility.problem = reply.outcome.reason;
    } else {
      visibility.answers[member] = reply.visibility;
    }
    if (visibility.problem.empty()) visibility.problem = reply.visibility.problem;
  }
  return visibility;
}

/// Returns the name of the first error with which CUDA failed to start on a rank. It is empty if there was no
/// such error, and also if any rank sees a GPU.
std::string start_error_of(const GpuVisibility& visibility) {
  const bool no_rank_has_a_gpu =
      std::ranges::all_of(visibility.views, [](const auto& view) { return view.empty(); });
  if (!no_rank_has_a_gpu) return {};
  for (const auto& [member, answer] : visibility.answers) {
    if (!answer.start_error.empty()) return answer.start_error;
  }
  return {};
}

/// Returns the assignments, plus an entry for each GPU that is on the bus and that no rank sees. Such an
/// entry has an address, but no UUID and no member. The list stays in PCI order.
std::vector<GpuAssignment> with_unseen_gpus(std::vector<GpuAssignment> assignments, const Layout& layout) {
  for (const GpuSite& site : layout.gpus) {
    const auto place = std::ranges::lower_bound(
        assignments, site.pci, pci_before,
        [](const GpuAssignment& assigned) -> std::string_view { return assigned.gpu.pci; });
    const bool is_listed = place != assignments.end() && place->gpu.pci == site.pci;
    if (!is_listed) assignments.insert(place, GpuAssignment{.gpu = {.pci = site.pci}});
  }
  return assignments;
}

/// Turns one rank's reply to ExplainAbsence into the state and reason of a GPU that no rank sees. `listing`
/// is what the same rank said when it was asked to list its GPUs. A problem that it gave there becomes part
/// of the reason.
measure::Absence absence_from(const Reply& reply, const measure::Visibility& listing) {
  if (reply.failed()) {
    // A hang, a CUDA error or a death counts against the GPU. Any other failure only leaves it hidden.
    // `drop_gpu` knows which cause gives which state, so it is tried on a blank record, which starts as
    // `ready`.
    GpuRecord dropped;
    measure::drop_gpu(dropped, reply.outcome.cause, "");
    const GpuState state = dropped.state == GpuState::ready ? GpuState::hidden : dropped.state;
    return {state, "asking the driver for it: " + reply.outcome.reason};
  }
  measure::Absence absence = reply.absence;
  // If this rank may open the GPU, but CUDA failed to start, that failure counts as an error of the GPU.
  const bool is_unexplained = absence.state == GpuState::hidden && !absence.withheld;
  if (is_unexplained && !listing.start_error.empty()) return {GpuState::error, listing.problem};
  if (!listing.problem.empty()) absence.reason = fmt::format("{}; {}", listing.problem, absence.reason);
  return absence;
}

/// Finds out why no rank sees a GPU that is on the bus. Every rank is asked, because under device cgroups
/// only the one that was given the GPU may open it.
measure::Absence explain_unseen_gpu(RankGroup& ranks, const GpuVisibility& visibility, const std::string& pci,
                                    double allowed_seconds) {
  std::vector<RankRequest> requests;
  requests.reserve(visibility.answers.size());
  for (const auto& [member, answer] : visibility.answers) requests.push_back({member, ExplainAbsence{pci}});
  const std::vector<Reply> replies = ranks.ask(requests, allowed_seconds);
  // If every rank failed to list its GPUs, there was nobody to ask.
  if (replies.empty()) return {GpuState::hidden, visibility.problem};

  std::vector<measure::Absence> absences;
  absences.reserve(replies.size());
  for (std::size_t index = 0; index < replies.size(); ++index)
    absences.push_back(absence_from(replies[index], visibility.answers.at(requests[index].member)));
  // The most serious answer counts: `missing` first, and `hidden` last. Among equal answers, that of a rank
  // that may open the GPU is preferred.
  return std::ranges::max(absences, {}, [](const measure::Absence& absence) {
    return std::tuple(absence.state == GpuState::missing, absence.state != GpuState::hidden,
                      !absence.withheld);
  });
}

/// Sets the state and the reason of a GPU that got no rank.
void explain_unassigned_gpu(RankGroup& ranks, const GpuVisibility& visibility, const GpuAssignment& assigned,
                            double allowed_seconds, GpuRecord& gpu) {
  measure::Absence absence;
  if (assigned.gpu.uuid.empty()) {  // Only CUDA gives a UUID, so no rank sees this GPU.
    absence = explain_unseen_gpu(ranks, visibility, gpu.pci, allowed_seconds);
  } else if (assigned.gpu.mig) {
    absence = {GpuState::mig, "the GPU is in MIG mode, and a MIG device has no host link of its own"};
  } else {
    absence = {GpuState::unassigned, "too few ranks: start one for each GPU of the node"};
  }
  // If a rank hung or died while it listed its GPUs, this one may have been its GPU, and gets that failure.
  // If no rank was lost, the cause is `none`, and `drop_gpu` does nothing.
  if (absence.state == GpuState::unassigned || absence.state == GpuState::hidden) {
    measure::drop_gpu(gpu, visibility.lost_rank.cause, "listing the GPUs: " + visibility.lost_rank.reason);
  }
  const bool was_dropped = gpu.state != GpuState::ready;  // A new record starts as `ready`.
  if (was_dropped) return;
  gpu.state = absence.state;
  gpu.reason = absence.reason;
}

std::size_t count_state(const NodeResult& node, GpuState state) {
  return std::ranges::count(node.gpus, state, &GpuRecord::state);
}

/// Returns why this launch cannot survey the node: several ranks see only the same GPU, the node has no GPU,
/// or all its GPUs are hidden. Returns empty text if the survey should go ahead, which it does even if all
/// GPUs are faulty.
std::string reason_to_refuse(const NodeResult& node, const GpuVisibility& visibility,
                             const Assignment& assignment, Collisions policy) {
  const bool has_hidden_gpus = count_state(node, GpuState::hidden) > 0;
  const bool refuses_single_gpu = policy == Collisions::refuse && node.gpus.size() == 1;
  // If the node has several GPUs and none is hidden, a collision only leaves a rank idle, and is tolerated.
  const bool refuses_collision = policy != Collisions::allow && (has_hidden_gpus || refuses_single_gpu);
  if (assignment.collision && refuses_collision) {
    return fmt::format(
        "several ranks can only see the same GPU, {}: start one rank for each GPU, with --gpus-per-node=N "
        "under mpirun or --gpus-per-task=1 under srun, or pass --share-gpu to share it",
        *assignment.collision);
  }
  if (node.gpus.empty())
    return "no GPU to survey: " + (visibility.problem.empty() ? "CUDA lists none" : visibility.problem);
  if (count_state(node, GpuState::hidden) == node.gpus.size())
    return "no GPU to survey: " + node.gpus.front().reason;
  return {};
}

/// Has each rank open and inspect its GPU, and stores the evidence in `node`. A GPU for which that fails is
/// taken out of the survey.
void attach_gpus(RankGroup& ranks, const std::vector<GpuAssignment>& assignments, double allowed_seconds,
                 NodeResult& node) {
  std::vector<RankRequest> requests;
  GpuList positions;
  for (const GpuRecord& gpu : node.gpus) {
    if (gpu.state != GpuState::ready) continue;  // Only the GPUs that got a rank are still `ready`.
    requests.push_back({assignments[gpu.gpu].member, Attach{assignments[gpu.gpu].gpu, gpu}});
    positions.push_back(gpu.gpu);
  }
  const std::vector<Reply> replies = ranks.ask(std::move(requests), allowed_seconds);
  for (std::size_t index = 0; index < replies.size(); ++index) {
    const Reply& reply = replies[index];
    GpuRecord& gpu = node.gpus[positions[index]];
    if (!reply.failed()) {
      gpu = reply.evidence.gpu;
      node.hops.insert(node.hops.end(), reply.evidence.hops.begin(), reply.evidence.hops.end());
      continue;
    }
    const std::string reason = "inspecting the GPU: " + reply.outcome.reason;
    measure::drop_gpu(gpu, reply.outcome.cause, reason);
    // `drop_gpu` leaves the GPU `ready` if the failure was not its fault, but it still cannot be tested.
    if (gpu.state == GpuState::ready) {
      gpu.state = GpuState::hidden;
      gpu.reason = reason;
    }
  }
}

}  // namespace

std::unique_ptr<measure::Contenders> open_contenders(const measure::Settings& settings,
                                                     const measure::Inventory& inventory) {
  // `beside` is only ever measured with near memory.
  const std::vector<ScheduledTest> tests = measure::tests_to_run(settings, Placement::near);
  const bool is_wanted = std::ranges::count(tests, TestKind::beside, &ScheduledTest::test) > 0;
  return is_wanted && inventory.open_contenders ? inventory.open_contenders(settings) : nullptr;
}

NodeResult describe_node(const NodeRecord& identity, const measure::Settings& settings,
                         const measure::Inventory& inventory, measure::Contenders* contenders) {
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
  if (node.job.empty()) node.job = node.run;  // A run that belongs to no job is a job of its own.
  if (node.system.empty()) node.system = layout.system;
  if (node.cpu_model.empty()) node.cpu_model = layout.cpu_model;
  if (node.bios.empty()) node.bios = layout.bios;
  node.sockets = layout.sockets;
  node.memory_bytes = layout.memory_bytes;
  node.started_unix_seconds = unix_seconds();
  if (contenders != nullptr) contenders->describe(result.neighbours);
  measure::record_settings(settings, result);
  return result;
}

std::vector<int> discover_gpus(RankGroup& ranks, const Layout& layout, const measure::Settings& settings,
                               Collisions collisions, NodeResult& node,
                               const std::function<void(const std::vector<int>&)>& on_assigned) {
  const double cold_start_seconds = cold_start_seconds_per_gpu * layout.gpus.size();
  const GpuVisibility visibility = ask_visibility(ranks, settings.timeout_seconds + cold_start_seconds);
  node.node.cuda_start_error = start_error_of(visibility);
  const Assignment assignment = assign_gpus(visibility.views, settings.share_gpu);
  const std::vector<GpuAssignment> assignments = with_unseen_gpus(assignment.assignments, layout);

  std::vector<int> members;
  for (const GpuAssignment& assigned : assignments) {
    const auto position = static_cast<GpuPosition>(members.size());
    GpuRecord gpu{.gpu = position, .pci = assigned.gpu.pci, .uuid = assigned.gpu.uuid};
    if (assigned.member == no_member)
      explain_unassigned_gpu(ranks, visibility, assigned, settings.timeout_seconds, gpu);
    node.gpus.push_back(std::move(gpu));
    members.push_back(assigned.member);
  }
  measure::place_gpus(layout, node.gpus);

  node.node.reason = reason_to_refuse(node, visibility, assignment, collisions);
  if (node.node.reason.empty()) {
    if (on_assigned) on_assigned(members);
    attach_gpus(ranks, assignments, settings.timeout_seconds, node);
  } else {
    node.node.ending = Ending::refused;
  }
  return members;
}

}  // namespace linksurvey::runner
