#include "waivers.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "linksurvey/results/link_path.hpp"
#include "linksurvey/support/hostlist.hpp"
#include "linksurvey/support/text.hpp"

namespace linksurvey::check {
namespace {

/// Some twenty times what fails a standard run.
constexpr std::int64_t usual_max_errors = 10'000;
/// Half, less what line encodings differ by.
constexpr double usual_least_link_share = 0.49;

void read_bounds(const Setting& table, Waiver& waiver) {
  if (const Setting* percent = table.find("max_percent")) waiver.max_loss = percent->number(1, 100) / 100;
  if (const Setting* link = table.find("link")) waiver.least_link = link->parsed(parse_link);
  waiver.max_count = waiver.code == FindingCode::link_errors
                         ? usual_max_errors
                         : std::max<std::int64_t>(1, std::ssize(waiver.gpus));
  if (const Setting* count = table.find("max_count"))
    waiver.max_count = count->integer(1, std::numeric_limits<std::int64_t>::max());
  const Setting* until = table.find("until");
  if (until == nullptr) return;
  const std::chrono::year_month_day last = until->date();
  if (std::chrono::floor<std::chrono::days>(std::chrono::system_clock::now()) > std::chrono::sys_days(last))
    waiver.ended =
        fmt::format("{}-{:02}-{:02}", int{last.year()}, unsigned{last.month()}, unsigned{last.day()});
}

}  // namespace

Waiver read_waiver(const Setting& table) {
  table.allow_keys({"nodes", "code", "gpus", "reason", "max_percent", "link", "max_count", "until"});
  Waiver waiver{.line = table.line()};
  waiver.nodes = table.require("nodes").parsed(
      [](const std::string& list) { return expand_hostlist(lower_case(list)); });
  if (waiver.nodes.empty()) table.require("nodes").refuse("'nodes' names no node");
  std::ranges::sort(waiver.nodes);
  waiver.code = table.require("code").parsed(
      [](const std::string& name) { return parse_enum<FindingCode>(name, "code"); });
  if (waiver.code == FindingCode::unconfirmed || waiver.code == FindingCode::dip)
    table.require("code").refuse("waive the finding that a repeat gives instead");
  if (const Setting* gpus = table.find("gpus")) {
    for (const Setting* gpu : gpus->one_or_more())
      waiver.gpus.push_back(static_cast<GpuPosition>(gpu->integer(0, max_criteria_gpus - 1)));
    if (waiver.gpus.empty()) gpus->refuse("'gpus' names no GPU: leave it out to waive all");
  }
  const Setting& reason = table.require("reason");
  waiver.reason = trimmed(reason.text(1024));
  if (waiver.reason.empty()) reason.refuse("a waiver needs a reason");
  read_bounds(table, waiver);
  return waiver;
}

bool Waiver::concerns(const std::string& node, const Finding& finding) const {
  if (finding.code != code || !std::ranges::binary_search(nodes, lower_case(node))) return false;
  const auto is_named = [&](GpuPosition gpu) { return std::ranges::count(gpus, gpu) > 0; };
  return gpus.empty() || (!finding.gpus.empty() && std::ranges::all_of(finding.gpus, is_named));
}

std::string Waiver::excess(const Finding& finding) const {
  if (!ended.empty()) return "ended on " + ended;
  if (finding.count > max_count)
    return fmt::format("accepts a count of {}, not {}", max_count, finding.count);
  if (evidence_of(code) == Evidence::link_state) {
    const auto& [lower, upper, trained, expected] = finding.hop.value();
    if (least_link.known())
      return results::carries_less(trained, least_link) ? "accepts nothing under " + link_name(least_link)
                                                        : "";
    return link_bytes_per_second(trained) < usual_least_link_share * link_bytes_per_second(expected)
               ? "accepts half of the link, and no less"
               : "";
  }
  if (finding.shortfalls.empty() || 1 - finding.shortfalls.front().ratio() <= max_loss) return "";
  return fmt::format("accepts a loss of {:g}%, and no more", 100 * max_loss);
}

const Waiver* Criteria::waive(const std::string& node, Finding& finding) const {
  if (finding.severity == Severity::info) return nullptr;
  std::string refusal;
  for (const Waiver& waiver : waivers) {
    if (!waiver.concerns(node, finding)) continue;
    finding.waiver_line = waiver.line;
    if (const std::string excess = waiver.excess(finding); !excess.empty()) {
      refusal = fmt::format("; the waiver in line {} {}", waiver.line, excess);
      continue;
    }
    finding.waiver = waiver.reason;
    finding.waived_severity = std::exchange(finding.severity, Severity::info);
    return &waiver;
  }
  finding.seen += refusal;
  return nullptr;
}

}  // namespace linksurvey::check
