#include "linksurvey/output/summary.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "explanation.hpp"
#include "linksurvey/model/host_link.hpp"
#include "linksurvey/support/hostlist.hpp"
#include "linksurvey/support/statistics.hpp"
#include "linksurvey/support/text.hpp"
#include "linksurvey/support/text_table.hpp"
#include "linksurvey/support/units.hpp"

namespace linksurvey::output {
namespace {

std::string first_gpu_model(const NodeResult& node) {
  const auto named = std::ranges::find_if(node.gpus, [](const GpuRecord& gpu) { return !gpu.model.empty(); });
  return named == node.gpus.end() ? "GPU" : named->model;
}

std::string pool_heading(const FigurePool& pool) {
  const NodeRecord& node = pool.first_node.node;
  return printable(fmt::format(
             "{}{}{}: {} x {}, profile {}", node.simulated ? "SIMULATED " : "", fold_hostlist(pool.names),
             node.partition.empty() ? "" : " in " + node.partition, pool.first_node.gpus.size(),
             first_gpu_model(pool.first_node), name_of(node.profile))) +
         "\n";
}

std::string near_rates_text(const NodeResult& node, GpuPosition gpu, TestKind test, Scope scope) {
  std::string text;
  for (const Measurement& figure : node.measurements) {
    if (figure.gpu != gpu || figure.test != test || figure.scope != scope ||
        figure.placement != Placement::near)
      continue;
    text += text.empty() ? "" : " / ";
    text += figure.status == Status::ok ? fmt::format("{:.1f}", figure.bytes_per_second / gigabyte) : "-";
  }
  return text;
}

std::string gpu_table(const NodeResult& node) {
  std::vector<TextRow> rows{
      {"GPU", "PCI", "link", "near", "far", "h2d / d2h", "duplex", "all at once", "state"}};
  for (const GpuRecord& gpu : node.gpus) {
    const bool not_pcie = gpu.host_link == HostLink::c2c || gpu.host_link == HostLink::nvlink;
    const auto numa_text = [](NumaId numa) { return numa == no_numa ? "" : fmt::format("NUMA {}", numa); };
    rows.push_back(
        {std::to_string(gpu.gpu), gpu.pci,
         not_pcie ? std::string(name_of(gpu.host_link)) : link_name(bottleneck_link(node, gpu.gpu)),
         numa_text(gpu.near_numa) + (gpu.locality == Locality::measured ? " (measured)" : ""),
         numa_text(gpu.far_numa), near_rates_text(node, gpu.gpu, TestKind::copy, Scope::solo),
         near_rates_text(node, gpu.gpu, TestKind::duplex, Scope::solo),
         near_rates_text(node, gpu.gpu, TestKind::copy, Scope::node),
         gpu.state == GpuState::ready ? "" : std::string(name_of(gpu.state))});
  }
  return table_text(rows) + "\n";
}

std::string figure_label(const FigureKey& key) {
  const std::string_view detail =
      key.variant == Variant::none ? name_of(key.direction) : name_of(key.variant);
  return fmt::format("{} {}{}", name_of(key.test), detail,
                     key.numa == no_numa ? "" : fmt::format(", NUMA {}", key.numa));
}

std::string rate_cell(const PooledFigure& figure) {
  const std::string rate = fmt::format("{:6.1f}", median(figure.rates) / gigabyte);
  return figure.shares.empty() ? rate : fmt::format("{} {:3.0f}%", rate, 100 * median(figure.shares));
}

std::string rate_table(const FigurePool& pool) {
  std::vector<TextRow> rows{{"median GB/s, % of peak", "  solo near", "   solo far", "  node near",
                             "   node far", "solo near range"}};
  for (const auto& [key, figure] : pool.figures) {
    if (key.scope == Scope::pair || key.test == TestKind::pipeline || key.test == TestKind::sweep) continue;
    const std::string label = figure_label(key);
    auto row = std::ranges::find(rows, label, [](const TextRow& cells) { return cells.front(); });
    if (row == rows.end()) row = rows.insert(row, {label, "", "", "", "", ""});
    const std::size_t column =
        1 + (key.scope == Scope::node ? 2 : 0) + (key.placement == Placement::far ? 1 : 0);
    (*row)[column] = rate_cell(figure);
    if (column == 1 && figure.rates.size() > 1) {
      const auto [least, most] = std::ranges::minmax(figure.rates);
      row->back() = fmt::format("{:.1f} to {:.1f}", least / gigabyte, most / gigabyte);
    }
  }
  return table_text(rows);
}

/// Times belong together only within one GPU, so these are the first GPU's.
std::string pipeline_table(const FigurePool& pool) {
  std::map<std::pair<Scope, Placement>, TextRow> lines;
  GpuPosition gpu{};
  for (const auto& [key, pooled] : pool.figures) {
    if (key.test != TestKind::pipeline) continue;
    const Measurement& figure = pooled.example;
    if (lines.empty()) gpu = figure.gpu;
    const double textbook = std::max({figure.upload_seconds, figure.kernel_seconds, figure.download_seconds});
    const auto milliseconds = [](double seconds) { return fmt::format("{:.2f}", seconds * 1e3); };
    const TextRow bounds{
        fmt::format("{} {}, {}", name_of(key.scope), name_of(key.placement), size_text(figure.size_bytes)),
        milliseconds(textbook),
        milliseconds(std::max(figure.kernel_seconds, figure.duplex_seconds)),
        "",
        "",
        ""};
    TextRow& row = lines.try_emplace({key.scope, key.placement}, bounds).first->second;
    row.at(3 + static_cast<int>(key.variant) - static_cast<int>(Variant::serial)) = fmt::format(
        "{} {:3.0f}%", milliseconds(figure.size_bytes / figure.bytes_per_second), 100 * figure.efficiency);
  }
  std::vector<TextRow> rows{{fmt::format("pipeline of GPU {}, ms", gpu), "textbook bound", "true bound",
                             "serial", "streams", "staged"}};
  for (const auto& [key, row] : lines) rows.push_back(row);
  return lines.empty() ? "" : "\n" + table_text(rows);
}

}  // namespace

void Summary::add(const NodeResult& node) {
  pools_[{node.node.partition, first_gpu_model(node), node.gpus.size()}].add(node);
}

std::string Summary::text() const {
  std::string text;
  for (const auto& [key, pool] : pools_) {
    if (pool.figures.empty()) continue;
    text += pool_heading(pool) + (pool.names.size() == 1 ? gpu_table(pool.first_node) : "") +
            rate_table(pool) + pipeline_table(pool);
    std::vector<std::string> notes = explain_figures(pool.first_node);
    if (!notes.empty() && pool.names.size() > 1)
      notes.insert(notes.begin(), fmt::format("On {}:", pool.names.front()));
    for (const std::string& reason : pool.not_applicable)
      notes.push_back(fmt::format("Skipped where {}.", reason));
    if (!notes.empty()) text += "\n";
    for (const std::string& note : notes) text += "  " + printable(note) + "\n";
    text += "\n";
  }
  return text;
}

}  // namespace linksurvey::output
