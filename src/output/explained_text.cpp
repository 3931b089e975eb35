#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "check_rows.hpp"
#include "linksurvey/output/terminal.hpp"
#include "linksurvey/output/verdict_output.hpp"
#include "linksurvey/support/text.hpp"
#include "linksurvey/support/text_table.hpp"
#include "words.hpp"

namespace linksurvey::output {
namespace {

using check::Check;

constexpr std::string_view legend =
    R"(A node's status is that of its worst row. Rates and links are in GB/s, and latency is in ns.
The margin is how much better (+) or worse (-) the value is than its limit. "Limit" is the failure
limit, and "warns at" is the warning limit. But if a row warns or "can only warn", "limit" is the warning
limit. The reference is the value that "limit" was worked out from, and "from" says what it is:
  peers     the upper quartile of the same part, such as GPU 2, on the nodes with the same hardware.
            Most rates fail 10% under it
  siblings  the upper quartile of this node's GPUs with the same model and link. A copy alone from near
            memory fails 10% under it. On a node with no peers, other rates warn at 65% of it
  past      this node or its peers at an earlier time
  floor     a built-in limit, such as 65% of the link's rate
  criteria  the criteria file
  waiver    a waiver in that file
The rows hop, link and slot give what a link can carry, and not a measured rate. "Hop" compares one link
with what its two ends support, "link" the whole path with the peers or the criteria, and "slot" the path
with what the GPU supports. The built-in floor follows the link as it runs, so a copy can pass on a link
that fails.
docs/findings.md gives the whole rule, including the tests that have a wider allowance.
)";

bool is_count(const Check& check) {
  return check::is_health(check.quantity) || check::is_link_counter(check.quantity) ||
         check.quantity == check::Quantity::gpu_count;
}

/// Returns the cell's text, or else its number. Counts and numbers from 1000 on have no decimals, ratios have
/// three, and all others two. An empty cell gives an empty string.
std::string cell_text(const Cell& cell, const Check& check) {
  if (!cell.text.empty() || std::isnan(cell.number)) return cell.text;
  const bool is_ratio = check::is_measured(check.quantity) && check.quantity != check::Quantity::rate;
  if (is_count(check) || cell.number >= 1000) return fmt::format("{:.0f}", cell.number);
  return fmt::format("{:.{}f}", cell.number, is_ratio ? 3 : 2);
}

/// A long text would widen its column for all rows, so it is moved into the note at the end of its row.
void move_long_text_to_note(CheckRow& row) {
  constexpr std::size_t widest_cell = 10;
  if (std::max(row.value.text.size(), row.limit.text.size()) <= widest_cell) return;
  const bool differs = !row.limit.text.empty() && row.limit.text != row.value.text;
  const std::string text =
      differs ? fmt::format("{} against {}", row.value.text, row.limit.text) : row.value.text;
  row.note = row.note.empty() ? text : fmt::format("{}; {}", text, row.note);
  row.value.text = row.limit.text = "";
}

/// Returns the cells of one check, in the order of the headings in `explained_node_text`.
TextRow text_row(const Check& check, const diagnose::NodeVerdict& node) {
  CheckRow row = row_of(check);
  move_long_text_to_note(row);
  const bool can_only_warn = check.fail.source == check::Source::none && !std::isnan(check.warn.value);
  if (can_only_warn && check.status == check::Status::pass && !check.is_waived())
    row.note += row.note.empty() ? "can only warn" : "; can only warn";
  const auto text_of = [&](const Cell& cell) { return cell_text(cell, check); };
  std::vector<std::string> attempts;
  if (row.attempts.size() > 1) std::ranges::transform(row.attempts, std::back_inserter(attempts), text_of);
  // The warning limit is shown only if a worsening value would cross it before the one that fails.
  const bool warns_first = check::is_ceiling(check.quantity) ? check.warn.value < check.fail.value
                                                             : check.warn.value > check.fail.value;
  // A row that warns already has that limit in the column "limit".
  const bool shows_warning_limit = warns_first && check.status != check::Status::warn;
  const bool shows_margin = !std::isnan(row.margin_percent) && !is_count(check);
  const bool is_from_latest_job = row.job == node.job;
  return {std::string(name_of(check.status)),
          row.part,
          row.quantity,
          text_of(row.value),
          text_of(row.limit),
          std::string(name_of(row.limit_from)),
          text_of(row.reference),
          shows_margin ? fmt::format("{:+.1f}%", row.margin_percent) : "",
          shows_warning_limit ? text_of(row.warning_limit) : "",
          fmt::format("{}", fmt::join(attempts, " ")),
          is_from_latest_job ? "" : row.job,
          row.note};
}

/// Returns one node's status, its findings and its table of checks.
std::string explained_node_text(const diagnose::NodeVerdict& node, bool simulated) {
  const auto passed = std::ranges::count(node.checks, check::Status::pass, &Check::status);
  std::string heading =
      fmt::format("{}: {}{}. It passes {} of {}", node.name, name_of(node.status),
                  simulated ? " (SIMULATED)" : "", passed, counted(node.checks.size(), "check"));
  if (!node.job.empty())
    heading += fmt::format(". Its latest job is {}, and its class is {}", node.job, node.hardware_class);
  std::string text = wrapped(printable(heading) + "\n");
  for (const diagnose::Finding& finding : node.findings) {
    // A waived finding also has the severity `pass`, but it is shown.
    const bool is_only_info = finding.severity == check::Status::pass && finding.waiver.empty();
    if (!is_only_info)
      text += wrapped(
          printable(fmt::format("  {}: {}", name_of(finding.code), diagnose::finding_message(finding))) +
          "\n");
  }

  std::vector<const Check*> checks;
  checks.reserve(node.checks.size());
  for (const Check& check : node.checks) checks.push_back(&check);
  // The worst come first. Within a status, waived rows come first, and each part's rows stand together. A
  // GPU's own link, which is hop 0, is listed with that GPU.
  std::ranges::stable_sort(checks, {}, [](const Check* check) {
    const check::Part& part = check->part;
    const check::Part::Kind kind =
        part.kind == check::Part::hop && part.number == 0 ? check::Part::gpu : part.kind;
    return std::tuple(-static_cast<int>(check->status), !check->is_waived(), kind, part.gpus, part.number);
  });
  std::vector<TextRow> rows{{"status", "part", "quantity", "value", "limit", "from", "reference", "margin",
                             "warns at", "attempts", "job", "note"}};
  for (const Check* check : checks) rows.push_back(text_row(*check, node));
  return text + "\n" + table_text(rows) + "\n";
}

}  // namespace

std::string explained_text(const diagnose::Verdict& verdict) {
  std::string text;
  for (const diagnose::NodeVerdict& node : verdict.nodes) {
    if (node.is_explained) text += explained_node_text(node, verdict.simulated);
  }
  return text + std::string(legend);
}

}  // namespace linksurvey::output
