// Facts on each GPU's path to the host as a whole, which is as fast as its slowest hop.

#include <algorithm>

#include "links.hpp"
#include "linksurvey/model/host_link.hpp"
#include "linksurvey/results/link_path.hpp"

namespace linksurvey::check {
namespace {

using results::carries_less;
using results::LinkPath;
using results::RunMetrics;

/// Makes the checks on the paths of one run's GPUs, and appends them to `facts`.
class PathFacts {
 public:
  PathFacts(const Context& context, const RunMetrics& run, std::vector<Check>& facts)
      : context_(context), run_(run), facts_(facts) {
    for (const GpuRecord& gpu : run.facts.gpus) paths_.push_back(results::link_path(run, gpu.gpu));
  }

  /// Adds all checks on one GPU's path to the host.
  void add(const GpuRecord& gpu) {
    if (paths_[gpu.gpu].trained.known()) {
      add_path(gpu);
      add_slot(gpu);
    } else {
      add_unread_path(gpu);
    }
    add_fastest_rate(gpu);
    if (context_.criteria != nullptr && context_.criteria->needs_c2c && gpu.state == GpuState::ready)
      add_host_link(gpu, HostLink::c2c);
  }

 private:
  /// Returns the fastest path of the node's GPUs that have this GPU's model, itself included.
  PcieLink best_path_of_like_gpus(const GpuRecord& gpu) const {
    PcieLink best;
    for (const GpuRecord& other : run_.facts.gpus) {
      const PcieLink link = paths_[other.gpu].trained;
      if (other.model == gpu.model && link_bytes_per_second(link) > link_bytes_per_second(best)) best = link;
    }
    return best;
  }

  struct WantedLink {
    PcieLink link;
    Source source = Source::none;
  };

  /// Returns the link that the slowest hop of the GPU's path should have, and the source of that link:
  /// 1. The criteria's `link` decides, if there is one.
  /// 2. Otherwise it is the link of `peers`. If `peers` is null, it is the GPU's own link, with no source.
  /// 3. Where the ports hide the design, a faster link of a like GPU on this node replaces the second.
  WantedLink wanted_path(const GpuRecord& gpu, const UsualGpu* peers) const {
    if (const PcieLink declared = declared_link(context_, gpu.gpu); declared.known())
      return {declared, Source::criteria};
    const LinkPath& path = paths_[gpu.gpu];
    const WantedLink usual =
        peers == nullptr ? WantedLink{path.trained, Source::none} : WantedLink{peers->link, Source::peers};

    // A guest sees no real ports, and only root may see a cap by the board. The node's other GPUs are then
    // the best evidence of the design.
    const bool is_design_hidden = is_in_guest(run_.facts, gpu) || may_be_capped_by_design(*path.slowest);
    const PcieLink best_in_node = best_path_of_like_gpus(gpu);
    if (is_design_hidden && carries_less(usual.link, best_in_node)) return {best_in_node, Source::siblings};
    return usual;
  }

  /// Adds the check `link`, which fails if the GPU's path is slower than it should be.
  void add_path(const GpuRecord& gpu) {
    const UsualGpu* usual = context_.peers.usual_gpu(run_, gpu.gpu);
    const bool has_peers = usual != nullptr && usual->nodes_with_link > 1;
    const WantedLink wanted = wanted_path(gpu, has_peers ? usual : nullptr);
    Check check = link_check(run_, {Part::gpu, {gpu.gpu}}, Quantity::link, paths_[gpu.gpu].trained,
                             wanted.link, wanted.source);
    if (has_peers) check.class_median = link_bytes_per_second(usual->median_link);
    // With nothing to compare it with, the check shows the link and has no limit.
    if (wanted.source == Source::none) {
      check.fail = {};
      check.limit_text.clear();
      check.wanted_link = {};
    }
    facts_.push_back(std::move(check));
  }

  /// Adds a check for a working GPU whose PCIe path the run did not read, but only if the criteria declare a
  /// `link` for it. The check is incomplete, or fails if the GPU's host link is C2C or NVLink.
  void add_unread_path(const GpuRecord& gpu) {
    const PcieLink declared = declared_link(context_, gpu.gpu);
    if (!declared.known() || gpu.state != GpuState::ready) return;
    if (!copies_over_pcie(gpu)) {
      add_host_link(gpu, HostLink::pcie);
      return;
    }
    facts_.push_back(text_check(&run_, {Part::gpu, {gpu.gpu}}, Quantity::link, /*text=*/"",
                                /*wanted=*/link_name(declared),
                                /*otherwise=*/Status::incomplete, Source::criteria));
    facts_.back().doubt = Doubt::no_result;
  }

  /// Adds the check `slot`, which compares the path with what the GPU itself supports. Many servers give a
  /// GPU less by design, so that only warns. An eighth or less fails, such as x2 for a GPU with 16 lanes.
  /// There is no such check if the criteria declare the link.
  void add_slot(const GpuRecord& gpu) {
    if (!gpu.supported.known() || declared_link(context_, gpu.gpu).known()) return;
    // No processor has ports above Gen5, so a Gen6 GPU is only expected to get Gen5.
    const auto host_generation = static_cast<int>(thresholds.highest_host_generation);
    const PcieLink normal{std::min(gpu.supported.generation, host_generation), gpu.supported.width};
    Check check = link_check(run_, {Part::gpu, {gpu.gpu}}, Quantity::slot, paths_[gpu.gpu].trained, normal,
                             Source::floor);
    // `link_check` has failed any path that is slower than normal. Make that limit the one that warns.
    check.warn = check.fail;
    // Exactly an eighth has to fail too, and a value fails only under its limit. So the limit is a little
    // higher.
    constexpr double just_above = 1.001;
    check.fail.value = just_above * thresholds.failing_share_of_gpu_link * check.warn.value;
    const bool only_warns = check.value < check.warn.value && !check.is_low();
    if (only_warns) check.status = Status::warn;
    facts_.push_back(std::move(check));
  }

  /// Adds the check `fastest-rate`, which is incomplete if the GPU seems to have copied faster than its link
  /// can carry, such as 80 GB/s over Gen5 x16. Such a rate did not cross the link, or was timed with a faulty
  /// clock. A GPU without a rate or without a known PCIe link gets no check.
  void add_fastest_rate(const GpuRecord& gpu) {
    const double fastest = run_.gpus[gpu.gpu].fastest;
    if (fastest == 0 || gpu.host_link != HostLink::pcie || !gpu.supported.known()) return;
    const double link = link_bytes_per_second(gpu.supported);
    facts_.push_back({.part = {Part::gpu, {gpu.gpu}},
                      .quantity = Quantity::fastest_rate,
                      .value = fastest,
                      .fail = {.value = results::measuring_margin * link,
                               .reference = link,
                               .source = Source::floor,
                               .is_share_of_peak = true},
                      .status = exceeds_own_link(run_, gpu) ? Status::incomplete : Status::pass,
                      .run = &run_});
  }

  /// Adds a check that fails if the GPU's host link is not of the kind that the criteria demand. It is
  /// incomplete if the kind is not known.
  void add_host_link(const GpuRecord& gpu, HostLink wanted) {
    Check& check = facts_.emplace_back(
        text_check(&run_, {Part::gpu, {gpu.gpu}}, Quantity::host_link, std::string(name_of(gpu.host_link)),
                   std::string(name_of(wanted)), /*otherwise=*/Status::fail, Source::criteria));
    if (gpu.host_link != HostLink::unknown) return;
    check.value_text.clear();
    check.status = Status::incomplete;
    check.doubt = Doubt::no_result;
  }

  const Context& context_;
  const RunMetrics& run_;
  std::vector<Check>& facts_;
  std::vector<LinkPath> paths_;
};

}  // namespace

void add_link_facts(const Context& context, const RunMetrics& run, std::vector<Check>& facts) {
  PathFacts paths(context, run, facts);
  for (const GpuRecord& gpu : run.facts.gpus) paths.add(gpu);
}

}  // namespace linksurvey::check
