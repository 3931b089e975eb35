#include "check_cells.hpp"

#include <fmt/format.h>

#include "check_rows.hpp"
#include "linksurvey/check/thresholds.hpp"
#include "linksurvey/support/units.hpp"

namespace linksurvey::output {
namespace {

using check::Check;
using check::Limit;
using check::Quantity;
using check::Source;

bool is_count(const Check& check) {
  return check::is_health(check.quantity) || check::is_link_counter(check.quantity) ||
         check.quantity == Quantity::gpu_count || check.quantity == Quantity::hop_count;
}

/// Returns where a limit came from. A built-in limit on a link is named after the hardware that sets it.
std::string_view source_words(const Check& check, Source source) {
  if (source != Source::floor) return name_of(source);
  if (check.quantity == Quantity::slot) return "what the GPU supports";
  return check::is_link_state(check.quantity) ? "what both ends support" : "built in";
}

/// Returns the limit as a percentage of the value that it was worked out from, such as "90%". It is empty if
/// there is no such value, or if the limit is that value itself.
std::string share_of_reference(const Check& check, const Limit& limit) {
  if (std::isnan(limit.reference) || limit.value == limit.reference) return "";
  const double share = in_printed_unit(check, limit.value) / in_printed_unit(check, limit.reference);
  return fmt::format("{:.4g}%", 100 * share);
}

/// Returns the value that a limit was worked out from, such as "55.00". For a built-in limit it also says
/// what that value is, as in "the peak of 63.02" or "the usual 55.00".
std::string reference_text(const Check& check, const Limit& limit) {
  std::string number = number_cell(check, limit.reference);
  if (limit.source != Source::floor) return number;
  if (!limit.is_share_of_peak) return "the usual " + number;
  if (check.quantity == Quantity::fastest_rate) return "the GPU's fastest link, " + number;
  const bool is_duplex = all_metrics()[check.metric].test == TestKind::duplex;
  return fmt::format("the {} of {}", is_duplex ? "one-way peak" : "peak", number);
}

/// Returns a limit on a link by the link's name, such as ">= gen5x16 (peers)". Two limits are only a share of
/// a link: that of a waiver, and the one at which `slot` fails.
std::string link_limit_cell(const Check& check, const Limit& limit) {
  const std::string_view source = source_words(check, limit.source);
  const std::string share = share_of_reference(check, limit);
  if (share.empty()) return fmt::format(">= {} ({})", check.limit_text, source);
  if (limit.source == Source::waiver)
    return fmt::format(">= {} of the rate of {} ({})", share, check.limit_text, source);

  // What is left is `slot`, which fails at an eighth of what the GPU supports.
  PcieLink failing = check.wanted_link;
  failing.width = static_cast<int>(failing.width * check::thresholds.failing_share_of_gpu_link);
  // An eighth of x16 is x2. An eighth of x4 is under one lane, and so has no name.
  if (!failing.known()) return fmt::format("> an eighth of the rate of {} ({})", check.limit_text, source);
  return fmt::format("> {} (an eighth of {})", link_name(failing), source);
}

/// Returns one limit of the check and where it came from, or an empty string if there is no such limit.
std::string limit_cell(const Check& check, const Limit& limit) {
  if (limit.source == Source::none) return "";
  const std::string_view source = source_words(check, limit.source);

  const bool has_number = !std::isnan(limit.value);
  if (!has_number && limit.source == Source::waiver) return "anything (waiver)";
  if (!has_number) return fmt::format("{} ({})", check.limit_text, source);
  if (check::is_link_state(check.quantity)) return link_limit_cell(check, limit);

  const std::string bound =
      fmt::format("{} {}", is_limit_a_maximum(check) ? "<=" : ">=", number_cell(check, limit.value));
  const std::string share = share_of_reference(check, limit);
  if (share.empty() || is_count(check)) return fmt::format("{} ({})", bound, source);
  return fmt::format("{} ({} of {}, {})", bound, share, reference_text(check, limit), source);
}

/// Whether the check would at most warn without its waiver. The waiver's limit is then one for a warning too.
bool is_waived_warning(const Check& check) {
  return check.is_waived() && check.unwaived_status == check::Status::warn &&
         check.fail.source == Source::none;
}

}  // namespace

std::string number_cell(const Check& check, double number) {
  if (std::isnan(number)) return "";
  const double printed = in_printed_unit(check, number);
  if (is_count(check)) return fmt::format("{:.0f}", printed);
  const bool is_ratio = check::is_measured(check.quantity) && check.quantity != Quantity::rate;
  return is_ratio ? fmt::format("{:.3f}", printed) : checked_number_text(printed);
}

std::string value_cell(const Check& check) {
  const bool is_text = std::isnan(check.value) || check::is_link_state(check.quantity);
  return is_text ? check.value_text : number_cell(check, check.value);
}

std::string must_be_cell(const Check& check) {
  if (is_waived_warning(check)) return "";
  return limit_cell(check, check.is_waived() ? check.waived : check.fail);
}

std::string should_be_cell(const Check& check) {
  if (is_waived_warning(check)) return limit_cell(check, check.waived);
  const bool can_only_warn = check.fail.source == Source::none;
  // For a count of errors, the stricter limit is the lower one. For a rate it is the higher one, and that
  // includes a latency, which is held as a rate.
  const bool warns_before_failing = check::is_ceiling(check.quantity) ? check.warn.value < check.fail.value
                                                                      : check.warn.value > check.fail.value;
  const bool can_warn = !check.is_waived() && (can_only_warn || warns_before_failing);
  return can_warn ? limit_cell(check, check.warn) : "";
}

}  // namespace linksurvey::output
