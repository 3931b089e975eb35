#include "diagnosis.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "finding_specs.hpp"
#include "linksurvey/support/units.hpp"
#include "shortfall.hpp"

namespace linksurvey::check {
namespace {

/// On three slow hosts, downloads into the cache reached 79% of the link or more; healthy ones start at 75%.
constexpr double sound_link_share = 0.75;
/// They gained 15% or more over downloads into memory there, and nothing on healthy hosts.
constexpr double least_gain = 1.1;
constexpr double least_gain_over_spread = 1.05;
/// Healthy hosts took 127 to 137 ns, and crowded ones 242 and 279.
constexpr double slow_core_read_seconds = 200e-9;

/// One GPU's slower solo near copy, and what was tried on it.
class SlowCopy {
 public:
  SlowCopy(const RuleContext& context, const ExaminedGpu& gpu)
      : context_(context),
        gpu_(gpu),
        tried_(gpu.record->follow_ups),
        rates_(copies_of(gpu)),
        way_(rates_.d2h < rates_.h2d ? Direction::d2h : Direction::h2d) {}

  /// An experiment that brings the rate back names the part that it left out.
  Diagnosis by_what_helped() const {
    for (const Direction way : {Direction::d2h, Direction::h2d}) {
      if (!clears(tried_.cached[way], way)) continue;
      return {
          Limit::memory,
          fmt::format("its link is sound: {} is {} over a buffer that fits the processor's cache, and {} "
                      "over memory{}",
                      name_of(way), rate_words(tried_.cached[way]), rate_words(rates_[way]), latencies())};
    }
    if (clears(tried_.far[way_], way_)) {
      return {
          has_slow_host() ? Limit::memory : Limit::socket_link,
          fmt::format("its link is sound: far memory gives {}{}", rate_words(tried_.far[way_]), latencies())};
    }
    if (clears(tried_.by_kernel[way_], way_)) {
      return {Limit::copy_engine,
              fmt::format("its link and host memory are sound: a kernel moves {} over them",
                          rate_words(tried_.by_kernel[way_]))};
    }
    return {};
  }

  /// Where no experiment helped.
  Diagnosis by_elimination() const {
    const GpuList on_socket = context_.gpus_of_socket(gpu_.record->socket);
    const ExaminedGpu* witness = fast_one_among(on_socket);
    if (witness == nullptr && has_slow_memory(context_, gpu_.record->socket))
      return {Limit::memory,
              fmt::format("the memory of socket {} is slow for its cores too", gpu_.record->socket)};
    if (std::isnan(tried_.cached[way_])) return {};

    const Direction other_way = way_ == Direction::h2d ? Direction::d2h : Direction::h2d;
    if (witness == nullptr && clears(rates_[other_way], way_) && has_slow_host()) {
      return {Limit::memory, fmt::format("its link is sound, with {} at {}, and memory answers slowly{}",
                                         name_of(other_way), rate_words(rates_[other_way]), latencies())};
    }
    const std::string no_help = what_did_not_help();
    for (const Finding& other : context_.findings()) {
      if (other.code == FindingCode::link_errors && other.hop &&
          std::ranges::count(other.gpus, gpu_.position) > 0)
        return {other.hop->lower_pci == gpu_.record->pci ? Limit::link : Limit::uplink,
                fmt::format("{}, and {}", no_help, other.seen)};
    }
    const GpuList on_uplink = context_.group_of(gpu_);
    const bool is_uplink = on_uplink.size() > 1 && fast_one_among(on_uplink) == nullptr &&
                           uplink_could_be_the_limit(context_, on_uplink, metric_id({.direction = way_}));
    const Limit path = is_uplink ? Limit::uplink : Limit::link;
    if (witness != nullptr) {
      return {path, fmt::format("{}, while GPU {} gets {} from the same memory", no_help, witness->position,
                                rate_words(copies_of(*witness)[way_]))};
    }
    const double best = std::max({rates_.h2d, rates_.d2h, tried_.cached.h2d, tried_.cached.d2h});
    if (fills_link(best)) {
      return {Limit::undecided,
              fmt::format("{}, though the link has carried {}{}", no_help, rate_words(best), latencies())};
    }
    // Other GPUs that are as slow, or that a guest cannot see, point as much at what they all share.
    const bool is_alone = on_socket.size() == on_uplink.size() && !gpu_.record->is_in_guest();
    return {is_alone && !has_slow_host() ? path : Limit::undecided, no_help + latencies()};
  }

 private:
  static EachWay copies_of(const ExaminedGpu& gpu) {
    const auto [h2d, d2h] = metric_sets().solo_near_copies;
    // Not its `rates`, in which a finding may have swapped near and far.
    return {gpu.metrics->readings[h2d].judged, gpu.metrics->readings[d2h].judged};
  }

  /// True where the link's rate is not known.
  bool fills_link(double rate) const {
    return rate >= sound_link_share * link_bytes_per_second(gpu_.path.trained);
  }

  /// A copy whose rate jumps by itself is now and then as fast with no help.
  bool clears(double rate, Direction way) const {
    const MetricId copy = metric_id({.direction = way});
    const double by_chance = least_gain_over_spread * (1 + gpu_.metrics->readings[copy].spread);
    return rate >= std::fmax(least_gain, by_chance) * rates_[way] && fills_link(rate);
  }

  bool has_slow_host() const {
    return tried_.core_latency_seconds >= slow_core_read_seconds ||
           has_slow_memory(context_, gpu_.record->socket);
  }

  const ExaminedGpu* fast_one_among(const GpuList& gpus) const {
    for (const GpuPosition position : gpus) {
      const ExaminedGpu& other = context_.gpus()[position];
      if (copies_of(other)[way_] >= least_gain * rates_[way_]) return &other;
    }
    return nullptr;
  }

  std::string what_did_not_help() const {
    std::string words = "a buffer that fits the cache gives " + rate_words(tried_.cached[way_]);
    if (tried_.by_kernel[way_] > 0) words += ", a kernel " + rate_words(tried_.by_kernel[way_]);
    if (tried_.far[way_] > 0) words += ", far memory " + rate_words(tried_.far[way_]);
    return words;
  }

  std::string latencies() const {
    if (std::isnan(tried_.core_latency_seconds + tried_.gpu_latency_seconds)) return "";
    return fmt::format(" (a read takes a core {:.0f} ns, and the GPU {:.0f} ns)",
                       1e9 * tried_.core_latency_seconds, 1e9 * tried_.gpu_latency_seconds);
  }

  const RuleContext& context_;
  const ExaminedGpu& gpu_;
  const FollowUps& tried_;
  EachWay rates_;
  Direction way_;
};

/// What is suspected, and the next step.
std::pair<std::string_view, std::string_view> advice_on(Limit limit) {
  const auto advice_of = [](FindingCode code) {
    return std::pair(spec_of(code).suspected, spec_of(code).next_step);
  };
  switch (limit) {
    case Limit::copy_engine:
      return {"the card's copy engine, or its driver",
              "reboot and run again; if it stays, give the card to the vendor"};
    case Limit::link:
      return advice_of(FindingCode::slow_link);
    case Limit::uplink:
      return advice_of(FindingCode::uplink_slow);
    case Limit::socket_link:
      return advice_of(FindingCode::locality_wrong);
    case Limit::memory:
      return advice_of(FindingCode::host_slow);
    default:
      return {
          "undecided, since no experiment tells the host from the link",
          "run this node again when it is idle; if it stays slow, compare its BIOS and IOMMU settings with a "
          "good node before moving any part"};
  }
}

}  // namespace

Diagnosis diagnose(const RuleContext& context, const ExaminedGpu& gpu) {
  const SlowCopy copy(context, gpu);
  Diagnosis found = copy.by_what_helped();
  return found.limit == Limit::none ? copy.by_elimination() : found;
}

void add_diagnosis(const RuleContext& context, Finding& finding) {
  if (!spec_of(finding.code).diagnosed || finding.shortfalls.empty()) return;
  const Shortfall& slow = finding.shortfalls.front();
  if (std::ranges::count(metric_sets().solo_near_copies, slow.metric) == 0) return;
  const Diagnosis found = diagnose(context, context.gpus()[slow.gpus.front()]);
  if (found.limit == Limit::none) return;
  finding.limit = found.limit;
  finding.seen += "; " + found.evidence;
  std::tie(finding.suspected, finding.next_step) = advice_on(found.limit);
  if (found.limit != Limit::link && found.limit != Limit::uplink) finding.hop.reset();
}

}  // namespace linksurvey::check
