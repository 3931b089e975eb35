#include "classes.hpp"

#include <algorithm>
#include <ranges>
#include <unordered_set>

#include "linksurvey/results/link_path.hpp"
#include "linksurvey/support/in_parallel.hpp"
#include "linksurvey/support/statistics.hpp"

namespace linksurvey::check {
namespace {

using results::RunMetrics;
using Member = Classes::Member;
using PartValues = Classes::PartValues;
using Members = std::vector<const Member*>;

/// The interquartile range of a normal distribution, in standard deviations.
constexpr double normal_interquartile_range = 1.35;

/// Returns the number of each job's batch. A new batch starts with the first job that surveys some node
/// again. For example, jobs on n1, n2, n1 and n3 give 0, 0, 1 and 1.
std::vector<std::size_t> batches_of(const std::vector<results::Job>& jobs) {
  std::vector<std::size_t> batches;
  std::size_t batch = 0;
  std::unordered_set<std::string_view> surveyed;
  for (const results::Job& job : jobs) {
    const auto is_surveyed = [&](const RunMetrics* run) { return surveyed.contains(run->facts.node.name); };
    if (std::ranges::any_of(job.runs, is_surveyed)) {
      ++batch;
      surveyed.clear();
    }
    for (const RunMetrics* run : job.runs) surveyed.insert(run->facts.node.name);
    batches.push_back(batch);
  }
  return batches;
}

// A fault can make some of a node's rates too high, and those must not raise the level. The next three
// functions each find one such fault. Their remedies differ, because the faults affect different rates.

/// If a node's near and far memory are swapped, its far rates are too high. They would raise the level and
/// fail healthy peers, so they are dropped. Its near rates are too low, so it also counts as having a weak
/// GPU.
void drop_far_values_if_swapped(Member& member) {
  const auto is_swapped = [](const PartValues& entry) {
    return entry.part.kind == Part::gpu &&
           near_over_far([&](MetricId id) { return entry.values[id]; }) < thresholds.least_near_over_far;
  };
  if (std::ranges::none_of(member.parts, is_swapped)) return;
  member.has_weak_gpu = true;
  for (PartValues& entry : member.parts) {
    for (MetricId id = 0; id < metric_count; ++id) {
      if (all_metrics()[id].placement == Placement::far) entry.values[id] = NAN;
    }
  }
}

/// A GPU that slows down in the soak leaves more bandwidth to the other GPUs of its socket. Their high rates
/// would raise the level and fail healthy peers. So each GPU counts with at most the mean of its socket.
/// For example, soaks of 40 and 100 GB/s count as 40 and 70.
void cap_soaks_at_mean_of_socket(Member& member) {
  const NodeResult& node = member.hardware->facts;
  std::vector<float> soaks;  // By the GPU's position, and 0 for one without a result
  for (const PartValues& entry : member.parts) {
    if (entry.part.kind == Part::gpu) soaks.push_back(std::fmax(0.0F, entry.values[soak_metric()]));
  }
  for (PartValues& entry : member.parts) {
    float& soak = entry.values[soak_metric()];
    if (entry.part.kind != Part::gpu || std::isnan(soak)) continue;
    const GpuList gpus_on_socket = gpus_of_socket(node, node.gpus[entry.part.gpus.front()].socket);
    float total = 0;
    for (const GpuPosition gpu : gpus_on_socket) total += soaks[gpu];
    soak = std::min(soak, total / static_cast<float>(gpus_on_socket.size()));
  }
}

/// Whether a GPU of the node was lost or disturbed, or is over 12% slower than another of its GPUs.
/// `level_among` leaves such a node out of the levels of GPUs together.
bool has_weak_gpu(const Member& member) {
  const auto is_lost = [](const GpuRecord& gpu) {
    return gpu.state != GpuState::ready || gpu.was_disturbed();
  };
  if (std::ranges::any_of(member.hardware->facts.gpus, is_lost)) return true;
  for (const MetricKey& key : basic_near_rates) {
    double lowest = unknown_quantity;
    double highest = unknown_quantity;
    for (const PartValues& entry : member.parts) {
      lowest = std::fmin(lowest, entry.values[metric_id(key)]);
      highest = std::fmax(highest, entry.values[metric_id(key)]);
    }
    if (lowest < (1 - thresholds.widest_steady_gap) * highest) return true;
  }
  return false;
}

/// The value that the node contributed after its previous job, or NaN.
float earlier_value(const Member* earlier, const Part& part, MetricId id) {
  if (earlier == nullptr) return NAN;
  const auto found = std::ranges::find(earlier->parts, part, &PartValues::part);
  return found == earlier->parts.end() ? NAN : found->values[id];
}

/// Returns what the node contributes to its class after its current job: its links, and the latest value of
/// each rate that is compared with peers. If a GPU seems faster than its link, the node contributes no
/// rates. `earlier` is the same node after its previous job, or null.
Member member_of(const History& history, const Member* earlier) {
  const RunMetrics& hardware = history.hardware();
  Member member{.hardware = &hardware};
  for (const GpuRecord& gpu : hardware.facts.gpus)
    member.links.push_back(results::link_path(hardware, gpu.gpu).trained);
  const auto cannot_be_right = [&](const GpuRecord& gpu) { return exceeds_own_link(hardware, gpu); };
  if (std::ranges::any_of(hardware.facts.gpus, cannot_be_right)) return member;

  std::vector<Part> parts = parts_of(hardware);
  member.parts.reserve(parts.size());
  for (Part& part : parts) {
    MetricValues values;
    MetricSet on_busy_host;
    for (const MetricId id : metrics_of(part.kind)) {
      if (history.request(id).run == nullptr || !is_compared_with_peers(part.kind, id)) continue;
      const Latest latest = history.latest(part, {.metric = id});
      if (latest.run == nullptr || !is_comparable(*latest.run, part)) continue;
      values[id] = static_cast<float>(latest.result.value);
      // A rate from a busy host should not lower the level for other nodes. So the node keeps its earlier
      // value, if it has one and that is higher.
      on_busy_host[id] = was_host_busy(latest.run->facts, latest.result);
      if (on_busy_host[id]) values[id] = std::fmax(values[id], earlier_value(earlier, part, id));
    }
    member.parts.push_back({std::move(part), values, on_busy_host});
  }
  member.has_weak_gpu = has_weak_gpu(member);
  drop_far_values_if_swapped(member);
  cap_soaks_at_mean_of_socket(member);
  return member;
}

/// Returns the level, median and scatter of the nodes' values for one rate, and reorders `values`. With under
/// five nodes the scatter is 0. `pool_scatter` later replaces the scatter.
Level level_of(std::vector<float>& values) {
  Level level{.level = upper_quartile(values), .nodes = static_cast<int>(values.size())};
  const auto sorted_at = [&](std::size_t index) {
    std::ranges::nth_element(values, values.begin() + static_cast<std::ptrdiff_t>(index));
    return values[index];
  };
  level.median = sorted_at(values.size() / 2);
  if (level.nodes < thresholds.nodes_for_scatter) return level;
  // The scatter comes from the interquartile range. Slow nodes would widen that range, so it is capped at a
  // multiple of the distance from the median to the upper quartile.
  const float lower_quartile = sorted_at(values.size() / 4);
  const float widest_range =
      static_cast<float>(thresholds.widest_lower_quartile) * (level.level - level.median);
  const float range = std::min(level.level - lower_quartile, widest_range);
  level.scatter = static_cast<float>(range / level.level / normal_interquartile_range);
  return level;
}

/// Gives all parts the same scatter for a metric, namely the median of their scatters. Otherwise a fault that
/// many nodes have in one slot would widen the limit for that slot.
void pool_scatter(Peers& peers) {
  std::map<std::pair<Shape, MetricId>, std::vector<Level*>> alike;
  for (auto& [key, levels] : peers.levels) {
    for (const MetricId id : metrics_of(key.second.kind)) {
      if (levels[id].nodes >= thresholds.nodes_for_scatter) alike[{key.first, id}].push_back(&levels[id]);
    }
  }
  for (const auto& [key, levels] : alike) {
    const auto own = std::views::transform(levels, &Level::scatter);
    const auto pooled = static_cast<float>(median({own.begin(), own.end()}));
    for (Level* level : levels) level->scatter = pooled;
  }
}

struct NodeValues {
  const PartValues* part;
  bool has_weak_gpu;
};

/// Returns the level of one metric from the values that count for it, and reorders `values`. With few nodes
/// and a noisy test, the upper quartile is just the luckiest run, so the level is then the median.
Level level_of_metric(MetricId id, std::vector<float>& values) {
  Level level = level_of(values);
  const bool varies = spec_of(all_metrics()[id].test).repeatability != Repeatability::steady;
  if (varies && level.nodes < thresholds.nodes_for_quartile) level.level = level.median;
  return level;
}

/// Adds the values of busy hosts to `values`, which holds those of quiet hosts. A value that is over 5% under
/// the level of the quiet hosts is left out. The load may have slowed it, and it would then lower the level
/// and widen the gap, so that a faulty node could pass. The other values are as good as any.
void add_values_of_busy_hosts(MetricId id, const std::vector<float>& on_busy_hosts,
                              std::vector<float>& values) {
  if (on_busy_hosts.empty()) return;
  const double quiet_level = values.empty() ? 0 : level_of_metric(id, values).level;
  for (const float value : on_busy_hosts) {
    if (value >= (1 - thresholds.least_warning_gap) * quiet_level) values.push_back(value);
  }
}

/// The level of one metric. When GPUs run at the same time, a weak GPU leaves more bandwidth to the
/// others, which are then faster than on a healthy node. So nodes with a weak GPU count for such rates only
/// if there are no other nodes. If no node has a value, the level is NaN. `scratch` only saves allocations.
Level level_among(const std::vector<NodeValues>& nodes, MetricId id, std::vector<float>& scratch) {
  const auto has_value = [&](const NodeValues& node) { return node.part->values[id] > 0; };
  const auto is_healthy = [&](const NodeValues& node) { return has_value(node) && !node.has_weak_gpu; };
  const auto nodes_with_value = static_cast<int>(std::ranges::count_if(nodes, has_value));
  if (nodes_with_value == 0) return {};
  const bool only_healthy = all_metrics()[id].scope != Scope::solo && std::ranges::any_of(nodes, is_healthy);
  scratch.clear();
  std::vector<float> on_busy_hosts;
  for (const NodeValues& node : nodes) {
    const bool counts = only_healthy ? is_healthy(node) : has_value(node);
    if (!counts) continue;
    std::vector<float>& values = node.part->on_busy_host[id] ? on_busy_hosts : scratch;
    values.push_back(node.part->values[id]);
  }
  add_values_of_busy_hosts(id, on_busy_hosts, scratch);
  Level level = level_of_metric(id, scratch);
  level.nodes = nodes_with_value;
  return level;
}

/// Fills `peers.levels` with the level of each rate of each part. `earlier` is the same class after an
/// earlier batch, or null. It supplies the best level that each rate has had.
void find_levels(const Members& members, const Peers* earlier, Peers& peers) {
  std::map<std::pair<Shape, Part>, std::vector<NodeValues>> by_part;
  for (const Member* member : members) {
    for (const PartValues& entry : member->parts) {
      const Shape shape = shape_of(*member->hardware, entry.part.kind);
      by_part[{shape, entry.part}].push_back({&entry, member->has_weak_gpu});
    }
  }
  // Start from the earlier levels, so that a part's best one is kept even while no node has a value for
  // it.
  if (earlier != nullptr) peers.levels = earlier->levels;
  std::vector<float> scratch;
  for (const auto& [key, nodes] : by_part) {
    Levels& levels = peers.levels[key];
    for (const MetricId id : metrics_of(key.second.kind)) {
      const Level before = levels[id];
      Level& level = levels[id];
      level = level_among(nodes, id, scratch);
      const bool was_better = before.best > 0 && (std::isnan(level.level) || level.level < before.best);
      level.best = was_better ? before.best : level.level;
      level.best_in = was_better ? before.best_in : &peers;
    }
  }
  pool_scatter(peers);
}

/// The most common text, or empty text if fewer than `least` nodes have it. A tie goes to the text that sorts
/// last, which is usually the newer version.
std::string most_common(const std::vector<std::string>& texts, int least) {
  std::map<std::string_view, int> counts;
  for (const std::string& text : texts) {
    if (!text.empty()) ++counts[text];
  }
  std::string_view common;
  int count_to_match = least;
  for (const auto& [text, count] : counts) {
    if (count < count_to_match) continue;
    count_to_match = count;
    common = text;
  }
  return std::string(common);
}

/// Returns what the GPU at this position has on most of the members, which must all have the same shape. A
/// VBIOS is usual only if at least two nodes have it.
UsualGpu usual_gpu_at(std::size_t position, const Members& members) {
  std::vector<std::string> addresses;
  std::vector<std::string> vbioses;
  std::vector<PcieLink> links;
  for (const Member* member : members) {
    addresses.push_back(member->hardware->facts.gpus[position].pci);
    vbioses.push_back(member->hardware->facts.gpus[position].vbios);
    if (member->links[position].known()) links.push_back(member->links[position]);
  }
  UsualGpu usual{.pci = most_common(addresses, /*least=*/1),
                 .vbios = most_common(vbioses, /*least=*/2),
                 .nodes = members.size()};
  if (links.empty()) return usual;
  usual.nodes_with_link = static_cast<int>(links.size());
  usual.link = upper_quartile(links, link_bytes_per_second);
  std::ranges::sort(links, {}, link_bytes_per_second);
  usual.median_link = links[links.size() / 2];
  return usual;
}

/// Fills `peers.gpus` with the usual GPU at each position, and `peers.cards_by_partition` with the usual
/// number of cards.
void find_usual_gpus(const Members& members, Peers& peers) {
  std::map<Shape, Members> by_shape;
  std::map<std::string, std::vector<std::size_t>> cards;
  for (const Member* member : members) {
    by_shape[shape_of(*member->hardware)].push_back(member);
    const RunMetrics& run = *member->hardware;
    // A run that did not finish, or an imported log that could not be read, may not list all cards.
    const bool lists_all_cards = !run.gpus.empty() && run.facts.node.ending == Ending::finished;
    if (lists_all_cards) cards[run.facts.node.partition].push_back(results::card_addresses(run).size());
  }
  for (auto& [partition, counts] : cards) {
    peers.cards_by_partition[partition] = {.cards = upper_quartile(counts), .nodes = counts.size()};
  }
  for (const auto& [shape, alike] : by_shape) {
    for (std::size_t position = 0; position < shape.gpus; ++position)
      peers.gpus[shape].push_back(usual_gpu_at(position, alike));
  }
}

/// Fills `peers.settings` with the most common value of each setting, and `peers.memory_bytes` with the
/// median memory size.
void find_usual_settings(const Members& members, Peers& peers) {
  // The first node only supplies the names of the settings. Their values are replaced below.
  peers.settings = settings_of(*members.front()->hardware);
  std::vector<std::vector<std::string>> values(peers.settings.size());
  std::vector<std::uint64_t> memory_sizes;
  for (const Member* member : members) {
    for (std::size_t index = 0; HostSetting & setting : settings_of(*member->hardware))
      values[index++].push_back(std::move(setting.value));
    memory_sizes.push_back(member->hardware->facts.node.memory_bytes);
  }
  // A node without peers sets its own usual values, so that a later change on that node can be reported.
  const int least = members.size() == 1 ? 1 : 2;
  for (std::size_t index = 0; index < values.size(); ++index)
    peers.settings[index].value = most_common(values[index], least);
  // The memory size differs a little on every node, so use the median and not the most common value.
  std::ranges::sort(memory_sizes);
  if (members.size() > 2) peers.memory_bytes = memory_sizes[members.size() / 2];
}

}  // namespace

Classes::Key Classes::key_of(const RunMetrics& run) {
  // If the GPU model is unknown, as in some imported logs, nodes are peers only within one partition.
  return {run.hardware, run.hardware.gpu_model.empty() ? run.facts.node.partition : ""};
}

Classes::Classes(const results::ResultSet& fleet) : batch_of_job_(batches_of(fleet.jobs())) {
  // First find what each node contributes after each of its jobs. Then group that by class.
  std::vector<std::vector<Member>> by_node(fleet.nodes().size());
  in_parallel(by_node.size(), [&](std::size_t node) {
    for (History history(fleet, fleet.nodes()[node]); history.advance();) {
      std::vector<Member>& members = by_node[node];
      const bool had_same_class =
          !members.empty() && members.back().hardware->hardware == history.hardware().hardware;
      Member& member = members.emplace_back(member_of(history, had_same_class ? &members.back() : nullptr));
      member.node = node;
      member.job = history.job(history.current_job()).front()->job;
    }
  });
  std::map<Key, Members> by_class;
  for (const std::vector<Member>& members : by_node) {
    for (const Member& member : members) by_class[key_of(*member.hardware)].push_back(&member);
  }
  for (auto& [key, members] : by_class) add_class(fleet, key, std::move(members));
}

/// Replays the jobs of one class in order, and stores its peers as they were after each batch. At any time,
/// a node counts with its latest job up to then.
void Classes::add_class(const results::ResultSet& fleet, const Key& key, Members members) {
  std::ranges::stable_sort(members, {}, &Member::job);
  std::map<std::size_t, const Member*> latest;  // By node
  const Peers* earlier = nullptr;
  double new_results = 0;
  for (std::size_t index = 0; index < members.size(); ++index) {
    const Member& member = *members[index];
    latest[member.node] = &member;
    ++new_results;
    const std::size_t batch = batch_of_job_[member.job];
    const bool is_last = index + 1 == members.size();
    // Compute the levels at the end of each batch, but skip batches that changed too few nodes.
    const bool ends_batch = is_last || batch_of_job_[members[index + 1]->job] != batch;
    const bool changed_enough =
        is_last || new_results >= thresholds.share_worth_new_levels * static_cast<double>(latest.size());
    if (!ends_batch || !changed_enough) continue;

    const auto all = std::views::values(latest);
    const Members now(all.begin(), all.end());
    Peers& peers = by_batch_[key][batch];
    peers.job = fleet.jobs()[member.job].id;
    peers.nodes = now.size();
    find_levels(now, earlier, peers);
    find_usual_gpus(now, peers);
    find_usual_settings(now, peers);
    earlier = &peers;
    new_results = 0;
  }
}

const Peers& Classes::peers_of(const History& history) const {
  const std::map<std::size_t, Peers>& by_batch = by_batch_.at(key_of(history.hardware()));
  if (history.is_at_end()) return by_batch.rbegin()->second;
  const std::size_t batch = batch_of_job_[history.job(history.current_job()).front()->job];
  // Not every batch is stored, so take the latest one up to this job's. A class's first batch always is.
  return std::prev(by_batch.upper_bound(batch))->second;
}

const Peers* Classes::peers_at(const RunMetrics& hardware, const RunMetrics& run) const {
  const std::size_t batch = batch_of_job_[run.job];
  const bool is_newest_batch = batch == batch_of_job_.back();
  if (is_newest_batch) return nullptr;
  const std::map<std::size_t, Peers>& by_batch = by_batch_.at(key_of(hardware));
  const auto after = by_batch.upper_bound(batch);
  const bool had_no_peers_yet = after == by_batch.begin();
  const bool are_todays_peers = after == by_batch.end();
  return had_no_peers_yet || are_todays_peers ? nullptr : &std::prev(after)->second;
}

}  // namespace linksurvey::check
