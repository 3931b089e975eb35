#include "check_rows.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "linksurvey/check/criteria.hpp"
#include "linksurvey/check/remeasure.hpp"
#include "linksurvey/support/units.hpp"
#include "words.hpp"

namespace linksurvey::output {
namespace {

using check::Check;
using check::Quantity;

std::string_view unit_of(const Check& check) {
  if (check::is_latency(check)) return "ns";
  const bool is_rate = check.quantity == Quantity::rate || check.quantity == Quantity::fastest_rate;
  return is_rate || check::is_link_state(check.quantity) ? "GB/s" : "";
}

/// Says how many low repeats after a pause would confirm the check, and how many it has had. The first low
/// measurement is not a repeat.
std::string unconfirmed_words(const Check& check) {
  const double needed = check::measurements_to_confirm(all_metrics()[check.metric].test) - 1;
  const int had = std::max(check.low_measurements - 1, 0);
  return fmt::format("not confirmed by related rates; needs {} after a pause of 10 s, and has had {}",
                     needed == 1 ? "a repeat" : fmt::format("{:.0f} repeats, each", needed),
                     had == 0 ? "none" : std::to_string(had));
}

std::string doubt_words(const Check& check) {
  switch (check.doubt) {
    case check::Doubt::no_result:
      return "no result";
    case check::Doubt::gpu_in_use:
      return "not counted: a GPU was in use";
    case check::Doubt::busy_host:
      return "not counted: the host was busy, or stalled the survey";
    case check::Doubt::unconfirmed:
      return unconfirmed_words(check);
    case check::Doubt::unknown_model:
      return "low, but its peers may be of another model";
    case check::Doubt::confidential:
      return "not counted: confidential mode";
    case check::Doubt::none:
      break;
  }
  return "";
}

/// Returns text such as "confirmed: 3 of 4 related h2d rates are low".
std::string agreement_words(const check::Agreement& count) {
  const std::string rates = count.kind.empty() ? "rates" : fmt::format("{} rates", count.kind);
  std::string words = fmt::format("confirmed: {} of {} related {} are low", count.low, count.all, rates);
  if (!count.rests_on_deep_losses) return words;
  return fmt::format("{}. They are more than {:.0f}% under a healthy rate, and no dip is that deep", words,
                     100 * check::thresholds.deepest_dip);
}

std::string proof_words(const Check& check) {
  switch (check.proof) {
    case check::Proof::repeated:
      return "low again after 10 s";
    case check::Proof::other_rates:
      return agreement_words(check.agreement);
    case check::Proof::lasting:
      return "low for 30 s";
    case check::Proof::several_rounds:
      return "taken from several rounds";
    case check::Proof::none:
      break;
  }
  return "";
}

/// Says why the check is undecided, or else what confirmed its low value. It is empty if neither applies.
std::string reason_for_status(const Check& check) {
  if (check.doubt != check::Doubt::none) return doubt_words(check);
  // A slow hop is incomplete if the run could not see whether the board caps its speed.
  if (check.quantity == Quantity::hop_link && check.unwaived_status == check::Status::incomplete)
    return "may be capped by design";
  return proof_words(check);
}

/// Says what the limits on a link's error count were worked out from, such as "moved 125.00 GB". It is empty
/// for uncorrected errors, whose limits are fixed, and for any check that is not on a link's counter.
/// docs/findings.md has the formulas.
std::string basis_of_error_limits(const Check& check) {
  if (!check::is_link_counter(check.quantity) || check.quantity == Quantity::uncorrected) return "";
  const double seconds = check.run->facts.node.seconds;
  if (check.quantity == Quantity::recoveries) return fmt::format("in a run of {:.2f} s", seconds);

  std::string basis = fmt::format("moved {:.2f} GB", check::bytes_moved(*check.run, check.part) / gigabyte);
  const Hop* hop = check::hop_of(check);
  if (hop == nullptr || !hop->loaded.known()) return basis;
  basis += " at " + link_name(hop->loaded);
  if (check.quantity != Quantity::replays) return basis;
  // The limit on replays is the same for all runs of up to a minute.
  return basis + (seconds < 60 ? " in a run of under 60 s" : fmt::format(" in a run of {:.2f} s", seconds));
}

/// Returns the text of the column "note". For a waived check it gives only the waiver's line in the criteria.
std::string note_on(const Check& check) {
  if (check.is_waived()) return fmt::format("waived by line {} of the criteria", check.waiver->line);
  std::vector<std::string> notes{basis_of_error_limits(check), reason_for_status(check)};
  std::erase(notes, "");
  return fmt::format("{}", fmt::join(notes, "; "));
}

/// Returns "exact" for a limit that is a text, and "minimum" or "maximum" for a number. It returns an empty
/// string if there is no limit.
std::string_view kind_of_limit(const Check& check, const Cell& limit) {
  if (!limit.text.empty()) return "exact";
  if (std::isnan(limit.number)) return "";
  return is_limit_a_maximum(check) ? "maximum" : "minimum";
}

}  // namespace

double in_printed_unit(const Check& check, double number) {
  if (check::is_latency(check)) return 1e9 * latency_seconds_of(number);
  return unit_of(check) == "GB/s" ? number / gigabyte : number;
}

bool is_limit_a_maximum(const Check& check) {
  return check::is_latency(check) || check::is_ceiling(check.quantity);
}

CheckRow row_of(const Check& check) {
  const check::Limit& limit = check.deciding_limit();
  const auto cell_of = [&](double number) { return Cell{in_printed_unit(check, number)}; };
  CheckRow row{.part = check::part_name(check),
               .quantity = check::quantity_name(check),
               .unit = unit_of(check),
               .value = cell_of(check.value),
               .reference = cell_of(limit.reference),
               .limit = cell_of(limit.value),
               .warning_limit = cell_of(check.is_waived() ? unknown_quantity : check.warn.value),
               .limit_from = limit.source,
               .margin_percent = 100 * check::margin_of(check),
               .job = check.run == nullptr ? "" : check.run->facts.node.job,
               .note = note_on(check),
               .run = check.run == nullptr ? "" : check.run->facts.node.run,
               .normal = cell_of(check.normal)};
  // A check that has no number, such as one on a version, shows its texts.
  if (std::isnan(check.value)) {
    row.value.text = check.value_text;
    if (!check.is_waived()) row.limit.text = check.limit_text;
  }
  row.limit_is = kind_of_limit(check, row.limit);
  if (check::is_link_state(check.quantity)) {
    row.link = check.value_text;
    if (!check.is_waived()) row.limit_link = check.limit_text;
  }
  for (const float attempt : check.attempts) row.attempts.push_back(cell_of(attempt));
  return row;
}

}  // namespace linksurvey::output
