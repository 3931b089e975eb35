#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "linksurvey/hardware/container.hpp"
#include "linksurvey/measure/blind_spots.hpp"
#include "linksurvey/measure/estimate.hpp"
#include "linksurvey/output/topology_tree.hpp"
#include "linksurvey/support/error.hpp"
#include "linksurvey/support/text.hpp"
#include "linksurvey/support/text_table.hpp"
#include "linksurvey/support/units.hpp"
#include "survey_task.hpp"

namespace linksurvey::cli {
namespace {

/// Returns what `run --dry-run --json` prints: the plan's stages, estimated duration and pinned memory.
std::string plan_json(const NodeResult& node, const measure::Plan& plan, const measure::Notes& notes) {
  nlohmann::ordered_json stages = nlohmann::json::array();
  double seconds = 0;
  for (const measure::StageEstimate& stage : measure::estimate_stages(plan, node)) {
    stages.push_back({{"name", stage.name}, {"steps", stage.steps}, {"seconds", stage.seconds}});
    seconds += stage.seconds;
  }
  const nlohmann::ordered_json answer{
      {"node", node.node.name},
      {"simulated", node.node.simulated},
      {"profile", name_of(node.node.profile)},
      {"gpus", node.gpus.size()},
      {"ranks", std::ranges::count(node.gpus, GpuState::ready, &GpuRecord::state)},
      {"seconds", seconds},
      {"pinned_bytes_per_rank", measure::pinned_bytes(plan.buffer_bytes)},
      {"stages", stages},
      {"notes", notes}};
  return answer.dump(/*indent=*/2, ' ', /*ensure_ascii=*/false, nlohmann::json::error_handler_t::replace) +
         "\n";
}

/// Returns the same plan as text for people. It also says which GPUs are left out, and why.
std::string plan_text(const NodeResult& node, const measure::Plan& plan, Profile profile,
                      const measure::Notes& notes) {
  std::vector<TextRow> rows{{"stage", "steps", "seconds"}};
  double seconds = 0;
  for (const measure::StageEstimate& stage : measure::estimate_stages(plan, node)) {
    rows.push_back({stage.name, stage.steps > 0 ? fmt::format("{:5}", stage.steps) : "",
                    fmt::format("{:7.2f}", stage.seconds)});
    seconds += stage.seconds;
  }
  const auto ranks = std::ranges::count(node.gpus, GpuState::ready, &GpuRecord::state);
  std::string text = fmt::format("Plan for {}{}: profile {}, {} of {} {}\n{}", printable(node.node.name),
                                 node.node.simulated ? " (simulated)" : "", name_of(profile), ranks,
                                 node.gpus.size(), node.gpus.size() == 1 ? "GPU" : "GPUs", table_text(rows));
  if (ranks > 1) text += "One step of a test alone can measure several GPUs, if they share nothing.\n";
  for (const GpuRecord& gpu : node.gpus) {
    if (gpu.state != GpuState::ready)
      text += fmt::format("GPU {} is left out: {}\n", gpu.gpu, printable(gpu.reason));
  }
  for (const std::string& note : measure::placement_notes(node)) text += note + "\n";
  text += output::notes_text(notes);
  const std::uint64_t pinned = measure::pinned_bytes(plan.buffer_bytes);
  return text +
         fmt::format(
             "Estimated duration: {:.2f} s, for any number of nodes\nPinned memory: {} for each GPU, {} on "
             "the node\n",
             seconds, size_text(pinned), size_text(pinned * ranks));
}

}  // namespace

std::vector<std::string> unseen_on_node(const RunOptions& options, const Layout& layout,
                                        const NodeResult& node) {
  // What this machine's container hides does not matter to a simulated node.
  measure::Notes notes = options.scenario.empty() ? hardware::hidden_by_container() : measure::Notes{};
  std::ranges::move(measure::blind_spots(layout, node), std::back_inserter(notes));
  return notes;
}

std::string dry_run_text(measure::Machine& machine, const runner::NodeTask& task, const RunOptions& options) {
  const measure::Inventory inventory = machine.inventory();
  const auto contenders = runner::open_contenders(task.settings, inventory);
  NodeResult node = runner::describe_node(task.identity, task.settings, inventory, contenders.get());
  // One rank is needed even if no GPU is visible, to find out why.
  const int rank_count = std::max(1, static_cast<int>(machine.visible_gpus().gpus.size()));
  runner::LocalRankGroup local(machine, rank_count);
  runner::discover_gpus(local, inventory.layout, task.settings, runner::Collisions::allow, node);
  if (node.node.ending == Ending::refused) throw InputError(node.node.reason);

  const measure::Plan plan = measure::make_plan(task.settings, node);
  const measure::Notes notes = unseen_on_node(options, inventory.layout, node);
  if (options.json) return plan_json(node, plan, notes);
  return plan_text(node, plan, task.settings.profile, notes);
}

}  // namespace linksurvey::cli
