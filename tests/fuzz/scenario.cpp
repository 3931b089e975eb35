#include <optional>

#include "harness.hpp"
#include "linksurvey/backend/sim/cluster.hpp"
#include "support/scratch.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace linksurvey;
  const std::string_view text = fuzzed_text(data, size);
  const auto holds = [&](std::string_view piece) { return text.find(piece) != std::string_view::npos; };
  // Paths in a scenario are to stay inside the scratch folder.
  if ((holds("topology") || holds("once")) && (holds("/") || holds("\\"))) return 0;

  static const Scratch scratch;
  static const std::string path = scratch.path() / "scenario.toml";
  std::optional<sim::SimulatedCluster> cluster;
  if (!accepts([&] { cluster.emplace(text, path); }, path + ":")) return 0;

  // Whatever was accepted must make a machine: faults and shapes are only combined here.
  insist(!cluster->nodes().empty(), "a scenario has a node");
  for (const sim::SimulatedNode& node : {cluster->nodes().front(), cluster->nodes().back()}) {
    const std::unique_ptr<measure::Machine> machine = cluster->machine(node.name, sim::SimMode::recorded);
    insist(std::ssize(machine->inventory().layout.gpus) == node.gpus, "a node has the GPUs that it says");
    for (const measure::VisibleGpu& gpu : machine->visible_gpus().gpus) machine->attach(gpu)->inspect({});
  }
  return 0;
}
