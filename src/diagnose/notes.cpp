#include "notes.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "advice.hpp"
#include "catalog.hpp"
#include "rates.hpp"
#include "wording.hpp"

namespace linksurvey::diagnose {
namespace {

using check::Check;

/// A class's level varies far less than one node's rate, so even a loss of 2.5% is not noise.
constexpr double notable_loss_of_class = 0.025;

/// Returns a finding that is for information only, and so has the severity `pass`.
Finding info_finding(FindingCode code, GpuList gpus, std::string seen) {
  return {.code = code,
          .severity = Status::pass,
          .gpus = std::move(gpus),
          .seen = std::move(seen),
          .next_step = std::string(catalog_entry(code).next_step.for_card)};
}

/// Says which link the GPUs share, what it carries, and which other devices are on it.
std::string sharing_words(const SharingGroup& group) {
  const std::string link =
      group.root_port.empty() ? "a link that the topology does not show" : "root port " + group.root_port;
  std::string words = fmt::format("they share {}: two at a time move {} h2d in total", link,
                                  rate_words(group.h2d_bytes_per_second));
  if (group.neighbours.empty()) return words;
  std::vector<std::string> devices;
  devices.reserve(group.neighbours.size());
  for (const Neighbour& device : group.neighbours)
    devices.push_back(fmt::format("{} ({})", device.description, device.pci));
  return fmt::format("{}; also on it: {}", words, fmt::join(devices, ", "));
}

/// Notes each group of GPUs that were measured to share an uplink.
void note_shared_uplinks(const check::NodeTable& table, std::vector<Finding>& findings) {
  const results::RunMetrics& run = *table.hardware;
  for (const SharingGroup& group : run.sharing) {
    // Skip a hidden uplink on a socket with slow memory, because that also makes GPUs slow each other.
    const bool is_hidden = group.root_port.empty();
    if (is_hidden && has_slow_memory(table, run.facts.gpus[group.gpus.front()].socket)) continue;
    Finding finding = info_finding(FindingCode::shared_uplink, group.gpus, sharing_words(group));
    finding.hop = common_hop(run, group.gpus);
    finding.metric = {TestKind::copy, Scope::pair, Placement::near, Direction::h2d};
    finding.measured = group.h2d_bytes_per_second;
    findings.push_back(std::move(finding));
  }
}

/// Whether the rate was low enough to fail in one run of its job, and not in the run that counts.
bool had_dip(const Check& check) {
  if (check.quantity != check::Quantity::rate || check::is_latency(check)) return false;
  return check.lowest_run < check.fail.value && !check.is_low();
}

/// Notes the rate that dipped furthest under its limit in the node's latest job, if any did.
void note_deepest_dip(const check::NodeTable& table, std::vector<Finding>& findings) {
  const auto share_of_limit = [](const Check& check) { return check.lowest_run / check.fail.value; };
  const Check* deepest = nullptr;
  for (const Check& check : table.checks) {
    if (!had_dip(check) || check.run->job != table.job->front()->job) continue;
    if (deepest == nullptr || share_of_limit(check) < share_of_limit(*deepest)) deepest = &check;
  }
  if (deepest == nullptr) return;
  Finding& finding = findings.emplace_back(
      info_finding(FindingCode::dip, check::gpus_of(*deepest),
                   fmt::format("{} was {} in one run of the job, under the limit of {}, and {} in another",
                               check::quantity_name(*deepest), exact_rate_words(deepest->lowest_run),
                               exact_rate_words(deepest->fail.value), exact_rate_words(deepest->value))));
  finding.metric = key_of(*deepest);
  finding.measured = deepest->lowest_run;
  finding.expected = deepest->fail.reference;
  finding.reference = deepest->fail.source;
}

/// Notes that the class's level for a copy alone from near memory is 2.5% or more under its best. For
/// example, it fell from 55.5 to 53.5 GB/s after a new driver. The class must have five nodes or more, and
/// only the level of GPU 0 is looked at. If both directions fell, only the upload is noted. There is no note
/// if a finding already blames the whole class.
void note_small_loss_of_class(const check::NodeTable& table, std::vector<Finding>& findings) {
  if (table.hardware->gpus.empty()) return;
  const check::Levels* levels = table.peers->levels_of(*table.hardware, {check::Part::gpu, {GpuPosition{0}}});
  if (levels == nullptr || std::ranges::any_of(findings, &Finding::class_wide)) return;
  for (const Direction direction : copy_directions) {
    const check::Level& level = (*levels)[near_copy(direction)];
    const bool has_few_nodes = level.nodes < check::thresholds.nodes_for_scatter;
    const bool is_near_its_best = level.level > (1 - notable_loss_of_class) * level.best;
    if (has_few_nodes || is_near_its_best) continue;
    Finding& finding = findings.emplace_back(info_finding(
        FindingCode::class_slow, {},
        fmt::format("on similar nodes, copy {} alone near is {}, and was {} in job {}", name_of(direction),
                    rate_words(level.level), rate_words(level.best), level.best_in->job)));
    const std::string changes = changes_between(*level.best_in, *table.peers);
    finding.suspected = changes.empty()
                            ? std::string(catalog_entry(FindingCode::class_slow).suspected.for_card)
                            : "an update: " + changes;
    finding.metric = all_metrics()[near_copy(direction)];
    finding.measured = level.level;
    finding.expected = level.best;
    finding.reference = check::Source::past;
    finding.class_wide = true;
    return;
  }
}

}  // namespace

void add_notes(const check::NodeTable& table, std::vector<Finding>& findings) {
  note_shared_uplinks(table, findings);
  note_deepest_dip(table, findings);
  note_small_loss_of_class(table, findings);
}

}  // namespace linksurvey::diagnose
