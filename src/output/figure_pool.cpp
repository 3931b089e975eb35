#include "linksurvey/output/figure_pool.hpp"

#include <algorithm>

#include "linksurvey/measure/locality.hpp"
#include "linksurvey/model/host_link.hpp"

namespace linksurvey::output {
namespace {

/// The most that a figure could be in theory. Zero or NaN where that is unknown.
double theoretical_rate(const NodeResult& node, const Measurement& figure, double link_rate) {
  // A copy inside the GPU reads and writes each byte that it counts once.
  if (figure.test == TestKind::device_copy) return node.gpus.at(figure.gpu).memory_peak_bytes_per_second / 2;
  if (figure.test != TestKind::host_memory) return link_rate;
  const NumaNode* numa = measure::find_numa(node.numa_nodes, figure.numa);
  if (numa == nullptr) return 0;
  return node.node.dram_peak_bytes_per_second /
         std::ranges::count(node.numa_nodes, numa->socket, &NumaNode::socket);
}

}  // namespace

void FigurePool::add(const NodeResult& node) {
  if (names.empty()) first_node = node;
  names.push_back(node.node.name);
  std::vector<double> link_rates;
  link_rates.reserve(node.gpus.size());
  for (const GpuRecord& gpu : node.gpus)
    link_rates.push_back(link_bytes_per_second(bottleneck_link(node, gpu.gpu)));

  for (const Measurement& figure : node.measurements) {
    if (figure.cause == Cause::not_applicable) not_applicable.insert(figure.reason);
    if (figure.status != Status::ok) continue;
    PooledFigure& pooled =
        figures[{figure.test, figure.variant, figure.direction, figure.scope, figure.placement,
                 figure.test == TestKind::host_memory ? figure.numa : no_numa}];
    if (pooled.rates.empty()) pooled.example = figure;
    pooled.rates.push_back(figure.bytes_per_second);
    const double ceiling = theoretical_rate(node, figure, link_rates.at(figure.gpu));
    if (ceiling > 0) pooled.shares.push_back(figure.bytes_per_second / ceiling);
  }
}

}  // namespace linksurvey::output
