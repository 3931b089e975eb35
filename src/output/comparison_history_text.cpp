#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <tuple>

#include "linksurvey/diagnose/finding.hpp"
#include "linksurvey/output/comparison_output.hpp"
#include "linksurvey/support/hostlist.hpp"
#include "linksurvey/support/text.hpp"
#include "linksurvey/support/units.hpp"
#include "words.hpp"

namespace linksurvey::output {
namespace {

constexpr std::size_t most_entries = 8;
constexpr std::size_t hostlist_columns = 40;

/// Returns the names as a host list. Unless `all` is set, a long list is cut and followed by the number of
/// nodes.
std::string nodes_text(const std::vector<std::string>& names, bool all) {
  const std::string list = fold_hostlist(names);
  return all || list.size() <= hostlist_columns
             ? list
             : fmt::format("{} ({})", clipped(list, hostlist_columns), counted(names.size(), "node"));
}

/// Returns a heading with its entries, or nothing if there are none. A long list is cut unless `all` is set.
/// One entry too many is still shown, because "and 1 more" would take a line as well.
std::string section(std::string_view heading, const std::vector<std::string>& entries, bool all) {
  if (entries.empty()) return {};
  const std::size_t shown = all || entries.size() <= most_entries + 1 ? entries.size() : most_entries;
  std::string text = fmt::format("{}\n{}", heading, fmt::join(std::span(entries).first(shown), ""));
  if (shown < entries.size())
    text += fmt::format("  and {} more, which --all lists\n", entries.size() - shown);
  return text;
}

std::string standing_text(const compare::JobStanding& standing) {
  return standing.codes.empty() ? standing.status
                                : fmt::format("{} ({})", standing.status, fmt::join(standing.codes, ", "));
}

bool is_rise(const compare::MetricMove& move) { return move.after > move.before; }

/// Describes how a node changed between its last two jobs. The text has no rates, so that nodes which
/// changed in the same way can share a line.
std::string node_change_text(const compare::BeforeAndAfter& node) {
  if (node.unchanged()) return "unchanged, " + standing_text(node.after);
  std::string text = fmt::format("{} -> {}", standing_text(node.before), standing_text(node.after));
  if (!node.new_cards.empty())
    text += fmt::format("; the card changed for {}", check::gpu_list_text(node.new_cards));
  if (node.metrics_compared == 0) {
    text += "; no rates were compared";
  } else if (!node.unlike.empty()) {
    text += "; some rates were not compared";
  }
  // This reason completes either of the two clauses above.
  if (!node.unlike.empty())
    text += fmt::format(", because the jobs differ in {}. Use the same profile and options for both",
                        fmt::join(node.unlike, " and "));
  return text;
}

/// Names the part of the node whose rate changed.
std::string place_text(const compare::MetricMove& move) {
  if (move.numa != no_numa) return fmt::format("NUMA {}", move.numa);
  return move.gpu == no_gpu ? "the whole node" : fmt::format("GPU {}", move.gpu);
}

/// Chooses which of the changes to quote. They must all go the same way, with the largest first. Among those
/// that are at least half as large as the largest, it takes the plainest test, such as a copy alone.
const compare::MetricMove& example_of(const std::vector<compare::MetricMove>& moves) {
  // The logarithm gives a halving and a doubling the same size.
  const auto size_of = [](const compare::MetricMove& move) {
    return std::abs(std::log(move.after / move.before));
  };
  return *std::ranges::min_element(moves, {}, [&](const compare::MetricMove& move) {
    const bool is_minor = 2 * size_of(move) < size_of(moves.front());
    const MetricKey& key = move.metric.key;
    // The enums start with their plainest values: copy, alone and near.
    return std::tuple(is_minor, key.test, key.scope, key.placement, key.direction);
  });
}

/// Returns a line on the node's rates that fell, and one on those that rose. Each starts with `prefix`, and
/// is left out if there are no such rates.
std::string moves_text(const compare::BeforeAndAfter& node, const std::string& prefix) {
  std::string text;
  for (const bool rose : {false, true}) {
    std::vector<compare::MetricMove> moves = node.moves;
    std::erase_if(moves, [&](const compare::MetricMove& move) { return is_rise(move) != rose; });
    if (moves.empty()) continue;
    const compare::MetricMove& example = example_of(moves);
    text +=
        printable(fmt::format("      {}{} {}, {} {} on {}: {:.1f} -> {:.1f} GB/s ({:+.1f}%)", prefix,
                              counted(moves.size(), "rate"), rose ? "rose" : "fell",
                              moves.size() == 1 ? "namely" : "such as", compared_metric_text(example.metric),
                              place_text(example), example.before / gigabyte, example.after / gigabyte,
                              100 * (example.after / example.before - 1))) +
        '\n';
  }
  return text;
}

/// Nodes share an entry if all of this is equal. The order of the members puts the unchanged nodes last.
struct NodeChange {
  bool is_unchanged = false;
  std::string text;
  bool some_rate_rose = false;
  bool some_rate_fell = false;

  auto operator<=>(const NodeChange&) const = default;
};

/// Returns the section "Before and after", with an entry for each set of nodes that changed in the same way.
std::string node_changes_text(const compare::Comparison& comparison, bool all) {
  std::map<NodeChange, std::vector<const compare::BeforeAndAfter*>> alike;
  for (const compare::BeforeAndAfter& node : comparison.nodes) {
    const NodeChange change{.is_unchanged = node.unchanged(),
                            .text = node_change_text(node),
                            .some_rate_rose = std::ranges::any_of(node.moves, is_rise),
                            .some_rate_fell = !std::ranges::all_of(node.moves, is_rise)};
    alike[change].push_back(&node);
  }

  std::vector<std::string> entries;
  for (const auto& [change, nodes] : alike) {
    std::vector<std::string> names;
    for (const compare::BeforeAndAfter* node : nodes) names.push_back(node->node);
    const std::string example = nodes.size() > 1 ? fmt::format("for example {}: ", names.front()) : "";
    entries.push_back(printable(fmt::format("  {}: {}", nodes_text(names, all), change.text)) + '\n' +
                      moves_text(*nodes.front(), example));
  }
  if (!comparison.surveyed_once.empty())
    entries.push_back(
        printable(fmt::format("  {}: surveyed only once", nodes_text(comparison.surveyed_once, all))) + '\n');
  return section("Before and after: each node's last two jobs, judged without criteria", entries, all);
}

/// Says what became of a fault, such as "stayed in the slot with another card", and what to do about it.
std::string fate_text(const compare::FaultTrace& fault) {
  const bool card_has_moved = fault.card_now && *fault.card_now != fault.slot;
  const std::string new_slot =
      card_has_moved ? fmt::format("{} GPU {}", fault.card_now->node, fault.card_now->gpu) : "";
  switch (fault.fate) {
    case compare::FaultFate::followed_card:
      return fmt::format("followed the card {} to {}: replace the card", fault.uuid, new_slot);
    case compare::FaultFate::stayed_in_slot:
      return "stayed in the slot with another card: suspect the slot, riser or board";
    case compare::FaultFate::card_and_slot:
      return fmt::format(
          "the card {} shows a fault at {}, but one of the two slots may be faulty too: "
          "try the card in a healthy slot",
          fault.uuid, new_slot);
    case compare::FaultFate::left_with_card:
      return fmt::format("left with the card {}, which has not been tested since", fault.uuid);
    case compare::FaultFate::went_away:
      return card_has_moved ? "went away, and the card is healthy at " + new_slot : "went away";
    case compare::FaultFate::persists:
      return "is still there, with the same card";
    case compare::FaultFate::not_retested:
      break;
  }
  return "was not tested again";
}

/// Returns the section "Card or slot". Nodes share a line if their faults have the same outcome, code and
/// GPUs.
std::string fault_traces_text(const std::vector<compare::FaultTrace>& faults, bool all) {
  using FateCodeAndText = std::tuple<compare::FaultFate, std::string, std::string>;
  using GpusByNode = std::map<std::string, std::set<GpuPosition>>;
  // First collect the faulty GPUs of each node, for each outcome and code.
  std::map<FateCodeAndText, GpusByNode> positions;
  for (const compare::FaultTrace& fault : faults)
    positions[{fault.fate, fault.code, fate_text(fault)}][fault.slot.node].insert(fault.slot.gpu);

  std::vector<std::string> entries;
  for (const auto& [key, by_node] : positions) {
    const auto& [fate, code, outcome] = key;
    // Then give one line to all nodes that have the fault on the same GPUs.
    std::map<std::set<GpuPosition>, std::vector<std::string>> nodes_by_gpus;
    for (const auto& [node, gpus] : by_node) nodes_by_gpus[gpus].push_back(node);
    for (const auto& [gpus, names] : nodes_by_gpus) {
      entries.push_back(
          printable(fmt::format("  {} {}, {}: {}", nodes_text(names, all),
                                check::gpu_list_text({gpus.begin(), gpus.end()}), code, outcome)) +
          '\n');
    }
  }
  return section("Card or slot: what became of each earlier fault", entries, all);
}

}  // namespace

std::string history_text(const compare::Comparison& comparison, bool all) {
  const std::string faults = fault_traces_text(comparison.faults, all);
  return node_changes_text(comparison, all) + (faults.empty() ? "" : "\n" + faults);
}

}  // namespace linksurvey::output
