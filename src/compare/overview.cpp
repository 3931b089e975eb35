#include "linksurvey/compare/overview.hpp"

#include <algorithm>
#include <map>

#include "linksurvey/model/imported.hpp"
#include "linksurvey/support/statistics.hpp"
#include "linksurvey/support/text.hpp"

namespace linksurvey::compare {
namespace {

/// A total within 10% of a possible limit is taken to be limited by it.
constexpr double at_limit_share = 0.9;
/// Copies get less of the DRAM than the processor's own threads do.
constexpr double near_dram_share = 0.75;
/// One rate is clearly higher than another from this ratio on. Healthy copies scatter by up to 3%.
constexpr double clear_ratio = 1.05;

/// Returns the displayed rate of that metric, even if it was disturbed. It is 0 if there is none.
double rate_of(const results::Readings& readings, const MetricKey& key) {
  return std::fmax(0, readings[metric_id(key)].own_rate(key.direction));
}

/// Adds up one rate over the run's GPUs. A GPU that lacks the rate counts as 0.
double sum_over_gpus(const results::RunMetrics& run, const MetricKey& key) {
  double sum = 0;
  for (const results::GpuMetrics& gpu : run.gpus) sum += rate_of(gpu.readings, key);
  return sum;
}

/// Returns each group of two or more GPUs that are under one root port, or were measured to slow each other.
std::vector<GpuList> gpus_that_share(const results::RunMetrics& run) {
  std::vector<GpuList> groups = results::uplink_groups(run);
  std::erase_if(groups, [](const GpuList& gpus) { return gpus.size() < 2; });
  return groups;
}

/// What the node would move if each uplink carried no more than one GPU does alone.
double total_with_one_gpu_per_uplink(const results::RunMetrics& run, Direction direction) {
  std::map<GpuPosition, double> fastest;
  for (const results::GpuMetrics& gpu : run.gpus)
    fastest[gpu.group] = std::max(fastest[gpu.group], rate_of(gpu.readings, {.direction = direction}));
  double total = 0;
  for (const auto& [group, rate] : fastest) total += rate;
  return total;
}

/// Finds the part that limits the node's total, by comparing that total with what each part allows. It tests
/// for the link between the sockets first. Then, if the GPUs keep their rates together, the limit is their
/// own links or the memory. If they slow each other, it is the memory or the uplinks. The result is
/// `undecided` if nothing fits. The table "Limited by" in docs/compare.md lists the evidence for each part.
Bottleneck limit_of_total(const results::RunMetrics& run, Direction direction, const NodeTotal& node) {
  const bool one_gpu = run.gpus.size() == 1;
  const double total = one_gpu ? node.alone : node.together;
  if (total == 0 || node.alone == 0) return Bottleneck::undecided;
  // "Close" is from 90% to 110% of the limit.
  const auto total_is_close_to = [&](double limit) {
    return total >= at_limit_share * limit && total <= (2 - at_limit_share) * limit;
  };
  // Where "far" is the faster, the topology is wrong and near copies cross between the sockets.
  const MetricKey far{
      .scope = one_gpu ? Scope::solo : Scope::node, .placement = Placement::far, .direction = direction};
  if (sum_over_gpus(run, far) > clear_ratio * total) return Bottleneck::socket_link;

  const bool gpus_keep_their_rates = total >= at_limit_share * node.alone;
  if (gpus_keep_their_rates) {
    double pcie_peak = 0;
    for (const results::GpuMetrics& gpu : run.gpus) pcie_peak += link_bytes_per_second(gpu.bottleneck);
    // Each GPU's own link is the limit if the rates alone are healthy for those links.
    if (pcie_peak > 0 && node.alone >= check::thresholds.pcie_floor * pcie_peak) return Bottleneck::link;
    if (total_is_close_to(node.memory)) return Bottleneck::memory;
    // If a survey found no PCIe link, as with C2C, the host link is taken to be the limit. An imported log
    // never shows its links, so there the lack of one means nothing.
    const bool survey_found_no_pcie_link = pcie_peak == 0 && !is_imported(run.facts.node);
    return survey_found_no_pcie_link ? Bottleneck::link : Bottleneck::undecided;
  }
  // Memory is tried before the uplinks, because memory this slow also makes pairs look as if they shared one.
  if (total_is_close_to(node.memory)) return Bottleneck::memory;
  // The uplinks are the limit if the total reaches what they carried in pairs, or what one GPU on each would
  // move.
  if (total >= at_limit_share * node.links ||
      total_is_close_to(total_with_one_gpu_per_uplink(run, direction)))
    return Bottleneck::uplink;
  // The total matches no limit. If it is at least 75% of the memory's rate, memory is still the likely cause.
  // Otherwise a shared uplink is, if there is one. Without the memory's rate the two cannot be told apart.
  if (node.memory == 0) return Bottleneck::undecided;
  if (total >= near_dram_share * node.memory) return Bottleneck::memory;
  return gpus_that_share(run).empty() ? Bottleneck::undecided : Bottleneck::uplink;
}

/// Returns the groups of GPUs that compete for an uplink. Normally the GPUs of such a group have slowed each
/// other in the pair test. There are two exceptions, which depend on `limited_by`, the part that limits the
/// node's total:
/// - If it is the uplinks, but the pair test found no group, the GPUs are grouped by their root port.
/// - If it is the memory, a group without a common root port is left out, because it may share only memory.
std::vector<GpuList> shared_uplinks(const results::RunMetrics& run, Bottleneck limited_by) {
  // Without measured groups, `gpus_that_share` has only the root ports to go by.
  if (run.sharing.empty() && limited_by == Bottleneck::uplink) return gpus_that_share(run);
  std::vector<GpuList> groups;
  for (const SharingGroup& group : run.sharing) {
    const bool may_share_only_memory = limited_by == Bottleneck::memory && group.root_port.empty();
    if (!may_share_only_memory) groups.push_back(group.gpus);
  }
  return groups;
}

/// Returns the job's run with the most tests, because a repeat may have run only some of them. A run that
/// finished is preferred to any that did not.
const results::RunMetrics& fullest_run(const results::JobRuns& job) {
  return **std::ranges::max_element(job, {}, [](const results::RunMetrics* run) {
    return std::pair(run->facts.node.ending == Ending::finished, split(run->facts.node.tests, ",").size());
  });
}

/// Returns `d2h` if downloads are clearly slower than uploads, or if no upload was measured alone. Otherwise
/// it returns `h2d`. It compares the rates together if both directions have one, and else the rates alone.
Direction weaker_direction(const CopyRates& rates) {
  if (std::isnan(rates.alone.h2d)) return Direction::d2h;
  const bool has_together = !std::isnan(rates.together.h2d) && !std::isnan(rates.together.d2h);
  const EachWay& compared = has_together ? rates.together : rates.alone;
  return clear_ratio * compared.d2h < compared.h2d ? Direction::d2h : Direction::h2d;
}

/// Sets the group's `gpus_per_node`, `limited_by` and `shared` to the most common combination among its
/// nodes. Of the nodes with that combination, the one with the median rate becomes `typical_node`. The caller
/// must have set `group.direction`.
void describe_layout(const std::vector<const results::JobRuns*>& jobs, const diagnose::Verdict& verdict,
                     GroupOverview& group) {
  using Layout = std::tuple<int, Bottleneck, std::vector<GpuList>>;  // GPU count, limit and shared uplinks
  using RateAndName = std::pair<double, std::string_view>;
  std::map<Layout, std::vector<RateAndName>> alike;
  for (const results::JobRuns* job : jobs) {
    const results::RunMetrics& run = fullest_run(*job);
    const NodeTotal total = node_total(run, group.direction, *verdict.find(run.facts.node.name));
    const Layout own_layout{static_cast<int>(run.gpus.size()), total.limited_by,
                            shared_uplinks(run, total.limited_by)};
    // The sum only ranks the nodes. It works even if the rate together was not measured, and so is 0.
    alike[own_layout].emplace_back(total.alone + total.together, run.facts.node.name);
  }
  // Take the layout that the most nodes have. In a tie, the one with more GPUs wins.
  auto& [layout, nodes] = *std::ranges::max_element(alike, {}, [](const auto& entry) {
    return std::pair(entry.second.size(), std::get<int>(entry.first));
  });
  std::tie(group.gpus_per_node, group.limited_by, group.shared) = layout;
  std::ranges::sort(nodes);
  group.typical_node = nodes[nodes.size() / 2].second;
}

/// Returns the node's latest surveyed job and its latest imported job, or just the one of them that it has.
std::vector<const results::JobRuns*> latest_survey_and_latest_import(const results::NodeHistory& node) {
  const results::JobRuns* survey = nullptr;
  const results::JobRuns* imported = nullptr;
  for (const results::JobRuns& job : node.jobs) {
    if (is_imported(job.back()->facts.node)) {
      imported = &job;
    } else {
      survey = &job;
    }
  }
  std::vector<const results::JobRuns*> latest{survey, imported};
  std::erase(latest, nullptr);
  return latest;
}

}  // namespace

std::string_view bottleneck_name(Bottleneck bottleneck) {
  const bool is_unknown = bottleneck == Bottleneck::none || bottleneck == Bottleneck::undecided;
  return is_unknown ? "unknown" : name_of(bottleneck);
}

double rate_in_job(const results::JobRuns& job, GpuPosition gpu, const MetricKey& key) {
  double best = unknown_quantity;
  for (const results::RunMetrics* run : job) {
    if (gpu >= std::ssize(run->gpus)) continue;
    const MetricKey stored = results::stored_key(key, run->gpus.size());
    const results::Reading& reading = run->gpus[gpu].readings[metric_id(stored)];
    const double rate = reading.own_rate(key.direction);
    if (reading.availability == results::Availability::measured && rate > 0) best = std::fmax(best, rate);
  }
  return best;
}

CopyRates gpu_rates(const results::JobRuns& job, GpuPosition gpu) {
  CopyRates rates;
  for (const CopyView& view : copy_views) {
    for (const Direction direction : copy_directions)
      (rates.*view.rates)[direction] =
          rate_in_job(job, gpu, {TestKind::copy, view.scope, view.placement, direction});
  }
  return rates;
}

Latency gpu_latency(const results::JobRuns& job, GpuPosition gpu) {
  // A latency is stored as the rate of its reads.
  const auto seconds_from = [&](Placement placement) {
    return latency_seconds_of(rate_in_job(job, gpu, {.test = TestKind::latency, .placement = placement}));
  };
  return {.near = seconds_from(Placement::near), .far = seconds_from(Placement::far)};
}

Latency median_latency(const std::vector<const results::JobRuns*>& jobs) {
  std::vector<double> near;
  std::vector<double> far;
  for (const results::JobRuns* job : jobs) {
    for (const GpuRecord& gpu : fullest_run(*job).facts.gpus) {
      const Latency own = gpu_latency(*job, gpu.gpu);
      if (own.near > 0) near.push_back(own.near);
      if (own.far > 0) far.push_back(own.far);
    }
  }
  return {.near = median(std::move(near)), .far = median(std::move(far))};
}

CopyRates median_rates(const std::vector<const results::JobRuns*>& jobs) {
  CopyRates medians;
  for (const CopyView& view : copy_views) {
    for (const Direction direction : copy_directions) {
      std::vector<double> rates;
      std::vector<double> totals;
      for (const results::JobRuns* job : jobs) {
        double total = 0;
        for (const GpuRecord& gpu : fullest_run(*job).facts.gpus) {
          const double rate =
              rate_in_job(*job, gpu.gpu, {TestKind::copy, view.scope, view.placement, direction});
          if (!std::isnan(rate)) rates.push_back(rate);
          total += rate;
        }
        // One missing rate makes the total NaN, which leaves this node out.
        if (total > 0) totals.push_back(total);
      }
      (medians.*view.rates)[direction] = median(std::move(rates));
      // The sum of the rates together is `node_total`, and that of the rates alone is `sum_alone`. The sum of
      // the far rates is not kept.
      if (view.placement != Placement::near) continue;
      EachWay& sum = view.scope == Scope::node ? medians.node_total : medians.sum_alone;
      sum[direction] = median(std::move(totals));
    }
  }
  return medians;
}

NodeTotal node_total(const results::RunMetrics& run, Direction direction,
                     const diagnose::NodeVerdict& verdict) {
  NodeTotal node{.together = sum_over_gpus(run, {.scope = Scope::node, .direction = direction}),
                 .alone = sum_over_gpus(run, {.scope = Scope::solo, .direction = direction})};
  node.links = node.alone;
  // For GPUs that share an uplink, the rate of that uplink replaces the sum of their rates alone.
  for (const SharingGroup& group : run.sharing) {
    node.links += direction == Direction::h2d ? group.h2d_bytes_per_second : group.d2h_bytes_per_second;
    for (const GpuPosition gpu : group.gpus)
      node.links -= rate_of(run.gpus[gpu].readings, {.direction = direction});
  }
  // An upload reads host memory, and a download writes it. Only NUMA nodes that are near some GPU count.
  const Variant like_the_copy = direction == Direction::h2d ? Variant::read : Variant::write_nt;
  for (std::size_t index = 0; index < run.memories.size(); ++index) {
    if (std::ranges::count(run.facts.gpus, run.facts.numa_nodes[index].os_index, &GpuRecord::near_numa) > 0)
      node.memory += rate_of(run.memories[index], {.test = TestKind::host_memory, .variant = like_the_copy});
  }
  // Take the limit from the verdict's follow-up experiments, or else work it out from the totals. An imported
  // log skips the verdict: it has no such experiments, and any in the verdict are from a survey of its node.
  if (!is_imported(run.facts.node)) node.limited_by = verdict.bottleneck_of_slow_copies();
  if (node.limited_by == Bottleneck::none) node.limited_by = limit_of_total(run, direction, node);
  return node;
}

std::vector<GroupOverview> overview_of(const results::ResultSet& results, const diagnose::Verdict& verdict) {
  std::map<std::pair<std::string, results::HardwareClass>, std::vector<const results::JobRuns*>>
      jobs_by_group;
  for (const results::NodeHistory& node : results.nodes()) {
    if (verdict.find(node.name) == nullptr) continue;
    // Imported runs have a hardware class of their own, so they form separate groups.
    for (const results::JobRuns* job : latest_survey_and_latest_import(node)) {
      const results::RunMetrics& run = fullest_run(*job);
      if (!run.gpus.empty()) jobs_by_group[{run.facts.node.partition, run.hardware}].push_back(job);
    }
  }
  std::vector<GroupOverview> groups;
  for (const auto& [key, jobs] : jobs_by_group) {
    GroupOverview& group = groups.emplace_back(GroupOverview{.partition = key.first, .hardware = key.second});
    for (const results::JobRuns* job : jobs) group.nodes.push_back(job->back()->facts.node.name);
    group.rates = median_rates(jobs);
    group.latency = median_latency(jobs);
    group.beside = beside_rates(jobs);
    group.direction = weaker_direction(group.rates);
    describe_layout(jobs, verdict, group);
  }
  return groups;
}

}  // namespace linksurvey::compare
