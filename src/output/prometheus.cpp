#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "linksurvey/compare/overview.hpp"
#include "linksurvey/output/monitoring.hpp"
#include "linksurvey/support/text.hpp"

namespace linksurvey::output {
namespace {

std::string label(std::string_view name, std::string_view value) {
  std::string text = fmt::format("{}=\"", name);
  for (const char letter : printable(value))
    text.append(letter == '"' || letter == '\\' ? 1 : 0, '\\') += letter;
  return text + '"';
}

std::string node_labels(const diagnose::NodeVerdict& node) {
  return label("node", node.name) + ',' + label("partition", node.partition);
}

/// The samples of one metric must follow its heading, with no other's between them.
class Gauge {
 public:
  Gauge(std::ostream& out, std::string_view name, std::string_view help) : out_(out), name_(name) {
    out_ << fmt::format("# HELP {0} {1}\n# TYPE {0} gauge\n", name, help);
  }

  void add(std::string_view labels, double value, int decimals = 0) {
    if (std::isfinite(value)) out_ << fmt::format("{}{{{}}} {:.{}f}\n", name_, labels, value, decimals);
  }

 private:
  std::ostream& out_;
  std::string_view name_;
};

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

void add_rates(Gauge& gauge, const std::string& owner, const results::Readings& readings) {
  for (MetricId id = 0; id < metric_count; ++id) {
    const MetricKey& key = all_metrics()[id];
    const bool is_copy = spec_of(key.test).sizing == Sizing::copy || key.test == TestKind::kernel_duplex ||
                         spec_of(key.test).crosses != Crosses::host_link;
    if (readings[id].availability != results::Availability::measured || !is_copy) continue;
    for (const Direction direction : row_directions(key)) {
      gauge.add(fmt::format(R"({},test="{}",variant="{}",scope="{}",placement="{}",direction="{}")", owner,
                            name_of(key.test), name_of(key.variant), name_of(key.scope),
                            name_of(key.placement), name_of(direction)),
                readings[id].own_rate(direction));
    }
  }
}

}  // namespace

void write_prometheus(const diagnose::Verdict& verdict, const results::ResultSet& results,
                      std::ostream& out) {
  Gauge(out, "linksurvey_simulated",
        "1 where the figures come from a scenario, and no hardware was measured.")
      .add("", verdict.simulated ? 1 : 0);
  write_statuses(verdict, out);

  std::vector<std::pair<std::string, const results::RunMetrics*>> runs;
  for (const diagnose::NodeVerdict& node : verdict.nodes) {
    const auto history =
        std::ranges::lower_bound(results.nodes(), node.name, host_before, &results::NodeHistory::name);
    if (history != results.nodes().end() && history->name == node.name)
      runs.emplace_back(node_labels(node), &history->last_run());
  }
  Gauge times(out, "linksurvey_last_run_timestamp_seconds", "When the node's latest run began.");
  for (const auto& [labels, run] : runs) {
    if (run->facts.node.started_unix_seconds > 0) times.add(labels, run->facts.node.started_unix_seconds);
  }
  Gauge rates(out, "linksurvey_bandwidth_bytes_per_second",
              "A rate of one GPU, or of one NUMA node's memory, in the latest run.");
  for (const auto& [labels, run] : runs) {
    for (const GpuRecord& gpu : run->facts.gpus)
      add_rates(rates, fmt::format(R"({},gpu="{}")", labels, gpu.gpu), run->gpus[gpu.gpu].readings);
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
      latencies.add(fmt::format(R"({},gpu="{}",placement="near")", labels, gpu.gpu), latency.near, 9);
      latencies.add(fmt::format(R"({},gpu="{}",placement="far")", labels, gpu.gpu), latency.far, 9);
    }
  }
}

}  // namespace linksurvey::output
