#include "dry_run.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "linksurvey/measure/estimate.hpp"
#include "linksurvey/model/error.hpp"
#include "linksurvey/model/text.hpp"
#include "linksurvey/model/text_table.hpp"
#include "linksurvey/model/units.hpp"

namespace linksurvey {

std::string dry_run_text(Machine& machine, const NodeTask& task) {
  const Inventory inventory = machine.inventory();
  NodeResult node = describe_node(task.identity, task.settings, inventory);
  LocalCrew crew(machine, std::max(1, static_cast<int>(machine.visible_gpus().gpus.size())));
  enlist_gpus(crew, inventory.layout, task.settings, Collisions::allow, node);
  if (node.node.ending == Ending::refused) throw InputError(node.node.reason);

  const Plan plan = make_plan(task.settings, node);
  std::vector<TextRow> rows{{"stage", "steps", "seconds"}};
  double seconds = 0;
  for (const StageEstimate& stage : estimate_stages(plan, node)) {
    rows.push_back({stage.name, stage.steps > 0 ? fmt::format("{:5}", stage.steps) : "",
                    fmt::format("{:7.2f}", stage.seconds)});
    seconds += stage.seconds;
  }
  const auto ranks = std::ranges::count(node.gpus, GpuState::ready, &GpuRecord::state);
  std::string text = fmt::format("Plan for {}{}: profile {}, {} of {} GPUs\n{}", printable(node.node.name),
                                 node.node.simulated ? " (simulated)" : "", name_of(task.settings.profile),
                                 ranks, node.gpus.size(), table_text(rows));
  for (const GpuRecord& gpu : node.gpus) {
    if (gpu.state != GpuState::ready)
      text += fmt::format("GPU {} is left out: {}\n", gpu.gpu, printable(gpu.reason));
  }
  const std::uint64_t pinned = pinned_bytes(plan.buffer_bytes);
  return text + fmt::format(
                    "Estimated duration: {:.2f} s, for any number of nodes\nPinned memory: {} a rank, {} on "
                    "the node\n",
                    seconds, size_text(pinned), size_text(pinned * ranks));
}

}  // namespace linksurvey
