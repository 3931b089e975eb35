#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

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

constexpr std::string_view status_legend =
    R"(A node's status is that of its worst row. A row that misses "must be" fails, with two exceptions that
make it incomplete: a low rate that is not confirmed yet, and a result that is missing or in doubt.
A row that misses only "should be" warns. That column is empty if it would ask no more than "must be".
)";

constexpr std::string_view confirmation_legend = R"(
A rate that misses "must be" is low. That could be a short dip, so the note says what confirmed it:
  low again  it was still low after a pause of 10 s. Duplex and host-memory need two such repeats.
             "attempts" also lists repeats without a pause, which confirm nothing. A running node does
             not know its peers' rates, so it pauses only if the rate also misses another limit, such as
             that from its siblings. The row may still show the stricter one from the peers
  confirmed  at least three of its related rates are low, and they are at least two thirds of all.
             For a GPU alone, those are its copy, duplex, kernel-copy and kernel-duplex rates, and its
             soak. The note says if the count is for one test, placement or direction only. A count for
             one direction leaves out duplex. For a part with several GPUs, or a NUMA node, the low
             rates must also include a near and a far one, or be over 35% under a healthy rate
)";

constexpr std::string_view columns_legend = R"(
The numbers:
  value     rates are in GB/s, and latency is in ns. Duplex is the sum of both directions, and a pair or
            a socket is the sum of its GPUs. "beside" is the GPU's rate plus the NIC's or drive's, which
            can exceed the link's one-way peak if the two send in opposite directions
  ratios    overlap-gain is the speed-up of a pipeline by streams, and near-over-far is the near rate
            divided by the far one. steadiness is 1 minus the spread of the samples, of copies over
            the link or inside the GPU
  margin    the value's distance from "must be". If the row warns or has no "must be", from "should be"
  attempts  not in the order of time. The best one is the value. But if several GPUs copy at the same
            time, one attempt is chosen for all of them, so a row's value can be slightly under its best

A rate can have several limits, and its row shows the strictest. The parentheses say where it came from:
  peers     the upper quartile of the same part, such as GPU 2, on all nodes with the same hardware.
            With under ten nodes, rates that vary, such as duplex, use the median.
            The percentage depends on the test. An odd one, such as 89.26%, allows for a rate that varies
            widely among the nodes, or is noisy. docs/findings.md gives the formula, under "Details"
  siblings  the upper quartile of all GPUs of this node that have the same model and link
  past      this node or its peers at an earlier time
  built in  a rule of linksurvey's own. For a copy, it follows the present speed and width of the link
  criteria  the criteria file
  waiver    a waiver in that file
The upper quartile of n values is number (3n + 1) / 4 from the slowest up, rounded up: the 7th of 8.
"linksurvey export" prints the rates of all nodes, from which a limit from the peers can be checked.
All numbers are rounded, so a limit that you work out by hand may differ in its last digit.

Three rows check the speed and width of PCIe links under load:
  hop       one link, against what its two ends support or what the criteria say. A GPU's own link
            is listed under that GPU's name
  link      the slowest hop between the GPU and the processor, against the peers or the criteria
  slot      that same slowest hop, against what the GPU supports. Many servers give a GPU less by
            design, so this only warns, unless the hop has an eighth of that rate or less
)";

constexpr std::string_view link_errors_hint = R"(
The limits on "replays" and "pcie-errors" grow with the data moved. See "Link errors" in docs/findings.md.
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

bool needs_attention(const Check& check) { return check.status != check::Status::pass || check.is_waived(); }

/// Whether the check passes only because it has no limit.
bool is_unjudged(const Check& check) {
  return !needs_attention(check) && check.ordinary_limit().source == check::Source::none;
}

bool meets_its_limits(const Check& check) { return !needs_attention(check) && !is_unjudged(check); }

/// Returns text such as "-8.4%". A margin that would round to zero gets a second decimal.
std::string margin_cell(double percent) {
  return fmt::format("{:+.{}f}%", percent, std::abs(percent) < 0.05 ? 2 : 1);
}

/// Returns a remark for a row that could be misread, or empty text. A row that `has_note` needs no reminder
/// that it is not judged.
std::string hint_on(const Check& check, bool has_note) {
  using check::Quantity;
  if (is_unjudged(check) && check.quantity == Quantity::link)
    return "no peers to compare it with; see the rows hop and slot";
  if (is_unjudged(check)) return has_note ? "" : "not judged: nothing to compare it with";
  if (check.status == check::Status::pass) return "";
  if (check.quantity == Quantity::slot) return "the slowest hop of this GPU's path";
  if (check.quantity != Quantity::rate || std::isnan(check.value)) return "";
  for (const double limit : {check.fail.value, check.warn.value}) {
    if (number_cell(check, check.value) != number_cell(check, limit)) continue;
    return fmt::format("before rounding, {:.4f} against {:.4f}", in_printed_unit(check, check.value),
                       in_printed_unit(check, limit));
  }
  return "";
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
  if (const std::string hint = hint_on(check, !note.empty()); !hint.empty())
    note += (note.empty() ? "" : "; ") + hint;
  const bool shows_margin = check::is_measured(check.quantity) && !std::isnan(row.margin_percent);
  const bool is_from_latest_job = row.job == node.job;
  return {std::string(is_unjudged(check) ? "-" : name_of(check.status)),
          row.part,
          row.quantity,
          value,
          must_be_cell(check),
          should_be_cell(check),
          shows_margin ? margin_cell(row.margin_percent) : "",
          fmt::format("{}", fmt::join(attempts, " ")),
          is_from_latest_job ? "" : row.job,
          note};
}

bool is_low_measurement(const Check& check) { return check::is_measured(check.quantity) && check.is_low(); }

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

/// Counts the node's checks by outcome, as in "Its checks: 1 fail, 2 warn, 86 pass, 19 not judged." A waived
/// check counts as passed.
std::string tally_of_checks(const diagnose::NodeVerdict& node) {
  using enum check::Status;
  std::vector<std::string> counts;
  for (const check::Status status : {fail, incomplete, warn, pass}) {
    const auto count = std::ranges::count_if(
        node.checks, [&](const Check& check) { return check.status == status && !is_unjudged(check); });
    if (count > 0) counts.push_back(fmt::format("{} {}", count, name_of(status)));
  }
  const auto unjudged = std::ranges::count_if(node.checks, is_unjudged);
  if (unjudged > 0) counts.push_back(fmt::format("{} not judged", unjudged));
  return fmt::format("Its checks: {}.", fmt::join(counts, ", "));
}

/// Returns a line with the node's status, and a paragraph for each of its findings that is not only for
/// information. Findings that are alike share a paragraph.
std::string node_heading(const diagnose::NodeVerdict& node, bool simulated) {
  std::string heading = fmt::format("{}: {}{}. {}", node.name, name_of(node.status),
                                    simulated ? " (SIMULATED)" : "", tally_of_checks(node));
  if (!node.job.empty())
    heading += fmt::format(" Its latest job is {}, and its class is {}.", node.job, node.hardware_class);
  std::string text = wrapped(printable(heading) + "\n");
  for (const MergedFinding& merged : merged_findings(node)) {
    const diagnose::Finding& finding = merged.worst;
    // A waived finding also has the severity `pass`, but it is shown.
    const bool is_only_info = finding.severity == check::Status::pass && finding.waiver.empty();
    if (is_only_info) continue;
    const std::string line =
        fmt::format("  {} {}: {}", severity_label(finding), name_of(finding.code), merged_message(merged));
    text += wrapped(printable(line) + "\n");
  }
  return text;
}

}  // namespace

std::string explained_text(const diagnose::Verdict& verdict) {
  // A node passes hundreds of checks. They come last, so that the others and the legend fit on one screen.
  std::string troubles;
  std::string passes;
  bool has_low_rates = false;
  bool has_link_errors = false;
  for (const diagnose::NodeVerdict& node : verdict.nodes) {
    if (!node.is_explained) continue;
    has_low_rates |= std::ranges::any_of(node.checks, is_low_measurement);
    has_link_errors |= std::ranges::any_of(node.checks, is_too_many_link_errors);
    troubles += node_heading(node, verdict.simulated) + "\n";
    if (const std::string table = checks_table(node, needs_attention); !table.empty())
      troubles += table + "\n";
    if (const std::string table = checks_table(node, meets_its_limits); !table.empty())
      passes += fmt::format("\nThe checks that {} passes:\n{}", printable(node.name), table);
    if (const std::string table = checks_table(node, is_unjudged); !table.empty())
      passes += fmt::format("\nThe values of {} that have no limit:\n{}", printable(node.name), table);
  }
  std::string legend(status_legend);
  if (has_low_rates) legend += confirmation_legend;
  legend += has_link_errors ? link_errors_legend() : std::string(link_errors_hint);
  legend += columns_legend;
  return troubles + legend + "\ndocs/findings.md gives the whole rule.\n" + passes;
}

}  // namespace linksurvey::output
