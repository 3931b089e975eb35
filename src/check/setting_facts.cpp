// Facts on versions and wiring: what the criteria demand, and otherwise what most of the class has.

#include "demands.hpp"
#include "facts.hpp"
#include "linksurvey/support/units.hpp"

namespace linksurvey::check {

void add_setting_facts(const Context& context, const results::RunMetrics& run, std::vector<Check>& facts) {
  if (context.criteria != nullptr) {
    for (const Demand& demand : context.criteria->demands) check_demand(run, demand, facts);
  }
  const auto compare = [&](Part part, Quantity setting, const std::string& own, const std::string& usual,
                           Source source = Source::peers) {
    if (own.empty() || (context.criteria != nullptr && context.criteria->demands_setting(setting))) return;
    // With nothing to compare it with, it is still read, so that it replaces an earlier difference.
    facts.push_back(text_check(&run, std::move(part), setting, own, usual.empty() ? own : usual, Status::warn,
                               usual.empty() ? Source::none : source));
    if (usual.empty()) facts.back().limit_text.clear();
  };

  const Peers& peers = context.peers;
  for (std::size_t index = 0; const HostSetting& own : settings_of(run)) {
    const std::string& usual = peers.settings[index++].value;
    if (own.checked_as) compare({}, *own.checked_as, own.value, peers.nodes > 1 ? usual : "");
  }
  if (const std::uint64_t bytes = run.facts.node.memory_bytes; bytes > 0) {
    const double excess = static_cast<double>(bytes) / static_cast<double>(peers.memory_bytes) - 1;
    const std::uint64_t usual =
        std::abs(excess) > thresholds.memory_size_tolerance ? peers.memory_bytes : bytes;
    compare({}, Quantity::memory, size_text(bytes), usual > 0 ? size_text(usual) : "");
  }
  for (const GpuRecord& gpu : run.facts.gpus) {
    if (gpu.state != GpuState::ready) continue;
    compare({Part::gpu, {gpu.gpu}}, Quantity::gpu_model, gpu.model, run.hardware.gpu_model, Source::siblings);
    const UsualGpu* usual = peers.usual_gpu(run, gpu.gpu);
    compare({Part::gpu, {gpu.gpu}}, Quantity::vbios, gpu.vbios, usual == nullptr ? "" : usual->vbios);
  }
}

}  // namespace linksurvey::check
