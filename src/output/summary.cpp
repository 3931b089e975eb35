#include "linksurvey/output/summary.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "explanation.hpp"
#include "linksurvey/support/hostlist.hpp"
#include "linksurvey/support/statistics.hpp"
#include "linksurvey/support/text.hpp"
#include "linksurvey/support/text_table.hpp"
#include "linksurvey/support/units.hpp"
#include "words.hpp"

namespace linksurvey::output {
namespace {

/// Returns the model of the first GPU that has one, or "GPU" if none has.
std::string first_gpu_model(const NodeResult& node) {
  const auto named = std::ranges::find_if(node.gpus, [](const GpuRecord& gpu) { return !gpu.model.empty(); });
  return named == node.gpus.end() ? "GPU" : named->model;
}

/// The latest runs of the nodes that have the same partition, GPU model and GPU count.
using Pool = std::vector<const results::RunMetrics*>;

/// Returns a line such as "gpu[01-04] in partition batch: 8 x NVIDIA H200, profile quick".
std::string pool_heading(const Pool& pool) {
  const NodeResult& first = pool.front()->facts;
  std::vector<std::string> names;
  for (const results::RunMetrics* run : pool) names.push_back(run->facts.node.name);
  return printable(fmt::format("{}{}{}: {} x {}, profile {}", first.node.simulated ? "SIMULATED " : "",
                               fold_hostlist(names),
                               first.node.partition.empty() ? "" : " in partition " + first.node.partition,
                               first.gpus.size(), first_gpu_model(first), name_of(first.node.profile))) +
         "\n";
}

/// Returns the GPU's near upload and download in that test, such as "55.4 / 55.1". It is empty if the run was
/// not asked to measure them. A rate that was asked for but is missing shows as "-".
std::string near_rates_text(const results::GpuMetrics& gpu, TestKind test, Scope scope) {
  std::vector<std::string> rates;
  for (const Direction direction : {Direction::h2d, Direction::d2h}) {
    const results::Reading& reading =
        gpu.readings[metric_id(metric_of({.test = test, .scope = scope, .direction = direction}))];
    if (reading.availability == results::Availability::not_asked) return "";
    const double rate = reading.own_rate(direction);
    rates.push_back(rate_text(rate));
  }
  return rates[0] + " / " + rates[1];
}

/// Returns how the GPU's near NUMA node was found: " (measured)", " (tied)" or " (guessed)". It is empty if
/// the topology named that node, or if the GPU has none. A guess is not marked on a machine with one socket,
/// because all of its memory is near.
std::string locality_note(const GpuRecord& gpu, const NodeRecord& node) {
  if (gpu.locality == Locality::topology) return "";
  if (gpu.locality != Locality::unknown) return fmt::format(" ({})", name_of(gpu.locality));
  const bool guess_matters = node.sockets > 1 && gpu.near_numa != no_numa;
  return guess_matters ? " (guessed)" : "";
}

/// Returns a table with a row for each GPU of one node: its link, its near memory, and its main rates.
std::string gpu_table(const results::RunMetrics& run) {
  std::vector<TextRow> rows{
      {"GPU", "PCI", "link", "near memory", "copy alone", "duplex alone", "copy together", "state"}};
  for (const GpuRecord& gpu : run.facts.gpus) {
    const results::GpuMetrics& metrics = run.gpus[gpu.gpu];
    const std::string near = gpu.near_numa == no_numa ? "" : fmt::format("NUMA {}", gpu.near_numa);
    rows.push_back({std::to_string(gpu.gpu), gpu.pci, host_link_text(gpu, metrics.bottleneck),
                    near + locality_note(gpu, run.facts.node),
                    near_rates_text(metrics, TestKind::copy, Scope::solo),
                    near_rates_text(metrics, TestKind::duplex, Scope::solo),
                    near_rates_text(metrics, TestKind::copy, Scope::node),
                    gpu.state == GpuState::ready ? "" : std::string(name_of(gpu.state))});
  }
  return "Each GPU in GB/s, upload (h2d) / download (d2h):\n" + table_text(rows) + "\n";
}

struct RateCell {
  std::vector<double> rates;
  std::vector<double> shares;  ///< Of the link's, the card's or the DRAM's theoretical rate, where known
};

/// The rows of the table of rates. Each has four cells: alone near, alone far, together near and together
/// far.
using RateLines = std::map<std::tuple<TestKind, Variant, Direction, NumaId>, std::array<RateCell, 4>>;

/// Adds the rates of one GPU or NUMA node to the cells of the table. `numa` is `no_numa` for a GPU. A rate's
/// share is taken of `device_peak` for copies inside the GPU, and otherwise of `link_or_dram_peak`. A peak of
/// 0 gives no share.
void add_rates(const results::Readings& readings, NumaId numa, double link_or_dram_peak, double device_peak,
               RateLines& lines) {
  for (MetricId id = 0; id < metric_count; ++id) {
    const MetricKey& key = all_metrics()[id];
    // The table has no column for pairs. Pipelines, sweeps and the latency are printed elsewhere.
    if (key.scope == Scope::pair || key.test == TestKind::pipeline ||
        spec_of(key.test).yields != Yields::rate)
      continue;
    // A copy inside the GPU both reads and writes each byte, so it can reach only half of the memory's peak.
    const double peak =
        spec_of(key.test).crosses == Crosses::device_memory ? device_peak / 2 : link_or_dram_peak;
    for (const Direction direction : row_directions(key)) {
      const double rate = readings[id].own_rate(direction);
      if (std::isnan(rate)) continue;
      // The columns are 0 for alone near, 1 for alone far, 2 for together near and 3 for together far.
      const std::size_t column =
          (key.scope == Scope::node ? 2 : 0) + (key.placement == Placement::far ? 1 : 0);
      RateCell& cell = lines[{key.test, key.variant, direction, numa}][column];
      cell.rates.push_back(rate);
      if (peak > 0) cell.shares.push_back(rate / peak);
    }
  }
}

/// Collects the rates of all GPUs and NUMA nodes of the pool, by row and cell.
RateLines rate_lines(const Pool& pool) {
  RateLines lines;
  for (const results::RunMetrics* run : pool) {
    for (const GpuRecord& gpu : run->facts.gpus) {
      // A GPU that another process used would look like a faulty one. But a run on a single node shows all
      // that it measured.
      if (gpu.was_disturbed() && pool.size() > 1) continue;
      const results::GpuMetrics& metrics = run->gpus[gpu.gpu];
      add_rates(metrics.readings, no_numa, link_bytes_per_second(metrics.bottleneck),
                gpu.memory_peak_bytes_per_second, lines);
    }
    const std::vector<NumaNode>& nodes = run->facts.numa_nodes;
    for (std::size_t index = 0; index < nodes.size(); ++index) {
      // The NUMA nodes of a socket divide its DRAM peak equally.
      const double peak = run->facts.node.dram_peak_bytes_per_second /
                          std::ranges::count(nodes, nodes[index].socket, &NumaNode::socket);
      add_rates(run->memories[index], nodes[index].os_index, peak, /*device_peak=*/0, lines);
    }
  }
  return lines;
}

/// Returns a range of rates in GB/s, such as "27.9 to 55.5". From 100 GB/s up, the column has no room for
/// decimals. The range is then rounded outwards, so that it still holds the printed median.
std::string range_text(double least, double most) {
  if (least < 100 * gigabyte) return fmt::format("{:.1f} to {:.1f}", least / gigabyte, most / gigabyte);
  return fmt::format("{:.0f} to {:.0f}", std::floor(least / gigabyte), std::ceil(most / gigabyte));
}

/// Returns the lines under the table of rates, for those of its tests that could be misread.
std::string footnotes_on(const std::set<TestKind>& tests) {
  std::string text;
  if (tests.contains(TestKind::device_copy))
    text +=
        "  The peak of device-copy is half of the GPU memory's rate, because it reads and writes each "
        "byte.\n";
  if (tests.contains(TestKind::beside))
    text += "  The beside rows give the GPU's own rate while its NIC, its drive or your command is busy.\n";
  return text;
}

/// Returns the table of the pool's median rates, with a row for each test and direction. Its last column
/// gives the lowest and the highest rate alone and near, if there are several.
std::string rate_table(const Pool& pool) {
  std::vector<TextRow> rows{
      {"test", "      alone", "  alone far", "   together", "together far", "range alone"}};
  std::set<TestKind> tests;
  for (const auto& [key, cells] : rate_lines(pool)) {
    const auto [test, variant, direction, numa] = key;
    tests.insert(test);
    std::string name = test_name({.test = test, .direction = direction, .variant = variant});
    if (numa != no_numa) name += fmt::format(", NUMA {}", numa);
    TextRow& row = rows.emplace_back(TextRow{name});
    for (const RateCell& cell : cells) {
      row.push_back(cell.rates.empty() ? "" : fmt::format("{:6.1f}", median(cell.rates) / gigabyte));
      if (!cell.shares.empty()) row.back() += fmt::format(" {:3.0f}%", 100 * median(cell.shares));
    }
    const std::vector<double>& alone_near = cells.front().rates;
    if (alone_near.size() < 2) continue;
    const auto [least, most] = std::ranges::minmax(alone_near);
    row.push_back(range_text(least, most));
  }
  const std::string table = table_text(rows);
  if (table.empty()) return "";
  return "Median rates in GB/s, and as a percentage of the hardware's theoretical peak:\n" + table +
         footnotes_on(tests);
}

/// Returns a table of one GPU's pipeline times, with a row for each scope and placement. A row has the two
/// lower bounds that docs/tests.md explains, and then the time and the efficiency of each variant.
std::string pipeline_table(const results::RunMetrics& run, GpuPosition gpu) {
  std::map<std::pair<Scope, Placement>, TextRow> lines;
  // Each pass fills one cell. The first pass of a scope and placement also starts its row, with the bounds.
  for (const Measurement& pass : run.pipelines) {
    if (pass.gpu != gpu) continue;
    const double textbook = std::max({pass.upload_seconds, pass.kernel_seconds, pass.download_seconds});
    const double true_bound = std::max(pass.kernel_seconds, pass.duplex_seconds);
    const auto milliseconds = [](double seconds) { return fmt::format("{:.2f}", seconds * 1e3); };
    const TextRow new_row{fmt::format("{} {}, {}", pass.scope == Scope::solo ? "alone" : "together",
                                      name_of(pass.placement), size_text(pass.size_bytes)),
                          milliseconds(textbook),
                          milliseconds(true_bound),
                          "",
                          "",
                          ""};
    TextRow& row = lines.try_emplace({pass.scope, pass.placement}, new_row).first->second;
    // After the name and the two bounds, columns 3, 4 and 5 hold the variants serial, streams and staged.
    const int column = 3 + static_cast<int>(pass.variant) - static_cast<int>(Variant::serial);
    row.at(column) = fmt::format("{} {:3.0f}%", milliseconds(pass.size_bytes / pass.bytes_per_second),
                                 100 * pass.efficiency);
  }
  std::vector<TextRow> rows{{fmt::format("pipeline of GPU {}, ms", gpu), "textbook bound", "true bound",
                             "serial", "streams", "staged"}};
  for (const auto& [key, row] : lines) rows.push_back(row);
  return table_text(rows);
}

/// Shows the first measurement of each pipeline, or nothing if none ran. A median would not do, because a
/// time and its bounds must come from the same GPU. There is normally one table, of the first GPU. If that
/// GPU failed midway, the rest of the times are another GPU's, which gets a table of its own.
std::string pipeline_tables(const results::RunMetrics& run) {
  std::set<GpuPosition> gpus;
  for (const Measurement& pass : run.pipelines) gpus.insert(pass.gpu);
  std::string text;
  for (const GpuPosition gpu : gpus) text += "\n" + pipeline_table(run, gpu);
  if (text.empty()) return "";
  return fmt::format(R"(
Time for one upload, kernel and download on {}.
The textbook bound is the time of the longest stage. The true bound also allows for uploads and
downloads slowing each other, so it is the shortest time to expect. Each percentage is the true
bound divided by the measured time. Both bounds are measured, so noise can put a percentage
slightly over 100%, or the true bound under the textbook bound. Compare two rows only if they
have the same size.{})",
                     printable(run.facts.node.name), text);
}

/// Says what the follow-up experiments found, or returns nothing if there were none. Each bottleneck gets one
/// line, in the words of the first GPU that has it.
std::string experiments_text(const diagnose::Verdict& verdict) {
  struct Alike {
    std::string example;
    std::set<std::string> nodes_of_others;
    std::size_t other_gpus = 0;
  };
  std::map<diagnose::Bottleneck, Alike> by_bottleneck;
  for (const diagnose::NodeVerdict& node : verdict.nodes) {
    for (const diagnose::SlowCopy& copy : node.slow_copies) {
      Alike& alike = by_bottleneck[copy.bottleneck];
      if (alike.example.empty()) {
        alike.example = fmt::format("{} GPU {}: {}.", node.name, copy.gpu, copy.conclusion);
      } else {
        ++alike.other_gpus;
        alike.nodes_of_others.insert(node.name);
      }
    }
  }
  if (by_bottleneck.empty()) return "";
  std::string text = "Follow-up experiments on copies that are slower than usual for their link:\n";
  for (const auto& [bottleneck, alike] : by_bottleneck) {
    std::string line = alike.example;
    if (alike.other_gpus > 0)
      line += fmt::format(" The experiments gave the same result for {}, on {}.",
                          counted(alike.other_gpus, "more slow GPU"),
                          fold_hostlist({alike.nodes_of_others.begin(), alike.nodes_of_others.end()}));
    text += "  " + printable(line) + "\n";
  }
  return text + "\n";
}

/// Adds a note for each reason why a test could not apply to some node of the pool, or had no load to run
/// beside.
void add_notes_on_skipped_tests(const Pool& pool, std::vector<std::string>& notes) {
  std::set<std::string> reasons;
  for (const results::RunMetrics* run : pool) {
    for (const Measurement& row : run->missing) {
      if (row.cause == Cause::not_applicable) reasons.insert(row.reason);
      // The reason for a missing load is not repeated if a note has it, as it does if the load never ran.
      const auto gives_reason = [&](const std::string& note) { return note.find(row.reason) != note.npos; };
      if (row.cause == Cause::no_load && std::ranges::none_of(notes, gives_reason))
        reasons.insert(row.reason);
    }
  }
  for (const std::string& reason : reasons)
    notes.push_back(fmt::format("Some tests were skipped, because {}.", reason));
}

}  // namespace

std::string summary_text(const results::ResultSet& results, const diagnose::Verdict& verdict) {
  std::map<std::tuple<std::string, std::string, std::size_t>, Pool> pools;
  for (const results::NodeHistory& node : results.nodes()) {
    const NodeResult& facts = node.last_run().facts;
    pools[{facts.node.partition, first_gpu_model(facts), facts.gpus.size()}].push_back(&node.last_run());
  }
  std::string text;
  for (const auto& [key, pool] : pools) {
    const results::RunMetrics& first = *pool.front();
    const std::string tables = rate_table(pool) + pipeline_tables(first);
    std::vector<std::string> notes = explain_rates(first, *verdict.find(first.facts.node.name));
    // Skip a pool that has nothing to show.
    if (tables.empty() && notes.empty()) continue;
    // Only a single node gets a row for each GPU.
    text += pool_heading(pool) + (pool.size() == 1 ? gpu_table(first) : "") + tables;
    // The notes describe only the first node, so say which one that is.
    if (!notes.empty() && pool.size() > 1)
      notes.insert(notes.begin(), fmt::format("On {}:", first.facts.node.name));
    add_notes_on_skipped_tests(pool, notes);
    if (!notes.empty()) text += "\n";
    for (const std::string& note : notes) text += "  " + printable(note) + "\n";
    text += "\n";
  }
  return text + experiments_text(verdict);
}

}  // namespace linksurvey::output
