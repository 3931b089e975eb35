#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <ranges>

#include "linksurvey/output/overview_output.hpp"
#include "linksurvey/support/text.hpp"
#include "linksurvey/support/text_table.hpp"
#include "words.hpp"

namespace linksurvey::output {
namespace {

/// A wider matrix would not fit a terminal, so it is split into several tables.
constexpr int most_partners_in_a_table = 12;
constexpr std::size_t serial_columns = 19;
constexpr std::size_t job_columns = 26;
constexpr std::size_t most_jobs = 24;

/// Empty for a GPU that was measured as planned.
std::string_view state_text(const GpuRecord& gpu) {
  if (gpu.was_disturbed()) return "disturbed";
  return gpu.state == GpuState::ready ? "" : name_of(gpu.state);
}

/// Returns a table of each GPU's link and copy rates. The GPUs are those of the job's last run, and each rate
/// is the best of all the job's runs.
std::string gpus_text(const results::JobRuns& job) {
  const results::RunMetrics& run = *job.back();
  std::vector<TextRow> rows{{"GPU", "PCI", "link", "alone", "together", "far", "serial", "state"}};
  for (const GpuRecord& gpu : run.facts.gpus) {
    TextRow row{std::to_string(gpu.gpu), gpu.pci, host_link_text(gpu, run.gpus[gpu.gpu].bottleneck)};
    const compare::CopyRates rates = compare::gpu_rates(job, gpu.gpu);
    for (const compare::CopyView& view : compare::copy_views) row.push_back(each_way_text(rates.*view.rates));
    row.push_back(clipped(gpu.serial, serial_columns));
    row.emplace_back(state_text(gpu));
    rows.push_back(std::move(row));
  }
  return table_text(rows);
}

/// Returns a table of each GPU's latency, sensors and error counts, or nothing if none of them is known.
std::string health_text(const results::JobRuns& job) {
  // A negative count means that it is not known.
  const auto count = [](std::int64_t value) { return value < 0 ? "" : std::to_string(value); };
  const auto with_unit = [](double value, std::string_view unit) {
    return std::isnan(value) ? "" : fmt::format("{:.0f} {}", value, unit);
  };
  std::vector<TextRow> rows{
      {"GPU", "latency", "hottest", "most power", "uncorrected ECC", "remapped rows", "Xids"}};
  for (const GpuRecord& gpu : job.back()->facts.gpus) {
    const GpuHealth& health = gpu.health;
    rows.push_back({std::to_string(gpu.gpu), latency_text(compare::gpu_latency(job, gpu.gpu)),
                    with_unit(health.temperature_celsius, "C"), with_unit(health.power_watts, "W"),
                    count(health.ecc_uncorrected), count(health.remapped_rows), count(health.xid_count)});
  }
  const auto has_a_value = [](const TextRow& row) {
    return std::ranges::any_of(row | std::views::drop(1),
                               [](const std::string& cell) { return !cell.empty(); });
  };
  // The first row holds the headings, and the first cell of each row the GPU's number.
  return std::ranges::any_of(rows | std::views::drop(1), has_a_value) ? '\n' + table_text(rows) : "";
}

/// Returns a matrix of each GPU's rate while each other GPU copies too, in the slower direction. It is empty
/// if no pairs were measured. `gpus` is the number of GPUs in the node.
std::string pairs_text(const std::vector<Measurement>& pairs, int gpus) {
  if (pairs.empty()) return {};
  std::map<std::pair<int, int>, EachWay> rates;
  for (const Measurement& row : pairs) rates[{row.gpu, row.partner}][row.direction] = row.bytes_per_second;
  std::string text =
      "\nPairs: the GB/s of each row's GPU while the column's GPU copies too, in its slower direction\n";
  for (int first = 0; first < gpus; first += most_partners_in_a_table) {
    // Row 0 holds the headings, and row `gpu + 1` the rates of that GPU. Each partner adds a column.
    std::vector<TextRow> rows{{"beside"}};
    for (int gpu = 0; gpu < gpus; ++gpu) rows.push_back({fmt::format("GPU {}", gpu)});
    for (int partner = first; partner < std::min(gpus, first + most_partners_in_a_table); ++partner) {
      rows.front().push_back(std::to_string(partner));
      for (int gpu = 0; gpu < gpus; ++gpu) {
        const EachWay& both = rates[{gpu, partner}];
        rows[gpu + 1].push_back(rate_text(std::fmin(both.h2d, both.d2h)));
      }
    }
    text += table_text(rows);
  }
  return text;
}

/// Lists the NICs or the drives on the GPU's uplink, such as "mlx5_0 (gen5x16), mlx5_1 (gen5x16)".
std::string neighbours_text(const NodeResult& node, GpuPosition gpu, Variant kind) {
  std::vector<std::string> devices;
  for (const Neighbour* device : results::neighbours_of(node, gpu, kind)) {
    devices.push_back(device->name.empty() ? device->pci : device->name);
    if (device->link.known()) devices.back() += fmt::format(" ({})", link_name(device->link));
  }
  return printable(fmt::format("{}", fmt::join(devices, ", ")));
}

/// Returns a table of the `beside` tests, with a row for each GPU and each load that it has: a NIC, a drive
/// or the user's command. It is empty if no GPU has one.
std::string beside_text(const results::JobRuns& job) {
  const NodeResult& node = job.back()->facts;
  std::vector<TextRow> rows{{"GPU", "load", "GPU's rate", "load's rate", "load alone", "devices"}};
  for (const GpuRecord& gpu : node.gpus) {
    for (const compare::BesideRates& beside : compare::beside_rates({&job}, gpu.gpu)) {
      if (beside.state == compare::BesideState::absent) continue;
      const bool is_measured = beside.state == compare::BesideState::measured;
      rows.push_back({std::to_string(gpu.gpu), std::string(name_of(beside.load)),
                      is_measured ? each_way_text(beside.rates) : "not measured",
                      each_way_text(beside.load_rates), rate_text(beside.load_alone),
                      neighbours_text(node, gpu.gpu, beside.load)});
    }
  }
  const bool has_only_headings = rows.size() == 1;
  if (has_only_headings) return "";
  return "\nBeside a load, in GB/s while the GPU uploads / downloads\n" + table_text(rows);
}

/// Returns a label for each part on the way to the GPU: its socket, its root port, each switch, and the GPU.
std::vector<std::string> path_of(const NodeResult& node, const GpuRecord& gpu) {
  std::vector<std::string> path{
      gpu.socket == unknown_count ? "socket unknown"
                                  : fmt::format("socket {}, near memory NUMA {}", gpu.socket, gpu.near_numa)};
  if (!gpu.root_port.empty()) path.push_back("root port " + gpu.root_port);
  // The hops are visited from the root port down, so the last one is the GPU's own link.
  PcieLink own;
  for (const Hop& hop : std::views::reverse(node.hops)) {
    if (hop.gpu != gpu.gpu) continue;
    if (hop.depth > 0) path.push_back(fmt::format("switch {}, {}", hop.lower_pci, link_name(hop.loaded)));
    own = hop.loaded;
  }
  path.push_back(fmt::format("GPU {} {}, {}{}{}", gpu.gpu, gpu.pci, host_link_text(gpu, own),
                             gpu.slot.empty() ? "" : ", slot ", gpu.slot));
  return path;
}

/// Draws the PCIe tree, or returns nothing if the run knows no topology. Each GPU adds its path, without the
/// part that it shares with the GPU before it.
std::string tree_text(const NodeResult& node) {
  if (node.numa_nodes.empty() && node.hops.empty()) return {};
  std::string text = "\nPCIe tree, with each link as it ran under load\n";
  std::vector<std::string> previous;
  for (const GpuRecord& gpu : node.gpus) {
    std::vector<std::string> path = path_of(node, gpu);
    const std::size_t shared_parts = std::ranges::mismatch(path, previous).in1 - path.begin();
    for (std::size_t depth = shared_parts; depth < path.size(); ++depth)
      text += std::string(2 * (depth + 1), ' ') + printable(path[depth]) + '\n';
    previous = std::move(path);
  }
  return text;
}

/// Returns the lowest rate that any GPU had alone from near memory in the job, for each direction. GPUs
/// without a rate are ignored.
EachWay slowest_alone(const results::JobRuns& job) {
  EachWay slowest;
  for (const Direction direction : copy_directions) {
    for (const GpuRecord& gpu : job.back()->facts.gpus)
      slowest[direction] =
          std::fmin(slowest[direction], compare::rate_in_job(job, gpu.gpu, {.direction = direction}));
  }
  return slowest;
}

/// Returns the node's status after that job with the code of its worst finding, such as "fail (outlier)". The
/// text is empty if the verdict does not have the job.
std::string status_after_job(const diagnose::NodeVerdict& node, const std::string& job) {
  const auto verdict = std::ranges::find(node.jobs, job, &diagnose::JobVerdict::job);
  if (verdict == node.jobs.end()) return "";
  std::string status(name_of(verdict->status));
  // The findings are sorted with the worst first.
  if (!verdict->findings.empty()) status += fmt::format(" ({})", name_of(verdict->findings.front().code));
  return status;
}

/// Returns a table of the node's latest jobs, followed by a line for each version that changed in them.
std::string job_history_text(const NodeDetail& node) {
  const std::vector<results::JobRuns>& jobs = node.history->jobs;
  const std::size_t first = jobs.size() - std::min(jobs.size(), most_jobs);
  std::vector<TextRow> rows{{"date", "job", "slowest alone", "node total", "status"}};
  std::string changes;
  for (std::size_t index = first; index < jobs.size(); ++index) {
    const NodeResult& facts = jobs[index].back()->facts;
    rows.push_back({date_text(facts.node.started_unix_seconds), clipped(facts.node.job, job_columns),
                    each_way_text(slowest_alone(jobs[index])),
                    each_way_text(compare::median_rates({&jobs[index]}).node_total),
                    status_after_job(*node.verdict, facts.node.job)});
    if (index == 0) continue;
    for (const std::string& change : compare::version_changes(jobs[index - 1].back()->facts, facts))
      changes += printable(fmt::format("  In job {}: {}", facts.node.job, change)) + '\n';
  }
  return fmt::format("\nHistory{}, with the status that check gives without criteria\n{}{}",
                     first > 0 ? fmt::format(" of the last {} jobs", most_jobs) : "", table_text(rows),
                     changes);
}

}  // namespace

std::string node_text(const NodeDetail& node) {
  const NodeResult& facts = node.history->last_run().facts;
  std::string heading = facts.node.name;
  if (!facts.node.serial.empty()) heading += ", serial " + facts.node.serial;
  if (!facts.node.driver_version.empty()) heading += ", driver " + facts.node.driver_version;
  return printable(heading) + '\n' + gpus_text(node.history->jobs.back()) +
         health_text(node.history->jobs.back()) +
         pairs_text(node.pairs, static_cast<int>(facts.gpus.size())) +
         beside_text(node.history->jobs.back()) + tree_text(facts) + job_history_text(node);
}

}  // namespace linksurvey::output
