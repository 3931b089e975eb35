#include "experiments.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "catalog.hpp"
#include "rate_causes.hpp"
#include "rates.hpp"
#include "wording.hpp"

namespace linksurvey::diagnose {
namespace {

/// A link is sound if it carries this share of its rate. Healthy links carry 75% or more, and on three real
/// slow hosts, downloads into the processor's cache reached 79% or more.
constexpr double sound_link_share = 0.75;
/// A link of unknown rate is sound if it carries this share of a healthy copy. That asks about as much as 75%
/// of a Gen5 link does.
constexpr double sound_share_of_healthy_copy = 0.85;
/// An experiment helps if it is this much faster than the copy. On those slow hosts the cache gained 15% or
/// more, and on healthy hosts nothing.
constexpr double least_gain = 1.1;
/// It must also be this much faster than the copy's rate plus the spread of its samples.
constexpr double least_gain_over_spread = 1.05;
/// A host is slow if a core needs this long to read memory. Healthy hosts took 127 to 137 ns, and two crowded
/// ones 242 and 279.
constexpr double slow_core_read_seconds = 200e-9;
/// Memory is not the limit of one direction if it gives this much more to both directions at once.
constexpr double duplex_gain_that_clears_memory = 1.5;

/// One direction is slower than the other if it has under this share of the other's rate.
constexpr double clearly_slower = 0.97;

/// The direction that the experiments should explain, which is the slower one. If the two are within 3% it is
/// the upload, because that is the rate which most findings quote.
Direction direction_to_explain(const EachWay& rates) {
  return rates.d2h < clearly_slower * rates.h2d ? Direction::d2h : Direction::h2d;
}

struct Conclusion {
  Bottleneck bottleneck = Bottleneck::none;
  std::string words;
};

/// The follow-up experiments on one GPU, and the copy that they try to explain. That is the slower direction
/// of its copy alone from near memory.
class Experiments {
 public:
  Experiments(const Troubles& troubles, const results::RunMetrics& run, GpuPosition gpu)
      : troubles_(troubles),
        run_(run),
        gpu_(run.facts.gpus[gpu]),
        follow_ups_(gpu_.follow_ups),
        rates_{copy_rate(run, gpu, Direction::h2d), copy_rate(run, gpu, Direction::d2h)},
        slow_direction_(direction_to_explain(rates_)) {}

  /// Blames the part that the first helpful experiment avoids. A cached buffer avoids host memory, a far
  /// buffer avoids the path to near memory, and a kernel avoids the copy engine. The bottleneck is `none` if
  /// no experiment helped.
  Conclusion by_what_helped() const {
    // The cached buffer counts in either direction. The other experiments count only in the slower one.
    if (const std::optional<Direction> helped_way = direction_that_cache_helped()) {
      const Direction direction = *helped_way;
      return {
          Bottleneck::memory,
          fmt::format("Host memory is the limit, and the link is sound: {} is {} over a buffer that fits the "
                      "processor's cache, and {} over memory{}",
                      name_of(direction), rate_words(follow_ups_.cached[direction]),
                      rate_words(rates_[direction]), latency_words())};
    }
    if (helped(follow_ups_.far[slow_direction_], slow_direction_)) {
      // Either the near memory is slow, or it is not really near, and the usual copy crosses the socket link.
      return {is_host_slow() ? Bottleneck::memory : Bottleneck::socket_link,
              fmt::format(
                  "The path to near memory is the limit, and the link is sound: far memory gives {} for {}{}",
                  rate_words(follow_ups_.far[slow_direction_]), direction_word(slow_direction_),
                  latency_words())};
    }
    if (helped(follow_ups_.by_kernel[slow_direction_], slow_direction_)) {
      return {
          Bottleneck::copy_engine,
          fmt::format("The copy engine is the limit: a kernel {} {} over the same link",
                      direction_word(slow_direction_), rate_words(follow_ups_.by_kernel[slow_direction_]))};
    }
    return {};
  }

  /// Decides on a copy that no experiment helped. It looks for other evidence, in this order: signs of slow
  /// memory, errors on the path, and a faster GPU on the same socket. The bottleneck is `none` if memory is
  /// not to blame and the run made no experiments.
  Conclusion by_elimination() const {
    if (Conclusion memory = by_signs_of_slow_memory(); memory.bottleneck != Bottleneck::none) return memory;
    if (!was_followed_up()) return {};

    if (const check::Check* errors = link_errors()) {
      const bool is_own_link = errors->part.number == 0;  // A hop's number is its depth above the GPU.
      return {is_own_link ? Bottleneck::link : Bottleneck::uplink,
              fmt::format("{}, and {}", ruled_out_words(), describe(*errors, troubles_.table()))};
    }
    if (const std::optional<GpuPosition> faster = faster_one_among(gpus_on_socket())) {
      return {link_or_uplink(),
              fmt::format("{}. For comparison, GPU {} gets {} from the same host memory", ruled_out_words(),
                          *faster, rate_words(copy_rate(run_, *faster, slow_direction_)))};
    }
    return without_other_evidence();
  }

  /// A finding may quote uploads while the experiments' conclusion quotes downloads, or the reverse. Returns
  /// a sentence that explains the switch, such as "Its downloads are slower still ...". It is empty if the
  /// conclusion quotes the finding's direction, `reported`, or if the run made no experiments.
  std::string why_other_direction(Direction reported) const {
    if (const std::optional<Direction> shown = direction_that_cache_helped()) {
      if (*shown == reported) return "";
      return fmt::format("Its {} use the same link and memory, and they show the cause",
                         direction_word(*shown));
    }
    if (reported == slow_direction_ || !was_followed_up()) return "";
    const bool is_slower = rates_[slow_direction_] < clearly_slower * rates_[reported];
    return fmt::format("Its {} are {} ({}), so the experiments look at those",
                       direction_word(slow_direction_), is_slower ? "slower still" : "about as slow",
                       rate_words(rates_[slow_direction_]));
  }

 private:
  /// The direction in which a buffer that fits the processor's cache helped. If it did in both, this is the
  /// download.
  std::optional<Direction> direction_that_cache_helped() const {
    for (const Direction direction : {Direction::d2h, Direction::h2d}) {
      if (helped(follow_ups_.cached[direction], direction)) return direction;
    }
    return std::nullopt;
  }

  /// Whether the run made the experiments for the slow direction.
  bool was_followed_up() const { return !std::isnan(follow_ups_.cached[slow_direction_]); }

  /// Blames host memory in two cases, and otherwise returns the bottleneck `none`:
  /// - The host-memory test shows that the memory is slow for the socket's own cores too.
  /// - The memory answers a core slowly, and the GPU's other direction is fast enough to show a sound link.
  Conclusion by_signs_of_slow_memory() const {
    // Memory is not the limit if it gave clearly more to another GPU, or to this one in duplex.
    if (faster_one_among(gpus_on_socket()) || could_memory_give_more()) return {};
    if (has_slow_memory(troubles_.table(), gpu_.socket)) {
      return {Bottleneck::memory,
              fmt::format("Host memory is the limit: the memory of socket {} is slow for its own cores too",
                          gpu_.socket)};
    }
    const Direction other_direction = slow_direction_ == Direction::h2d ? Direction::d2h : Direction::h2d;
    const bool other_direction_clears_link = is_clearly_faster(rates_[other_direction], slow_direction_) &&
                                             shows_sound_link(rates_[other_direction], other_direction);
    if (!was_followed_up() || !does_memory_answer_slowly() || !other_direction_clears_link) return {};
    return {Bottleneck::memory,
            fmt::format("Host memory is the limit, and the link is sound: it carries {} {}{}",
                        rate_words(rates_[other_direction]), name_of(other_direction), latency_words())};
  }

  /// Decides when no evidence points at any part. It blames the link or the uplink only if no plain or cached
  /// copy reached the rate of a sound link, and nothing points at the host. Otherwise the bottleneck is
  /// `undecided`.
  Conclusion without_other_evidence() const {
    const std::string undecided = "The experiments cannot tell the host from the link: " + no_gain_words();
    if (const double best = best_sound_rate(); best > 0) {
      return {Bottleneck::undecided,
              fmt::format("{}, though its fastest copy in either direction reached {}{}", undecided,
                          rate_words(best), latency_words())};
    }
    // `by_elimination` gets here only if no GPU of the socket is faster. If some of those slow GPUs are on
    // other uplinks, the host is as likely a cause as the link. A guest cannot see the uplinks.
    const bool socket_has_other_uplinks = gpus_on_socket().size() != uplink_group_of(run_, gpu_.gpu).size();
    const bool may_be_the_host =
        socket_has_other_uplinks || check::is_in_guest(run_.facts, gpu_) || is_host_slow();
    if (!may_be_the_host) return {link_or_uplink(), ruled_out_words() + latency_words()};
    return {Bottleneck::undecided, undecided + latency_words()};
  }

  /// Blames the uplink if it has several GPUs, none of them is 10% faster than this one, and together they
  /// move no more than one does alone. Otherwise it blames the GPU's own link.
  Bottleneck link_or_uplink() const {
    const GpuList on_uplink = uplink_group_of(run_, gpu_.gpu);
    if (on_uplink.size() == 1 || faster_one_among(on_uplink)) return Bottleneck::link;
    return move_more_together(run_, on_uplink, slow_direction_) ? Bottleneck::link : Bottleneck::uplink;
  }

  GpuList gpus_on_socket() const { return check::gpus_of_socket(run_.facts, gpu_.socket); }

  /// Whether the rate is at least 75% of what the slowest link on the GPU's path can carry. If that is not
  /// known, as for C2C, it must be 85% of a healthy copy in that direction. If neither is known, no rate is
  /// enough.
  bool shows_sound_link(double rate, Direction direction) const {
    const double link_rate = link_bytes_per_second(run_.gpus[gpu_.gpu].bottleneck);
    if (link_rate > 0) return rate >= sound_link_share * link_rate;
    const check::Check* copy = gpu_rate_check(troubles_, gpu_.gpu, {.direction = direction});
    return copy != nullptr && rate >= sound_share_of_healthy_copy * copy->normal;
  }

  /// Returns the highest rate of a plain or cached copy that shows the link to be sound, or 0 if none does.
  double best_sound_rate() const {
    double best = 0;
    for (const Direction direction : copy_directions) {
      const double rate = std::fmax(rates_[direction], follow_ups_.cached[direction]);
      if (shows_sound_link(rate, direction)) best = std::max(best, rate);
    }
    return best;
  }

  /// Whether `rate` is at least 10% higher than that of the GPU's plain copy in that direction. An unsteady
  /// copy is sometimes fast by chance, so the gain must then be larger. For example, if the copy's samples
  /// spread over 20%, the factor is 1.05 * 1.2 = 1.26.
  bool is_clearly_faster(double rate, Direction direction) const {
    const double by_chance = least_gain_over_spread * (1 + run_.gpus[gpu_.gpu].spreads.over_link);
    return rate >= std::fmax(least_gain, by_chance) * rates_[direction];
  }

  /// Whether an experiment with this rate helped the copy in that direction. An experiment that was not made
  /// is NaN, and did not help.
  bool helped(double rate, Direction direction) const {
    return is_clearly_faster(rate, direction) && shows_sound_link(rate, direction);
  }

  bool does_memory_answer_slowly() const {
    return follow_ups_.core_latency_seconds >= slow_core_read_seconds;
  }

  /// Whether host memory is slow for the processor too, either in latency or in the host-memory test.
  bool is_host_slow() const {
    return does_memory_answer_slowly() || has_slow_memory(troubles_.table(), gpu_.socket);
  }

  /// Whether the duplex rate shows that memory can give more than this copy got, such as 60 GB/s against 30.
  bool could_memory_give_more() const {
    return run_.gpus[gpu_.gpu].readings[metric_id({TestKind::duplex})].value >
           duplex_gain_that_clears_memory * rates_[slow_direction_];
  }

  /// Returns the first of the GPUs whose copy in the slow direction is at least 10% faster than this one.
  std::optional<GpuPosition> faster_one_among(const GpuList& gpus) const {
    for (const GpuPosition other : gpus) {
      if (copy_rate(run_, other, slow_direction_) >= least_gain * rates_[slow_direction_]) return other;
    }
    return std::nullopt;
  }

  /// Returns the first check on an error counter of the GPU's path that is over a limit, even if it is
  /// waived. Returns null if there is none.
  const check::Check* link_errors() const {
    const std::vector<check::Check>& checks = troubles_.table().checks;
    const auto found = std::ranges::find_if(checks, [&](const check::Check& check) {
      return check::is_link_counter(check.quantity) && check.unwaived_status != Status::pass &&
             check.part.has(gpu_.gpu);
    });
    return found == checks.end() ? nullptr : &*found;
  }

  /// Returns text such as "uploads are still slow with a buffer in the processor's cache (45.8 GB/s)". The
  /// copy by a kernel is named too, if it was tried. An experiment can reach the rate of a sound link and
  /// still gain too little to count. The text then says "not clearly faster" in place of "still slow".
  std::string no_gain_words() const {
    std::vector<std::string> tried{fmt::format("with a buffer in the processor's cache ({})",
                                               rate_words(follow_ups_.cached[slow_direction_]))};
    if (follow_ups_.by_kernel[slow_direction_] > 0)
      tried.push_back(
          fmt::format("when a kernel copies ({})", rate_words(follow_ups_.by_kernel[slow_direction_])));
    const double best =
        std::fmax(follow_ups_.cached[slow_direction_], follow_ups_.by_kernel[slow_direction_]);
    const bool was_sound = shows_sound_link(best, slow_direction_);
    return fmt::format("{} are {} {}", direction_word(slow_direction_),
                       was_sound ? "not clearly faster" : "still slow", fmt::join(tried, " and "));
  }

  std::string ruled_out_words() const {
    const bool tried_kernel = follow_ups_.by_kernel[slow_direction_] > 0;
    return fmt::format("{} ruled out: {}",
                       tried_kernel ? "Host memory and the copy engine are" : "Host memory is",
                       no_gain_words());
  }

  /// Returns a sentence on how long a core takes to read host memory, to be appended to another. It is empty
  /// if that was not measured.
  std::string latency_words() const {
    if (std::isnan(follow_ups_.core_latency_seconds)) return "";
    return fmt::format(". A processor core reads host memory in {:.0f} ns, which is {}",
                       1e9 * follow_ups_.core_latency_seconds,
                       does_memory_answer_slowly() ? "slow" : "normal");
  }

  const Troubles& troubles_;
  const results::RunMetrics& run_;
  const GpuRecord& gpu_;
  const FollowUps& follow_ups_;
  EachWay rates_;             ///< Of the copy alone from near memory
  Direction slow_direction_;  ///< The slower of its two directions
};

/// Returns the GPU's experiments. Its upload and its download may have their values from different runs, and
/// the run of the slower one is used. Returns nothing if either has no rate.
std::optional<Experiments> experiments_on(const Troubles& troubles, GpuPosition gpu) {
  const check::Check* h2d = troubles.row({check::Part::gpu, {gpu}}, near_copy(Direction::h2d));
  const check::Check* d2h = troubles.row({check::Part::gpu, {gpu}}, near_copy(Direction::d2h));
  if (h2d == nullptr || d2h == nullptr) return std::nullopt;
  const check::Check* slower = d2h->value < h2d->value ? d2h : h2d;
  return Experiments(troubles, *slower->run, gpu);
}

Conclusion conclude(const Experiments& experiments) {
  const Conclusion conclusion = experiments.by_what_helped();
  return conclusion.bottleneck == Bottleneck::none ? experiments.by_elimination() : conclusion;
}

}  // namespace

SlowCopy conclude_experiments(const Troubles& troubles, GpuPosition gpu) {
  const std::optional<Experiments> experiments = experiments_on(troubles, gpu);
  Conclusion conclusion = experiments ? conclude(*experiments) : Conclusion{};
  return {gpu, conclusion.bottleneck, std::move(conclusion.words)};
}

void add_experiments(const Troubles& troubles, GpuPosition gpu, Finding& finding) {
  const std::optional<Experiments> experiments = experiments_on(troubles, gpu);
  if (!experiments || !finding.metric) return;
  const Conclusion conclusion = conclude(*experiments);
  if (conclusion.bottleneck == Bottleneck::none) return;
  finding.limited_by = conclusion.bottleneck;
  if (const std::string why = experiments->why_other_direction(finding.metric->direction); !why.empty())
    finding.seen += ". " + why;
  finding.seen += ". " + conclusion.words;
  const auto advise_as = [&](FindingCode code) {
    finding.suspected = troubles.advice_text(catalog_entry(code).suspected);
    finding.next_step = troubles.advice_text(catalog_entry(code).next_step);
  };
  // Memory needs no case, because `find_slow_memory` reports it as `host-slow`, which has the right advice.
  if (conclusion.bottleneck == Bottleneck::link) advise_as(FindingCode::slow_link);
  if (conclusion.bottleneck == Bottleneck::uplink) advise_as(FindingCode::uplink_slow);
  if (conclusion.bottleneck == Bottleneck::socket_link) advise_as(FindingCode::locality_wrong);
  if (conclusion.bottleneck == Bottleneck::copy_engine) {
    finding.suspected = "the GPU's copy engine, or its driver";
    finding.next_step = "reboot and run again; if it stays slow, call the vendor";
  }
  if (conclusion.bottleneck == Bottleneck::undecided) {
    finding.suspected = "the host or the link";
    finding.next_step =
        "run this node again when it is idle; if it stays slow, compare its BIOS and IOMMU settings with a "
        "good node before moving any part";
  }
  if (conclusion.bottleneck != Bottleneck::link && conclusion.bottleneck != Bottleneck::uplink)
    finding.hop.reset();
}

}  // namespace linksurvey::diagnose
