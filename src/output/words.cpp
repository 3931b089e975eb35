#include "words.hpp"

#include <fmt/format.h>

#include <ctime>

#include "linksurvey/model/host_link.hpp"
#include "linksurvey/support/text.hpp"
#include "linksurvey/support/units.hpp"

namespace linksurvey::output {

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string clipped(std::string_view text, std::size_t bytes) {
  std::string safe = printable(text);
  if (safe.size() <= bytes) return safe;
  constexpr std::string_view dots = "...";
  std::size_t end = bytes - dots.size();
  // Do not cut inside a UTF-8 character. All of its bytes but the first have the form 10xxxxxx.
  while (end > 0 && (safe[end] & 0xc0) == 0x80) --end;
  return safe.substr(0, end).append(dots);
}

std::string rate_text(double bytes_per_second) {
  const double rate = bytes_per_second / gigabyte;
  return std::isnan(rate) ? "-" : fmt::format("{:.{}f}", rate, rate < 100 ? 1 : 0);
}

std::string each_way_text(const EachWay& rates) {
  if (std::isnan(rates.h2d) && std::isnan(rates.d2h)) return "-";
  return rate_text(rates.h2d) + " / " + rate_text(rates.d2h);
}

std::string host_link_text(const GpuRecord& gpu, PcieLink link) {
  return copies_over_pcie(gpu) ? link_name(link) : std::string(name_of(gpu.host_link));
}

std::string latency_text(const compare::Latency& latency) {
  std::string text;
  for (const auto& [seconds, name] : {std::pair(latency.near, "near"), std::pair(latency.far, "far")}) {
    if (seconds > 0) text += fmt::format("{}{:.0f} ns {}", text.empty() ? "" : ", ", 1e9 * seconds, name);
  }
  return text;
}

std::vector<std::string> beside_sentences(const std::vector<compare::BesideRates>& loads) {
  // A rate of 44.0 GB/s with a cost of 0.2 gives "44.0 (-20%)".
  const auto with_cost = [](double rate, double cost) {
    if (std::isnan(cost)) return rate_text(rate);
    return fmt::format("{} ({:+d}%)", rate_text(rate), -std::lround(100 * cost));
  };
  std::vector<std::string> sentences;
  for (const compare::BesideRates& beside : loads) {
    std::string_view load = beside.load == Variant::nic ? "its NIC" : "its drive";
    if (beside.load == Variant::command) load = "the command";
    if (beside.state == compare::BesideState::not_measured)
      sentences.push_back(
          printable(fmt::format("A GPU's rate beside {} was not measured: {}.", load, beside.reason)));
    if (beside.state != compare::BesideState::measured) continue;
    sentences.push_back(fmt::format("Beside {}, a GPU uploads {} and downloads {} GB/s.", load,
                                    with_cost(beside.rates.h2d, beside.cost.h2d),
                                    with_cost(beside.rates.d2h, beside.cost.d2h)));
  }
  return sentences;
}

std::string utc_text(double unix_seconds) {
  constexpr double year_10000 = 253'402'300'800;
  if (std::isnan(unix_seconds) || unix_seconds <= 0 || unix_seconds >= year_10000) return {};
  const auto time = static_cast<std::time_t>(unix_seconds);
  std::tm utc{};
  std::array<char, 32> text{};
  const std::size_t length = std::strftime(text.data(), text.size(), "%FT%TZ", gmtime_r(&time, &utc));
  return {text.data(), length};
}

std::string date_text(double unix_seconds) {
  const std::string time = utc_text(unix_seconds);
  return time.empty() ? "undated" : time.substr(0, time.find('T'));
}

std::string limiting_part_text(diagnose::Bottleneck part) {
  return std::string(part == diagnose::Bottleneck::link ? "own link" : compare::bottleneck_name(part));
}

}  // namespace linksurvey::output
