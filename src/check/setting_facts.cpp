// Facts on versions and wiring: what the criteria demand, and otherwise what most of the class has.

#include "demands.hpp"
#include "facts.hpp"
#include "linksurvey/support/units.hpp"

namespace linksurvey::check {
namespace {

/// Holds a node's settings against what is usual. A difference only warns.
class UsualSettings {
 public:
  UsualSettings(const Context& context, const results::RunMetrics& run, std::vector<Check>& facts)
      : criteria_(context.criteria), peers_(context.peers), run_(run), facts_(facts) {}

  /// Compares the settings that can decide a status, such as the driver, with the most common in the class.
  void compare_host_settings() {
    const std::vector<HostSetting> settings = settings_of(run_);
    for (std::size_t index = 0; index < settings.size(); ++index) {
      const HostSetting& own = settings[index];
      // Both lists come from `settings_of`, so they have the same order. A node without peers has nothing to
      // differ from.
      const std::string usual = peers_.nodes > 1 ? peers_.settings[index].value : "";
      if (own.checked_as) compare({Part::node}, *own.checked_as, own.value, usual, Source::peers);
    }
  }

  /// Adds a check that warns if the host's memory size differs by over 1.5% from the median of its class.
  /// There is none if the node's size is unknown.
  void compare_memory_size() {
    const std::uint64_t own = run_.facts.node.memory_bytes;
    if (own == 0) return;
    std::string usual;  // It stays empty in a class of under three nodes, which has no usual size.
    if (peers_.memory_bytes > 0) {
      const double difference = static_cast<double>(own) / static_cast<double>(peers_.memory_bytes) - 1;
      // Kernels reserve slightly different amounts, so a size that is close to the class's counts as the
      // same.
      const bool is_close = std::abs(difference) <= thresholds.memory_size_tolerance;
      usual = size_text(is_close ? own : peers_.memory_bytes);
    }
    compare({Part::node}, Quantity::memory, size_text(own), usual, Source::peers);
  }

  /// Compares the GPU's model with the node's most common one, and its VBIOS with that of its peers.
  void compare_gpu(const GpuRecord& gpu) {
    const Part part{Part::gpu, {gpu.gpu}};
    compare(part, Quantity::gpu_model, gpu.model, run_.hardware.gpu_model, Source::siblings);
    const UsualGpu* usual = peers_.usual_gpu(run_, gpu.gpu);
    compare(part, Quantity::vbios, gpu.vbios, usual == nullptr ? "" : usual->vbios, Source::peers);
  }

 private:
  /// Adds a check that warns if `own` differs from `usual`, and passes if `usual` is empty. There is no check
  /// if `own` is empty, or if the criteria demand a value for the setting, since they then give it a check.
  void compare(const Part& part, Quantity setting, const std::string& own, const std::string& usual,
               Source source) {
    if (own.empty() || (criteria_ != nullptr && criteria_->demands_setting(setting))) return;
    if (usual.empty()) {
      // It has nothing to differ from. It still gets a check, which replaces an earlier job's warning.
      facts_.push_back({.part = part, .quantity = setting, .value_text = own, .run = &run_});
    } else {
      facts_.push_back(text_check(&run_, part, setting, own, usual, /*otherwise=*/Status::warn, source));
    }
  }

  const ClassCriteria* criteria_;
  const Peers& peers_;
  const results::RunMetrics& run_;
  std::vector<Check>& facts_;
};

}  // namespace

void add_setting_facts(const Context& context, const results::RunMetrics& run, std::vector<Check>& facts) {
  if (context.criteria != nullptr) {
    for (const Demand& demand : context.criteria->demands) check_demand(run, demand, facts);
  }
  UsualSettings usual(context, run, facts);
  usual.compare_host_settings();
  usual.compare_memory_size();
  for (const GpuRecord& gpu : run.facts.gpus) {
    if (gpu.state == GpuState::ready) usual.compare_gpu(gpu);
  }
}

}  // namespace linksurvey::check
