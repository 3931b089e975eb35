#include "beside.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "gpu_sets.hpp"
#include "linksurvey/model/host_link.hpp"
#include "linksurvey/support/statistics.hpp"

namespace linksurvey::measure {
namespace {

Maker maker_of(Variant variant) {
  if (variant == Variant::nic) return Maker::nic;
  return variant == Variant::drive ? Maker::drive : Maker::command;
}

/// Returns the addresses of the NICs or of the drives, as `variant` says, that can load this GPU's uplink.
/// The command has no address, so for it the list holds one empty text. So does the list of drives if the
/// uplink is hidden, where the empty text stands for the scratch folder as a whole.
std::vector<std::string> contenders_of(const NodeResult& node, const GpuRecord& gpu, Variant variant) {
  if (variant == Variant::command) return {""};
  if (!copies_over_pcie(gpu)) return {};  // No NIC or drive shares a C2C or NVLink connection.
  if (gpu.root_port.empty()) {
    // The machine hides the GPU's uplink. The scratch folder's drives may be on it, but no NIC can be chosen.
    if (variant == Variant::drive) return {""};
    return {};
  }
  std::vector<std::string> addresses;
  for (const Neighbour& neighbour : node.neighbours) {
    if (neighbour.loadable && neighbour.kind() == variant && neighbour.root_port == gpu.root_port)
      addresses.push_back(neighbour.pci);
  }
  return addresses;
}

/// Whether the user asked for the load of the drives or of the NICs, and so should be told if it cannot run.
bool was_asked_for(Variant variant, const Settings& settings) {
  if (variant == Variant::drive) return !settings.scratch_folder.empty();
  // The NICs have no option of their own. `--tests beside` asks for them, unless a folder or a command is
  // given, which shows that the user meant that load.
  return std::ranges::count(settings.tests, TestKind::beside) > 0 && settings.scratch_folder.empty() &&
         settings.beside_command.empty();
}

/// Adds the steps of `beside nic` or `beside drive`, for the GPUs that have such a load. Each set of GPUs
/// gets three: a reference step in which the NICs or drives run alone, and then uploads and downloads beside
/// them. For NICs, one set-up step comes first. If no GPU has the load but the user asked for it, a single
/// step is added that only stores the reason.
void add_steps_of_neighbours(std::vector<Step>& steps, const ScheduledTest& row, Variant variant,
                             const Settings& settings, const NodeResult& node) {
  const auto lacks_load = [&](GpuPosition position) {
    const GpuRecord& gpu = node.gpus[position];
    // If the uplink is hidden, the only possible load is the scratch folder, so the user must have given one.
    const bool needs_missing_folder = gpu.root_port.empty() && settings.scratch_folder.empty();
    return contenders_of(node, gpu, variant).empty() || needs_missing_folder;
  };
  Step step{.test = TestKind::beside, .variant = variant};
  const std::size_t steps_before = steps.size();
  step.gpus = ready_gpus(node);
  std::erase_if(step.gpus, lacks_load);
  if (variant == Variant::nic && !step.gpus.empty()) {
    // Opening a NIC is slow, so all of them are opened at the same time.
    step.purpose = Purpose::setup;
    step.direction = Direction::h2d;
    steps.push_back(step);
  }
  for (GpuList gpus : gpu_sets_of(row, Placement::near, settings.profile, node)) {
    std::erase_if(gpus, lacks_load);
    if (gpus.empty()) continue;
    step.gpus = std::move(gpus);
    for (const Direction direction : {Direction::none, Direction::h2d, Direction::d2h}) {
      step.purpose = direction == Direction::none ? Purpose::reference : Purpose::result;
      step.direction = direction;
      steps.push_back(step);
    }
  }
  const bool has_added_steps = steps.size() > steps_before;
  if (has_added_steps || !was_asked_for(variant, settings)) return;
  // The user asked for a load that no GPU has. This step measures nothing, and only stores the reason.
  step.direction = Direction::h2d;
  step.gpus = ready_gpus(node);
  steps.push_back(std::move(step));
}

/// Returns the name of the NIC or drive that makes the load, such as "mlx5_0", or else its address. A load
/// that belongs to no known device is that of the scratch folder.
std::string device_name(const NodeResult& node, const Load& load) {
  const auto neighbour = std::ranges::find(node.neighbours, load.pci, &Neighbour::pci);
  if (neighbour == node.neighbours.end()) return "scratch folder";
  return neighbour->name.empty() ? neighbour->pci : neighbour->name;
}

/// Returns a text that says which of the GPU's NICs or drives have failed, and why. It is empty if none has.
std::string reasons_of_lost_loads(const Progress& progress, GpuPosition gpu, Variant variant) {
  std::vector<std::string> reasons;
  for (const std::string& pci : contenders_of(progress.result, progress.result.gpus[gpu], variant)) {
    if (const auto lost = progress.lost_loads.find({maker_of(variant), pci});
        lost != progress.lost_loads.end())
      reasons.push_back(fmt::format("{} was left out: {}", pci, lost->second));
  }
  return fmt::format("{}", fmt::join(reasons, "; "));
}

/// Returns the total rate of these NICs' or drives' timelines, as the median over `samples` slices of the
/// window.
double median_rate(std::span<const Timeline> timelines, Window window, int samples) {
  std::vector<double> rates;
  for (const Sample& sample : cut_samples(timelines, Direction::none, window, samples))
    rates.push_back(sample.bytes / sample.seconds);
  return median(std::move(rates));
}

}  // namespace

void add_beside_steps(std::vector<Step>& steps, const ScheduledTest& row, const Settings& settings,
                      const NodeResult& node) {
  for (const Variant variant : row.variants()) {
    if (variant != Variant::command) {
      add_steps_of_neighbours(steps, row, variant, settings, node);
      continue;
    }
    for (const Direction direction : step_directions(row.test)) {
      steps.push_back({.test = row.test,
                       .variant = variant,
                       .scope = row.scope,
                       .direction = direction,
                       .gpus = ready_gpus(node)});
    }
  }
}

Obstacle obstacle_beside(const Step& step, const Progress& progress, GpuPosition gpu) {
  if (step.test != TestKind::beside) return {};
  // The empty address stands for the command, or for the scratch folder as a whole. If that has failed, no
  // GPU has a load.
  if (const auto lost = progress.lost_loads.find({maker_of(step.variant), ""});
      lost != progress.lost_loads.end())
    return {Cause::no_load, lost->second};
  // This reason stands if the GPU has no such device. If it has some and all have failed, the loop replaces
  // it with the last one's reason.
  Obstacle obstacle{Cause::not_applicable, step.variant == Variant::nic
                                               ? "no active RDMA NIC is on the GPU's uplink"
                                               : "no drive behind the scratch folder is on the GPU's uplink"};
  for (const std::string& pci : contenders_of(progress.result, progress.result.gpus[gpu], step.variant)) {
    const auto lost = progress.lost_loads.find({maker_of(step.variant), pci});
    if (lost == progress.lost_loads.end()) return {};  // One working device is enough.
    obstacle = {Cause::no_load, lost->second};
  }
  return obstacle;
}

void add_contender_loads(const Step& step, const Progress& progress, Round& round) {
  const Maker maker = maker_of(step.variant);
  std::vector<Load> added;
  for (const Load& gpu_load : round.loads) {
    for (std::string& pci :
         contenders_of(progress.result, progress.result.gpus[gpu_load.gpu], step.variant)) {
      if (progress.lost_loads.contains({maker, pci})) continue;
      added.push_back({.gpu = gpu_load.gpu,
                       .pci = std::move(pci),
                       .memory_numa = gpu_load.memory_numa,
                       .cpu_numa = gpu_load.cpu_numa,
                       .maker = maker});
    }
    if (maker == Maker::command) break;  // It runs once on the node.
  }
  if (step.purpose == Purpose::reference) round.loads.clear();
  round.loads.insert(round.loads.end(), added.begin(), added.end());
}

void add_neighbour_rates(Measurement& measurement, const Step& step, const Progress& progress,
                         const Round& round, std::span<const Outcome> outcomes, Window window) {
  std::vector<Timeline> timelines;
  std::vector<std::string> names;
  for (std::size_t index = 0; index < outcomes.size(); ++index) {
    const Load& load = round.loads[index];
    const bool is_nic_or_drive = load.maker == Maker::nic || load.maker == Maker::drive;
    if (load.gpu != measurement.gpu || !is_nic_or_drive) continue;
    timelines.insert(timelines.end(), outcomes[index].timelines.begin(), outcomes[index].timelines.end());
    names.push_back(device_name(progress.result, load));
  }
  if (names.empty()) return;
  measurement.neighbours = fmt::format("{}", fmt::join(names, ","));
  measurement.reason = reasons_of_lost_loads(progress, measurement.gpu, step.variant);
  measurement.neighbour_bytes_per_second = median_rate(timelines, window, round.samples);
  // Take the rate that the same devices had in the reference step. If one has failed since then, the names
  // differ, and that rate stays unknown.
  for (const Measurement& alone : progress.references) {
    if (alone.gpu == measurement.gpu && alone.variant == step.variant &&
        alone.neighbours == measurement.neighbours)
      measurement.neighbour_alone_bytes_per_second = alone.neighbour_bytes_per_second;
  }
}

}  // namespace linksurvey::measure
