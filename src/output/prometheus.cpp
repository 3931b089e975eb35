#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "check_rows.hpp"
#include "linksurvey/compare/overview.hpp"
#include "linksurvey/output/monitoring.hpp"
#include "linksurvey/results/link_path.hpp"
#include "linksurvey/support/text.hpp"

namespace linksurvey::output {
namespace {

/// Returns `name="value"`, with the quotes and backslashes of the value escaped.
std::string label(std::string_view name, std::string_view value) {
  std::string text = fmt::format("{}=\"", name);
  for (const char letter : printable(value)) {
    if (letter == '"' || letter == '\\') text += '\\';
    text += letter;
  }
  return text + '"';
}

std::string node_labels(const diagnose::NodeVerdict& node) {
  return label("node", node.name) + ',' + label("partition", node.partition);
}

/// Writes one metric. The format wants all of its samples directly after its heading, so only the latest
/// Gauge may be added to.
class Gauge {
 public:
  Gauge(std::ostream& out, std::string_view name, std::string_view help) : out_(out), name_(name) {
    out_ << fmt::format("# HELP {0} {1}\n# TYPE {0} gauge\n", name, help);
  }

  /// Writes one sample, such as `name{labels} 55`. A value that is NaN or infinite is skipped.
  void add(std::string_view labels, double value, int decimals = 0) {
    if (std::isfinite(value)) out_ << fmt::format("{}{{{}}} {:.{}f}\n", name_, labels, value, decimals);
  }

 private:
  std::ostream& out_;
  std::string_view name_;
};

/// Returns the labels of a GPU's position and UUID. "UUID" is spelled as dcgm-exporter spells it, so that a
/// query can join the metrics of both programs.
std::string gpu_labels(const GpuRecord& gpu) {
  return label("gpu", fmt::to_string(gpu.gpu)) + ',' + label("UUID", gpu.uuid);
}

struct LatestRun {
  std::string labels;  ///< Of its node
  const results::RunMetrics* run = nullptr;
};

/// Returns the latest run of each node of the verdict. A node that never reported is left out.
std::vector<LatestRun> latest_runs(const diagnose::Verdict& verdict, const results::ResultSet& results) {
  std::vector<LatestRun> runs;
  for (const diagnose::NodeVerdict& node : verdict.nodes) {
    const auto history =
        std::ranges::lower_bound(results.nodes(), node.name, host_before, &results::NodeHistory::name);
    if (history != results.nodes().end() && history->name == node.name)
      runs.push_back({node_labels(node), &history->last_run()});
  }
  return runs;
}

/// Writes each node's status, and how many findings it has of each code and severity.
void write_statuses(const diagnose::Verdict& verdict, std::ostream& out) {
  Gauge statuses(out, "linksurvey_node_status", "1 for the status that the node has, and 0 for the others.");
  for (const diagnose::NodeVerdict& node : verdict.nodes) {
    for (const std::string_view status : enum_names(check::Status{}))
      statuses.add(node_labels(node) + ',' + label("status", status), status == name_of(node.status) ? 1 : 0);
  }
  Gauge findings(out, "linksurvey_findings", "The node's findings, by code and severity.");
  for (const diagnose::NodeVerdict& node : verdict.nodes) {
    std::map<std::string, int> counts;
    for (const diagnose::Finding& finding : node.findings) {
      ++counts[label("code", name_of(finding.code)) + ',' +
               label("severity",
                     finding.waiver.empty() ? diagnose::severity_name(finding.severity) : "waived")];
    }
    for (const auto& [labels, count] : counts) findings.add(node_labels(node) + ',' + labels, count);
  }
}

/// Adds a sample for each measured rate of one GPU or NUMA node. `owner` holds the labels that name it.
void add_rates(Gauge& gauge, const std::string& owner, const results::Readings& readings) {
  for (MetricId id = 0; id < metric_count; ++id) {
    const MetricKey& key = all_metrics()[id];
    // The latency is left out because it has a gauge of its own.
    const bool is_left_out = key.test == TestKind::pipeline || key.test == TestKind::pageable ||
                             key.test == TestKind::sweep || key.test == TestKind::latency;
    if (readings[id].availability != results::Availability::measured || is_left_out) continue;
    for (const Direction direction : row_directions(key)) {
      gauge.add(fmt::format(R"({},test="{}",variant="{}",scope="{}",placement="{}",direction="{}")", owner,
                            name_of(key.test), name_of(key.variant), name_of(key.scope),
                            name_of(key.placement), name_of(direction)),
                readings[id].own_rate(direction));
    }
  }
}

/// Writes the start time, the rates and the latencies of each node's latest run.
void write_measurements(const std::vector<LatestRun>& runs, std::ostream& out) {
  Gauge times(out, "linksurvey_last_run_timestamp_seconds", "When the node's latest run began.");
  for (const auto& [labels, run] : runs) {
    if (run->facts.node.started_unix_seconds > 0) times.add(labels, run->facts.node.started_unix_seconds);
  }
  Gauge rates(out, "linksurvey_bandwidth_bytes_per_second",
              "A rate of one GPU, or of one NUMA node's memory, in the latest run.");
  for (const auto& [labels, run] : runs) {
    for (const GpuRecord& gpu : run->facts.gpus)
      add_rates(rates, fmt::format(R"({},gpu="{}")", labels, gpu.gpu), run->gpus[gpu.gpu].readings);
    // The map keeps each NUMA number once, because Prometheus rejects two samples with the same labels.
    std::map<NumaId, const results::Readings*> memories;
    for (std::size_t index = 0; index < run->memories.size(); ++index)
      memories.try_emplace(run->facts.numa_nodes[index].os_index, &run->memories[index]);
    for (const auto& [numa, readings] : memories)
      add_rates(rates, fmt::format(R"({},numa="{}")", labels, numa), *readings);
  }
  Gauge latencies(out, "linksurvey_latency_seconds", "A GPU's read of host memory, in the latest run.");
  for (const auto& [labels, run] : runs) {
    for (const GpuRecord& gpu : run->facts.gpus) {
      const compare::Latency latency = compare::gpu_latency({run}, gpu.gpu);
      latencies.add(fmt::format(R"({},gpu="{}",placement="near")", labels, gpu.gpu), latency.near,
                    /*decimals=*/9);
      latencies.add(fmt::format(R"({},gpu="{}",placement="far")", labels, gpu.gpu), latency.far,
                    /*decimals=*/9);
    }
  }
}

void write_gpu_identities(const std::vector<LatestRun>& runs, std::ostream& out) {
  Gauge gpus(out, "linksurvey_gpu_info", "Always 1. Its labels give the card at each position of a node.");
  for (const auto& [labels, run] : runs) {
    for (const GpuRecord& gpu : run->facts.gpus) {
      gpus.add(fmt::format("{},{},{},{}", labels, gpu_labels(gpu), label("pci", gpu.pci),
                           label("model", gpu.model)),
               1);
    }
  }
}

/// Writes one property of each hop between a GPU and its root port: as the hop ran under load, and as both
/// of its ends support it.
void write_links(const std::vector<LatestRun>& runs, Gauge gauge, int PcieLink::*property) {
  for (const auto& [labels, run] : runs) {
    for (const GpuRecord& gpu : run->facts.gpus) {
      for (const Hop* hop : results::link_path(*run, gpu.gpu).hops) {
        const std::string owner =
            fmt::format("{},{},{}", labels, gpu_labels(gpu), label("hop", hop->lower_pci));
        const PcieLink supported = weaker_link(hop->lower_supported, hop->upper_supported);
        gauge.add(owner + ',' + label("state", "trained"), hop->loaded.*property);
        if (supported.known()) gauge.add(owner + ',' + label("state", "supported"), supported.*property);
      }
    }
  }
}

/// Returns each check on a rate that has a value and a limit, and so a margin. The key holds the labels that
/// name the check.
std::map<std::string, const check::Check*> rate_checks(const diagnose::Verdict& verdict) {
  std::map<std::string, const check::Check*> checks;
  for (const diagnose::NodeVerdict& node : verdict.nodes) {
    for (const check::Check& check : node.checks) {
      if (check.quantity != check::Quantity::rate || std::isnan(check::margin_of(check))) continue;
      const CheckRow row = row_of(check);
      std::string labels =
          fmt::format("{},{},{},{}", node_labels(node), label("part", row.part),
                      label("quantity", row.quantity), label("limit_from", name_of(row.limit_from)));
      if (check.part.kind == check::Part::gpu && check.run != nullptr)
        labels += ',' + gpu_labels(check.run->facts.gpus[check.part.gpus.front()]);
      checks.emplace(std::move(labels), &check);
    }
  }
  return checks;
}

/// Writes the limit and the margin of each rate. A latency gets only its margin, because the limits are in
/// bytes a second.
void write_limits(const diagnose::Verdict& verdict, std::ostream& out) {
  const std::map<std::string, const check::Check*> checks = rate_checks(verdict);
  Gauge limits(out, "linksurvey_limit_bytes_per_second", "The limit that decides the status of a rate.");
  for (const auto& [labels, check] : checks) {
    if (!check::is_latency(*check)) limits.add(labels, check->deciding_limit().value);
  }
  Gauge margins(out, "linksurvey_margin_ratio",
                "How much better a rate or latency is than its limit. Below 0 it is worse.");
  for (const auto& [labels, check] : checks) margins.add(labels, check::margin_of(*check), /*decimals=*/4);
}

}  // namespace

std::vector<std::string> monitored_nodes(const results::ResultSet& results) {
  std::vector<std::string> names;
  names.reserve(results.nodes().size());
  for (const results::NodeHistory& node : results.nodes()) names.push_back(node.name);
  return names;
}

void write_prometheus(const diagnose::Verdict& verdict, const results::ResultSet& results,
                      std::ostream& out) {
  Gauge(out, "linksurvey_simulated", "1 if the results come from a scenario, and no hardware was measured.")
      .add(/*labels=*/"", verdict.simulated ? 1 : 0);
  write_statuses(verdict, out);
  const std::vector<LatestRun> runs = latest_runs(verdict, results);
  write_measurements(runs, out);
  write_gpu_identities(runs, out);
  write_links(runs, {out, "linksurvey_pcie_link_generation", "The PCIe generation of a hop on a GPU's path."},
              &PcieLink::generation);
  write_links(runs, {out, "linksurvey_pcie_link_lanes", "The width of a hop on a GPU's path."},
              &PcieLink::width);
  write_limits(verdict, out);
}

}  // namespace linksurvey::output
