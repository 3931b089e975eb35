#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "check_cells.hpp"
#include "check_rows.hpp"
#include "linksurvey/check/thresholds.hpp"
#include "linksurvey/output/terminal.hpp"
#include "linksurvey/output/verdict_output.hpp"
#include "linksurvey/support/text.hpp"
#include "linksurvey/support/text_table.hpp"
#include "merged_findings.hpp"
#include "words.hpp"

namespace linksurvey::output {
namespace {

using check::Check;

constexpr std::string_view legend =
    R"(A node's status is that of its worst row. A value that misses "must be" fails, but a rate must first be
confirmed as low, and is incomplete until then. A value that misses only "should be" warns.
Rates are in GB/s, and latency is in ns. Duplex is the sum of both directions, and a pair or a socket the
sum of its GPUs. Of a rate's attempts, the best one counts. For GPUs together, that is the best attempt of
the whole node, so a row's value can be slightly under its own highest attempt. Attempts that follow each
other at once confirm nothing. The note says what confirmed a low rate.
A "beside" row adds the GPU's rate to the NIC's or drive's. A drive sends towards the host, so its sum
with an upload can exceed the link's one-way peak.
The margin is the value's distance from "must be". If the row warns or has no "must be", it is the
distance from "should be".

The parentheses after a limit say where it came from:
  peers     the upper quartile of the same part, such as GPU 2, on all nodes with the same hardware.
            With under ten nodes, rates that vary, such as duplex, use the median
  siblings  the upper quartile of all GPUs of this node that have the same model and link
  past      this node or its peers at an earlier time
  built in  a rule of linksurvey's own. For a copy, it follows the present speed and width of the link
  criteria  the criteria file
  waiver    a waiver in that file

Three rows check the speed and width of PCIe links under load:
  hop       one link, against what its two ends support. A GPU's own link is listed with the GPU
  link      the slowest hop between the GPU and the processor, against the peers or the criteria
  slot      that same slowest hop, against what the GPU supports, whether or not the slot is the cause
)";

/// Says how the limits on a link's replays and corrected errors follow from the notes in their rows.
std::string link_errors_legend() {
  using check::thresholds;
  constexpr double bits_in_gigabyte = 8e9;
  return fmt::format(R"(
The limits on "replays" and "pcie-errors" follow from the row's note, and are rounded down at the end:
  allowance  {:g} + GB moved / {:g}. A count warns above that, and fails above {:g} times that
  replays    also warn above {:g} x the link's GB/s x the run's seconds, counting at least 60 s.
             A link of 16 lanes carries 63.0 GB/s at gen5, 31.5 at gen4 and 15.8 at gen3
)",
                     thresholds.stray_errors, thresholds.gigabytes_for_each_stray,
                     thresholds.failing_multiple_of_strays,
                     thresholds.replays_for_each_bit * bits_in_gigabyte);
}

/// Returns the cells of one check, in the order of the headings in `checks_table`.
TextRow text_row(const Check& check, const diagnose::NodeVerdict& node) {
  const CheckRow row = row_of(check);

  // A long value would widen its column for all rows, so it goes into the note.
  constexpr std::size_t widest_value = 12;
  std::string value = value_cell(check);
  std::string note = row.note;
  if (value.size() > widest_value) {
    note = note.empty() ? value : fmt::format("{}; {}", value, note);
    value = "see note";
  }

  std::vector<std::string> attempts;
  if (check.attempts.size() > 1) {
    for (const float attempt : check.attempts) attempts.push_back(number_cell(check, attempt));
  }
  if (row.limit_from == check::Source::none && note.empty()) note = "not judged: nothing to compare it with";
  const bool shows_margin = check::is_measured(check.quantity) && !std::isnan(row.margin_percent);
  const bool is_from_latest_job = row.job == node.job;
  return {std::string(name_of(check.status)),
          row.part,
          row.quantity,
          value,
          must_be_cell(check),
          should_be_cell(check),
          shows_margin ? fmt::format("{:+.1f}%", row.margin_percent) : "",
          fmt::format("{}", fmt::join(attempts, " ")),
          is_from_latest_job ? "" : row.job,
          note};
}

bool passes_without_waiver(const Check& check) {
  return check.status == check::Status::pass && !check.is_waived();
}

bool needs_attention(const Check& check) { return !passes_without_waiver(check); }

/// Whether the check is on replays or corrected errors that are over a limit, even if that is waived. Only
/// then is `link_errors_legend` printed.
bool is_too_many_link_errors(const Check& check) {
  const bool is_explained_by_legend =
      check.quantity == check::Quantity::replays || check.quantity == check::Quantity::pcie_errors;
  return is_explained_by_legend && needs_attention(check);
}

/// Returns what the rows are sorted by: the worst status first, and then each part's rows together.
auto row_order(const Check* check) {
  const check::Part& part = check->part;
  const bool is_gpus_own_link = part.kind == check::Part::hop && part.number == 0;
  const check::Part::Kind listed_as = is_gpus_own_link ? check::Part::gpu : part.kind;
  return std::tuple(-static_cast<int>(check->status), listed_as, part.gpus, part.number);
}

/// Returns a table of the node's checks for which `is_shown` is true. It is empty if there are none.
std::string checks_table(const diagnose::NodeVerdict& node, bool (*is_shown)(const Check&)) {
  std::vector<const Check*> checks;
  for (const Check& check : node.checks) {
    if (is_shown(check)) checks.push_back(&check);
  }
  std::ranges::stable_sort(checks, {}, row_order);

  std::vector<TextRow> rows{
      {"status", "part", "quantity", "value", "must be", "should be", "margin", "attempts", "job", "note"}};
  for (const Check* check : checks) rows.push_back(text_row(*check, node));
  return table_text(rows);
}

/// Returns a line with the node's status, and a paragraph for each of its findings that is not only for
/// information. Findings that are alike share a paragraph.
std::string node_heading(const diagnose::NodeVerdict& node, bool simulated) {
  const auto passed = std::ranges::count(node.checks, check::Status::pass, &Check::status);
  std::string heading =
      fmt::format("{}: {}{}. It passes {} of {}.", node.name, name_of(node.status),
                  simulated ? " (SIMULATED)" : "", passed, counted(node.checks.size(), "check"));
  if (!node.job.empty())
    heading += fmt::format(" Its latest job is {}, and its class is {}.", node.job, node.hardware_class);
  std::string text = wrapped(printable(heading) + "\n");
  for (const MergedFinding& merged : merged_findings(node)) {
    const diagnose::Finding& finding = merged.worst;
    // A waived finding also has the severity `pass`, but it is shown.
    const bool is_only_info = finding.severity == check::Status::pass && finding.waiver.empty();
    if (is_only_info) continue;
    const std::string line = fmt::format("  {}: {}", name_of(finding.code), merged_message(merged));
    text += wrapped(printable(line) + "\n");
  }
  return text;
}

}  // namespace

std::string explained_text(const diagnose::Verdict& verdict) {
  // A node passes hundreds of checks. They come last, so that the others and the legend fit on one screen.
  std::string troubles;
  std::string passes;
  bool has_link_errors = false;
  for (const diagnose::NodeVerdict& node : verdict.nodes) {
    if (!node.is_explained) continue;
    has_link_errors |= std::ranges::any_of(node.checks, is_too_many_link_errors);
    troubles += node_heading(node, verdict.simulated) + "\n";
    if (const std::string table = checks_table(node, needs_attention); !table.empty())
      troubles += table + "\n";
    if (const std::string table = checks_table(node, passes_without_waiver); !table.empty())
      passes += fmt::format("\nThe checks that {} passes:\n{}", printable(node.name), table);
  }
  return troubles + std::string(legend) + (has_link_errors ? link_errors_legend() : "") +
         "\ndocs/findings.md gives the whole rule.\n" + passes;
}

}  // namespace linksurvey::output
