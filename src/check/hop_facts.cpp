// Facts on each hop between a GPU and its root port. A hop is as designed, is faulty, or cannot be judged
// without root.

#include <algorithm>
#include <set>

#include "links.hpp"
#include "linksurvey/results/link_path.hpp"

namespace linksurvey::check {
namespace {

using results::carries_less;
using results::RunMetrics;

/// Whether `link` has at least the generation and at least the lanes of `wanted`. Equal bandwidth is not
/// enough: Gen5 x8 carries as much as Gen4 x16, but it has lost half of its lanes.
bool has_speed_and_lanes_of(PcieLink link, PcieLink wanted) {
  return link.generation >= wanted.generation && link.width >= wanted.width;
}

/// Makes the checks on the hops of one run. The criteria can declare links in two ways: `hops` gives each hop
/// of a path, and `link` gives only the slowest.
class HopJudge {
 public:
  HopJudge(const Context& context, const RunMetrics& run) : context_(context), run_(run) {
    for (const GpuRecord& gpu : run.facts.gpus) paths_.push_back(results::link_path(run, gpu.gpu).hops);
  }

  const std::vector<const Hop*>& path_of(GpuPosition gpu) const { return paths_[gpu]; }

  /// Returns the check on one hop. The hop is compared with the first of these that applies:
  /// 1. Its entry in the criteria's `hops`.
  /// 2. The criteria's `link`, if that declares this hop to be slow by design.
  /// 3. What its two ends support, or the same hop of other GPUs if the board may cap its speed.
  /// There is no check if the first does not apply and the hop's upper end is hidden or invented.
  std::optional<Check> judge(const Hop& hop) const {
    const PcieLink declared = hop_in_criteria(hop);
    if (declared.known()) {
      // The entry decides if the hop is slower than it, or matches it in both speed and lanes. Gen5 x8 where
      // Gen4 x16 is declared is neither, and is judged by its ends below.
      const bool is_slower = carries_less(hop.loaded, declared);
      const bool is_as_declared = has_speed_and_lanes_of(hop.loaded, declared);
      if (is_slower || is_as_declared) return hold_against(hop, declared, Source::criteria);
    }
    if (!has_real_ends(hop)) return std::nullopt;

    const PcieLink ends = supported_by_both_ends(hop);
    const bool is_slower_than_its_ends = carries_less(hop.loaded, ends);
    if (!declared.known() && is_slower_than_its_ends && is_excused_by_declared_link(hop))
      return hold_against(hop, declared_link(context_, hop.gpu), Source::criteria);
    if (may_be_capped_by_design(hop)) return judge_possibly_capped(hop);
    return hold_against(hop, ends, Source::floor);
  }

  /// Returns the check `hop-count`, which is incomplete if the run read fewer hops of the GPU than the
  /// criteria's `hops` list. There is no check if they list none, or if the GPU did not work to the end.
  std::optional<Check> hop_count_check(const GpuRecord& gpu) const {
    const auto declared = static_cast<double>(path_in_criteria(gpu.gpu).size());
    if (declared == 0 || gpu.state != GpuState::ready) return std::nullopt;
    const auto read = std::ranges::count_if(
        run_.facts.hops, [&](const Hop& hop) { return hop.gpu == gpu.gpu && hop.loaded.known(); });
    Check check{.part = {Part::gpu, {gpu.gpu}},
                .quantity = Quantity::hop_count,
                .value = static_cast<double>(read),
                .fail = {.value = declared, .reference = declared, .source = Source::criteria},
                .run = &run_};
    if (check.is_low()) {
      check.status = Status::incomplete;
      check.doubt = Doubt::no_result;
    }
    return check;
  }

 private:
  /// Returns a check that fails if the hop under load carries less than `wanted`.
  Check hold_against(const Hop& hop, PcieLink wanted, Source source) const {
    return link_check(run_, part_of(run_.facts, hop), Quantity::hop_link, hop.loaded, wanted, source);
  }

  /// Judges a hop that is slower than its ends support, where only root could see whether the board caps it.
  /// A board would cap that hop for all of its GPUs. So the hop fails if another GPU has it faster, and is
  /// incomplete if not.
  Check judge_possibly_capped(const Hop& hop) const {
    const PcieLink elsewhere = best_link_in_same_place(hop);
    if (carries_less(hop.loaded, elsewhere)) return hold_against(hop, elsewhere, Source::siblings);
    Check undecided = hold_against(hop, supported_by_both_ends(hop), Source::floor);
    undecided.status = Status::incomplete;
    return undecided;
  }

  /// Returns the criteria's `hops` for this GPU, from its own link upwards. It is empty if they give none.
  std::vector<PcieLink> path_in_criteria(GpuPosition gpu) const {
    if (context_.criteria == nullptr) return {};
    return context_.criteria->hops.at(gpu).value_or(std::vector<PcieLink>{});
  }

  /// Returns this hop's entry in the criteria's `hops`. It is unknown if there is none, or if it is "any".
  PcieLink hop_in_criteria(const Hop& hop) const {
    const std::vector<PcieLink> hops = path_in_criteria(hop.gpu);
    return hop.depth >= 0 && hop.depth < std::ssize(hops) ? hops[hop.depth] : PcieLink{};
  }

  /// Whether two GPUs have the same model, as many hops, and the same `link` in the criteria.
  bool are_built_alike(GpuPosition first, GpuPosition second) const {
    return run_.facts.gpus[first].model == run_.facts.gpus[second].model &&
           paths_[first].size() == paths_[second].size() &&
           declared_link(context_, first) == declared_link(context_, second);
  }

  /// Returns the fastest link under load among this hop and its counterparts. A counterpart is on the path of
  /// a GPU that is built alike, at the same depth, and its ends support the same link.
  PcieLink best_link_in_same_place(const Hop& hop) const {
    PcieLink best = hop.loaded;
    for (const GpuRecord& gpu : run_.facts.gpus) {
      if (!are_built_alike(gpu.gpu, hop.gpu)) continue;
      for (const Hop* other : paths_[gpu.gpu]) {
        const bool is_counterpart =
            other->depth == hop.depth && supported_by_both_ends(*other) == supported_by_both_ends(hop);
        if (is_counterpart && carries_less(best, other->loaded)) best = other->loaded;
      }
    }
    return best;
  }

  /// Whether this hop is the one that the criteria's `link` declares to be slow by design. `link` excuses
  /// only one hop of a path.
  ///
  /// For example, an HGX B300 has `link = "gen5x16"` because of its processors' ports. That does not excuse a
  /// GPU whose own Gen6 link has dropped to Gen5.
  bool is_excused_by_declared_link(const Hop& hop) const {
    const PcieLink declared = declared_link(context_, hop.gpu);
    if (!declared.known() || carries_less(hop.loaded, declared)) return false;
    const bool is_faster_for_other_gpus = carries_less(hop.loaded, best_link_in_same_place(hop));
    for (const Hop* other : paths_[hop.gpu]) {
      const bool is_as_slow_as_declared = !carries_less(declared, other->loaded);
      if (other == &hop || !is_as_slow_as_declared) continue;
      // Two hops are as slow as `link`, so it could mean either. It means the other one if `hops` lists that
      // one, if that one's ends support no more, or if other GPUs have this hop faster.
      const bool other_is_declared = hop_in_criteria(*other).known();
      const bool other_supports_no_more = !carries_less(declared, supported_by_both_ends(*other));
      if (other_is_declared || other_supports_no_more || is_faster_for_other_gpus) return false;
    }
    return true;
  }

  const Context& context_;
  const RunMetrics& run_;
  std::vector<std::vector<const Hop*>> paths_;
};

}  // namespace

void add_hop_facts(const Context& context, const RunMetrics& run, std::vector<Check>& facts) {
  const HopJudge judge(context, run);
  std::set<Part> judged;  // An uplink is on the path of several GPUs, and gets one check
  for (const GpuRecord& gpu : run.facts.gpus) {
    for (const Hop* hop : judge.path_of(gpu.gpu)) {
      std::optional<Check> check = judge.judge(*hop);
      if (!check || judged.contains(check->part)) continue;
      judged.insert(check->part);
      facts.push_back(std::move(*check));
    }
    if (std::optional<Check> count = judge.hop_count_check(gpu)) facts.push_back(std::move(*count));
  }
}

}  // namespace linksurvey::check
