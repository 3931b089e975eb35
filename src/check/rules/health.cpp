// Rules on what the GPU reports of its own health.

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "finding_specs.hpp"
#include "linksurvey/support/text.hpp"

namespace linksurvey::check {
namespace {

/// Those that DCGM's health watch fails: memory, NVLink, falling off the bus, and the GPU's own processor.
/// Most others come from a faulty application.
constexpr auto fatal_xids =
    std::to_array<std::string_view>({"48", "64", "74", "79", "95", "119", "120", "140"});
/// The driver's own capping of power and heat is routine. These are the hardware's last resort.
constexpr auto hardware_slowdowns =
    std::to_array<std::string_view>({"hw-slowdown", "hw-thermal", "power-brake"});

bool lists_any(const std::string& list, std::span<const std::string_view> wanted) {
  const std::vector<std::string> items = split(list, ",");
  return std::ranges::find_first_of(items, wanted) != items.end();
}

struct Symptom {
  Severity severity;
  std::string seen;
  std::string_view suspected;
  std::string_view next_step;
};

/// The gravest first.
std::vector<Symptom> symptoms_of(const GpuRecord& gpu) {
  constexpr std::string_view memory = "failing GPU memory";
  constexpr std::string_view reset =
      "reset the GPU or reboot, and run this node again; if it comes back, give the card to the vendor";
  const GpuHealth& health = gpu.health;
  std::vector<Symptom> found;
  if (health.remap_failed > 0)
    found.push_back({Severity::fail, "a row remap has failed", memory, "give the card to the vendor"});
  if (health.ecc_uncorrected > 0) {
    found.push_back(
        {Severity::fail, fmt::format("uncorrected ECC errors: {}", health.ecc_uncorrected), memory, reset});
  }
  if (health.remap_pending > 0)
    found.push_back({Severity::fail, "a row remap waits for a reset", memory, reset});
  if (health.xid_count > 0) {
    found.push_back({lists_any(health.xids, fatal_xids) ? Severity::fail : Severity::warn,
                     fmt::format("Xid {} during the run", health.xids), "a faulty GPU or driver",
                     "read the Xid lines in dmesg, reboot, and run this node again"});
  }
  if (lists_any(gpu.throttle_reasons, hardware_slowdowns)) {
    const std::string heat =
        health.temperature_celsius > 0 ? fmt::format(", at up to {:.0f} C", health.temperature_celsius) : "";
    found.push_back({Severity::warn,
                     fmt::format("the hardware slowed it down ({}){}", gpu.throttle_reasons, heat),
                     "its cooling or its power supply", "check the fans, the airflow and the power cables"});
  }
  if (health.c2c_links_up >= 0 && health.c2c_links_up < health.c2c_links) {
    found.push_back({Severity::warn,
                     fmt::format("only {} of its {} C2C links are up", health.c2c_links_up, health.c2c_links),
                     "the module or its firmware", "compare nvidia-smi c2c -s with a good node"});
  }
  return found;
}

void find_unhealthy_gpus(RuleContext& context) {
  for (const ExaminedGpu& gpu : context.gpus()) {
    const std::vector<Symptom> symptoms = symptoms_of(*gpu.record);
    if (symptoms.empty()) continue;
    const Symptom& gravest = symptoms.front();
    context.report(
        {.code = FindingCode::gpu_health,
         .severity = gravest.severity,
         .gpus = {gpu.position},
         .seen = fmt::format("{}", fmt::join(symptoms | std::views::transform(&Symptom::seen), "; ")),
         .suspected = std::string(gravest.suspected),
         .next_step = std::string(gravest.next_step),
         .count = std::ssize(symptoms)});
  }
}

}  // namespace

std::vector<FindingSpec> health_findings() {
  // Like a link's errors, these may come only under a long load, and only NVML shows them.
  return {{.code = FindingCode::gpu_health,
           .title = "GPU reports a fault",
           .rule = find_unhealthy_gpus,
           .evidence = Evidence::breakdown,
           .retest = Retest::link_counters}};
}

}  // namespace linksurvey::check
