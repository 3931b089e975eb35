#include "wording.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "linksurvey/diagnose/finding.hpp"
#include "linksurvey/model/imported.hpp"
#include "linksurvey/results/link_path.hpp"
#include "linksurvey/support/units.hpp"
#include "troubles.hpp"

namespace linksurvey::diagnose {
namespace {

using check::Check;
using check::Limit;
using check::NodeTable;
using check::Part;
using check::Quantity;
using check::Source;

/// Returns by how many percent `value` is over `reference`. For example, `percent_from(50, 45)` is -10.
double percent_from(double reference, double value) { return 100 * (value / reference - 1); }

/// Formats a rate in GB/s, without the unit, for a sentence that quotes a limit.
std::string exact_rate(double bytes_per_second) { return checked_number_text(bytes_per_second / gigabyte); }

/// Formats a rate and its limit with `exact_rate`. If they would look equal, it gives up to four decimals:
/// 49.996 and 50.001, not 50.00 and 50.00.
std::pair<std::string, std::string> rate_and_limit(double value, double limit) {
  constexpr int most_decimals = 4;
  std::pair texts(exact_rate(value), exact_rate(limit));
  for (int decimals = 3; texts.first == texts.second && decimals <= most_decimals; ++decimals) {
    texts = {fmt::format("{:.{}f}", value / gigabyte, decimals),
             fmt::format("{:.{}f}", limit / gigabyte, decimals)};
  }
  return texts;
}

/// The words before the rate that a limit was derived from, as in "Similar nodes reach 55.00".
std::string_view who_reaches(const Check& check, const Limit& limit, const NodeTable& table) {
  switch (limit.source) {
    case Source::criteria:
      return "The criteria expect";
    case Source::siblings:
      if (check.part.kind == check::Part::memory) return "The node's faster NUMA nodes reach";
      return "The upper quartile of this node's GPUs is";
    case Source::past:
      // Only a soak can fail against the past. A warning compares with the best level that the class had.
      if (check.is_low()) return "Before the soak it moved";
      return table.peers->nodes > 1 ? "Similar nodes used to reach" : "This node used to reach";
    case Source::floor:
      return "Healthy machines with this link reach";
    default:
      return "Similar nodes reach";
  }
}

/// Describes a latency that is too long. Its check holds rates, which are turned back into times. Only the
/// criteria can fail a latency, so any other limit is a warning from the peers.
std::string describe_latency(const Check& check) {
  const Limit& limit = check.ordinary_limit();
  const auto nanoseconds = [](double rate) { return 1e9 * latency_seconds_of(rate); };
  const std::string seen =
      fmt::format("{} is {:.0f} ns", check::quantity_name(check), nanoseconds(check.value));
  if (limit.source == Source::criteria)
    return fmt::format("{}, over the criteria's ceiling of {:.0f}", seen, nanoseconds(limit.value));
  return fmt::format("{}, over the warning limit of {:.0f}. Similar nodes take {:.0f}", seen,
                     nanoseconds(limit.value), nanoseconds(limit.reference));
}

/// Gives the rate and, if it is under its limit, that limit and where it came from.
std::string describe_rate(const Check& check, const NodeTable& table) {
  if (check::is_latency(check)) return describe_latency(check);
  const Limit& limit = check.ordinary_limit();
  const auto [value, least] = rate_and_limit(check.value, limit.value);
  std::string seen = fmt::format("{} {} {} GB/s", check::quantity_name(check),
                                 check.part.gpus.size() > 1 ? "adds up to" : "is", value);
  if (check.part.kind == Part::memory) seen += fmt::format(" on NUMA node {}", check.part.number);
  const bool is_under_limit = check.value < limit.value;
  if (!is_under_limit) return seen;

  // A floor in the criteria is its own reference. An expected rate has its limit some way under it.
  const bool is_floor_of_criteria = limit.source == Source::criteria && limit.value == limit.reference;
  if (is_floor_of_criteria) return fmt::format("{}, under the criteria's floor of {}", seen, least);
  if (limit.is_share_of_peak) {
    const bool inside_gpu = all_metrics()[check.metric].test == TestKind::device_copy;
    const std::string peak =
        inside_gpu ? "the fastest copy that the GPU's memory allows" : "what its link can carry";
    return fmt::format("{}, under the built-in floor of {}, which is {:.0f}% of {}", seen, least,
                       100 * limit.value / limit.reference, peak);
  }
  const double loss = -percent_from(limit.reference, check.value);
  const double allowed_loss = -percent_from(limit.reference, limit.value);
  // "The loss is 5%, and over 5% warns" would read as a mistake, so such a pair gets a decimal.
  const int decimals = std::round(loss) == std::round(allowed_loss) ? 1 : 0;
  return fmt::format("{}, under the {} of {}. {} {}, so the loss is {:.{}f}%, and over {:.{}f}% {}", seen,
                     check.is_low() ? "limit" : "warning limit", least, who_reaches(check, limit, table),
                     exact_rate(limit.reference), loss, decimals, allowed_loss, decimals,
                     check.is_low() ? "is too much" : "warns");
}

/// Describes a low `overlap_gain`, `steadiness` or `near_over_far`.
std::string describe_ratio(const Check& check) {
  const double limit = check.ordinary_limit().value;
  if (check.quantity == Quantity::overlap_gain) {
    return fmt::format(
        "streams run {:.2f} times as fast as the serial pipeline, under the limit of {:.2f}. A full "
        "overlap would give {:.2f}",
        check.value, limit, check.run->gpus[check.part.gpus.front()].possible_overlap_gain);
  }
  if (check.quantity == Quantity::steadiness) {
    // Steadiness is 1 minus the spread, so 0.7 means that the samples spread over 30%.
    return fmt::format(
        "the samples of its copies{} spread over {:.0f}% of their median, and the limit is {:.0f}%",
        all_metrics()[check.metric].test == TestKind::device_copy ? " inside the GPU" : "",
        100 * (1 - check.value), 100 * (1 - limit));
  }
  // What is left is `near_over_far`. A ratio of 0.8 means that far memory is 25% faster.
  return fmt::format(
      "far memory (NUMA {}) is {:.0f}% faster than near memory (NUMA {}), and the limit is {:.2g}%",
      record_of(check).far_numa, percent_from(check.value, 1), record_of(check).near_numa,
      percent_from(limit, 1));
}

std::string describe_neighbour(const Check& check) {
  const Neighbour& device = check::neighbour_of(check);
  return fmt::format("the {} {}at {}, on the same uplink, runs at {}, and both ends support {}",
                     device.kind() == Variant::nic ? "NIC" : "drive",
                     device.name.empty() ? "" : device.name + " ", device.pci, check.value_text,
                     check.limit_text);
}

/// Whether the hop runs slower than both of its ends support, and that proves a fault. It is false in a
/// guest, which does not see the real port.
bool do_ends_support_more(const Check& check, const Hop& hop) {
  if (!hop.lower_supported.known() || !hop.upper_supported.known()) return false;
  if (check::is_in_guest(check.run->facts, record_of(check))) return false;
  const PcieLink ends = weaker_link(hop.lower_supported, hop.upper_supported);
  if (!results::carries_less(hop.loaded, ends)) return false;
  // Lost lanes are always proof. A lower speed is proof only if the run could see whether the board caps it.
  const bool has_lost_lanes = hop.loaded.width < ends.width;
  return has_lost_lanes || hop.generations_exact;
}

/// Says at which speed and width a link runs, what it should run at, and where that expectation came from. It
/// also says if both ends support more, because that is the strongest evidence for a vendor.
std::string describe_link(const Check& check) {
  if (check.quantity == Quantity::neighbour_link) return describe_neighbour(check);
  const Hop& hop = *hop_behind(check);
  const std::string seen =
      fmt::format("{} runs at {} under load", hop_words(hop, *check.run), check.value_text);
  if (check.quantity == Quantity::slot)
    return fmt::format("{}, and the GPU supports {}", seen, link_name(record_of(check).supported));
  // The words are for the sources `none`, `floor`, `criteria`, `peers` and `siblings`, in that order.
  constexpr auto sources = std::to_array<std::string_view>(
      {"", "both ends support", "the criteria say", "similar nodes have", "the node's other GPUs have"});
  const std::string wanted =
      fmt::format("{} {}", sources.at(static_cast<std::size_t>(check.fail.source)), check.limit_text);
  const bool wanted_names_both_ends = check.fail.source == Source::floor;
  if (wanted_names_both_ends || !do_ends_support_more(check, hop))
    return fmt::format("{}, and {}", seen, wanted);
  return fmt::format("{}, though both ends support {} and {}", seen,
                     link_name(weaker_link(hop.lower_supported, hop.upper_supported)), wanted);
}

/// Whether the check's count is that of the GPU's C2C link. The check on corrected errors of a GPU's own link
/// (depth 0) holds the highest of several counters. It does not say which, so the values are compared.
bool counts_c2c_errors(const Check& check) {
  return check.quantity == Quantity::pcie_errors && check.part.number == 0 &&
         check.value == static_cast<double>(record_of(check).health.c2c_errors);
}

/// Says what one of a link's counters counts.
std::string_view counter_words(Quantity counter) {
  switch (counter) {
    case Quantity::replays:
      return "replays";
    case Quantity::pcie_errors:
      return "corrected errors";
    case Quantity::uncorrected:
      return "uncorrected errors";
    default:  // `recoveries`
      return "recoveries";
  }
}

/// Describes a link's counter that is over its limit, as in "its link had 900 replays, over the limit of
/// 500".
std::string describe_errors(const Check& check) {
  std::string link = "its link";
  if (const Hop* hop = hop_behind(check)) link = hop_words(*hop, *check.run);
  if (counts_c2c_errors(check)) link = "its C2C link";
  return fmt::format(
      "{} had {:.0f} {}, over the {} of {:.0f}", link, check.value, counter_words(check.quantity),
      check.unwaived_status == Status::fail ? "limit" : "warning limit", check.ordinary_limit().value);
}

std::string describe_recovery_action(std::int64_t action) {
  // In the order of nvmlDeviceGpuRecoveryAction_t.
  constexpr auto actions = std::to_array<std::string_view>(
      {"nothing", "a reset of the GPU", "a reboot of the node", "an end to its traffic with other GPUs",
       "a reset of the GPU once its work has ended", "a recovery of its IMEX domain",
       "a reset of its PCIe bus", "a reboot of the system"});
  if (action >= std::ssize(actions)) return fmt::format("the driver asks for recovery action {}", action);
  return fmt::format("the driver asks for {}", actions.at(action));
}

std::string describe_slowdown(const GpuRecord& gpu) {
  std::string seen = fmt::format("the hardware slowed it down ({})", gpu.throttle_reasons);
  const auto hottest = gpu.health.temperature_celsius;
  if (hottest > 0) seen += fmt::format(", at up to {:.0f} C", hottest);
  return seen;
}

std::string describe_health(const Check& check) {
  const GpuRecord& gpu = record_of(check);
  const GpuHealth& health = gpu.health;
  switch (check.quantity) {
    case Quantity::xid:
      return fmt::format("Xid {} during the run", health.xids);
    case Quantity::ecc:
      return fmt::format("uncorrected ECC errors: {}", health.ecc_uncorrected);
    case Quantity::remap_pending:
      return "a row remap is pending until the GPU is reset";
    case Quantity::remap_failed:
      return "a row remap has failed";
    case Quantity::unrepairable_memory:
      return "the driver cannot repair a fault in its memory";
    case Quantity::recovery_action:
      return describe_recovery_action(health.recovery_action);
    case Quantity::slowdown:
      return describe_slowdown(gpu);
    default:  // `c2c_links_down`
      return fmt::format("only {} of its {} C2C links are up", health.c2c_links_up, health.c2c_links);
  }
}

/// Describes a version or a setting that differs, as in "driver is 550.54, and similar nodes have 570.86".
std::string describe_setting(const Check& check) {
  const Source source = check.ordinary_limit().source;
  std::string_view other = "similar nodes have";
  if (source == Source::criteria) other = "the criteria demand";
  if (source == Source::siblings) other = "the node's other GPUs are";
  return fmt::format("{} is {}, and {} {}", name_of(check.quantity),
                     check.value_text.empty() ? "not known" : check.value_text, other, check.limit_text);
}

/// Describes a node with too few GPUs, as in "the PCI bus has 7 GPUs, and the criteria say 8".
std::string describe_gpu_count(const Check& check) {
  const std::string_view counter = is_imported(check.run->facts.node) ? "its log lists" : "the PCI bus has";
  std::string_view other = "this node used to have";
  if (check.fail.source == Source::criteria) other = "the criteria say";
  if (check.fail.source == Source::peers) other = "similar nodes in its partition have";
  return fmt::format("{} {:.0f} GPU{}, and {} {:.0f}", counter, check.value, check.value == 1 ? "" : "s",
                     other, check.fail.value);
}

/// Says why the check `reported` does not pass: the node was silent, or gave nothing that can be judged.
std::string describe_report(const Check& check) {
  if (check.value_text == check::reported::never) return "it was expected and never reported";
  if (check.value_text == check::reported::not_in_latest_job)
    return "a later job expected it, and it never reported";
  if (check.value_text == check::reported::only_imported)
    return "a survey of it was expected, and there is only an imported log";
  return "none of the tests that were asked for gave a rate";
}

/// Describes a check without a value: a rate that was not measured, or hops or a setting that were not read.
std::string describe_missing_result(const Check& check) {
  if (check.quantity == Quantity::hop_count) {
    return fmt::format("the run could read {:.0f} of the {:.0f} hops that the criteria declare", check.value,
                       check.fail.value);
  }
  if (!check::is_measured(check.quantity)) return describe_setting(check);
  // A rate that no run was asked for has a check only because the criteria demand it.
  const bool by_criteria = check.asked_by == nullptr;
  return fmt::format("{} has no result{}", check::quantity_name(check),
                     by_criteria ? ", and the criteria demand one" : "");
}

/// Describes the checks that `describe` has no other function for: those on the run, on a GPU's state, and on
/// settings.
std::string describe_fact(const Check& check) {
  switch (check.quantity) {
    case Quantity::reported:
      return describe_report(check);
    case Quantity::finished: {
      const std::string& reason = check.run->facts.node.reason;
      return "the run did not finish: " + (reason.empty() ? "it was cut off" : reason);
    }
    case Quantity::machine:
      // A replaced machine warns. Two machines in one job make the node incomplete.
      return check.unwaived_status == Status::warn
                 ? "the machine of this name was replaced, so its earlier results no longer count"
                 : "two different machines reported under this name in one job";
    case Quantity::criteria_class:
      return "no [[class]] of the criteria matches this node";
    case Quantity::near_memory:
      return "its near memory is a guess, because the machine does not say which socket is near, and not "
             "every socket could be measured";
    case Quantity::counters:
      return "its link's error counters stopped answering, or were reset, during the run";
    case Quantity::fastest_rate:
      return fmt::format("it seems to have moved {}, and its link can carry only {}", rate_words(check.value),
                         rate_words(check.fail.reference));
    case Quantity::gpu_count:
      return describe_gpu_count(check);
    case Quantity::wrong_data: {
      // This check fails only if the run has such a row.
      const Measurement& row =
          *measurement_without_rate(*check.run, check.part.gpus.front(), Cause::data_corrupt);
      return fmt::format("{}: {}", metric_words(metric_of(row)), row.reason);
    }
    case Quantity::mig:
    case Quantity::hidden:
      return "not tested: " + record_of(check).reason;
    default:
      return check::is_gpu_state(check.quantity) ? record_of(check).reason : describe_setting(check);
  }
}

/// Says how low a value the check's waiver accepts. The text ends a sentence that starts with "The waiver in
/// line 12".
std::string loss_that_waiver_accepts(const Check& check) {
  const check::WaiverScope& scope = check.waiver->scope;
  const Limit& limit = check.waived;
  // A waiver names a rate by its metric or by a doubt, such as confidential mode. If it does neither, it is
  // the waiver of a link, which only scales the limits of the rates behind that link.
  const bool names_this_rate = scope.rates[check.metric] || !scope.doubts.empty();
  const bool is_behind_waived_link = check.quantity == Quantity::rate && !names_this_rate;
  if (is_behind_waived_link)
    return "accepts a slower link, over which this rate has to reach " + exact_rate_words(limit.value);
  if (limit.value == check.floor) return "accepts nothing under the built-in floor";
  std::string loss = fmt::format("accepts a loss of {:.0f}%", -percent_from(limit.reference, limit.value));
  if (check.quantity != Quantity::rate || check::is_latency(check)) return loss;
  return fmt::format("{} from {}, down to {}", loss, exact_rate_words(limit.reference),
                     exact_rate_words(limit.value));
}

}  // namespace

std::string describe(const Check& check, const NodeTable& table) {
  const bool lacks_value = check::is_measured(check.quantity) && std::isnan(check.value);
  if (check.doubt == check::Doubt::no_result || lacks_value) return describe_missing_result(check);
  if (check.quantity == Quantity::rate) return describe_rate(check, table);
  if (check::is_measured(check.quantity)) return describe_ratio(check);
  if (check::is_link_state(check.quantity)) return describe_link(check);
  if (check::is_link_counter(check.quantity)) return describe_errors(check);
  if (check::is_health(check.quantity)) return describe_health(check);
  return describe_fact(check);
}

std::string what_waiver_accepts(const Check& check, const NodeTable& table) {
  if (check.waiver == nullptr) return "";
  const bool has_accepted_limit = check::is_measured(check.quantity) && check.waived.value > 0;
  if (check.is_waived() && !has_accepted_limit) return "";
  const check::Waiver& waiver = *check.waiver;
  const std::string subject = fmt::format("The waiver in line {}", waiver.line);
  if (!waiver.ended.empty()) return fmt::format("{} ended on {}", subject, waiver.ended);
  if (check::is_link_state(check.quantity) && waiver.least_link.known())
    return fmt::format("{} accepts nothing under {}", subject, link_name(waiver.least_link));
  if (check::is_measured(check.quantity) || check::is_link_state(check.quantity))
    return fmt::format("{} {}", subject, loss_that_waiver_accepts(check));
  const bool value_is_a_count = check::is_ceiling(check.quantity) || check.quantity == Quantity::gpu_count;
  if (value_is_a_count) return fmt::format("{} accepts a count of {}", subject, waiver.max_count);
  // For all other checks, the waiver's count limits how many checks on this quantity may be bad.
  return fmt::format("{} accepts a count of {}, and there are {}", subject, waiver.max_count,
                     check::count_of_like_troubles(check, table.checks));
}

std::string exact_rate_words(double bytes_per_second) { return exact_rate(bytes_per_second) + " GB/s"; }

std::string hop_words(const Hop& hop, const results::RunMetrics& run) {
  if (hop.depth > 0)
    return fmt::format("the uplink from {} to {}", hop.lower_pci,
                       hop.upper_pci.empty() ? "the host" : hop.upper_pci);
  if (hop.upper_pci.empty()) return "its link";
  const bool ends_at_root_port = hop.upper_pci == run.facts.gpus[hop.gpu].root_port;
  return fmt::format("its link to {} port {}", ends_at_root_port ? "root" : "switch", hop.upper_pci);
}

const Hop* hop_behind(const Check& check) {
  if (counts_c2c_errors(check)) return nullptr;
  if (check.part.kind == Part::hop) return check::hop_of(check);
  return results::link_path(*check.run, check.part.gpus.front()).slowest;
}

const Measurement* measurement_without_rate(const results::RunMetrics& run, GpuPosition gpu, Cause cause) {
  const auto found = std::ranges::find_if(
      run.missing, [&](const Measurement& row) { return row.gpu == gpu && row.cause == cause; });
  return found == run.missing.end() ? nullptr : &*found;
}

}  // namespace linksurvey::diagnose
