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

class PathFacts {
 public:
  PathFacts(const Context& context, const RunMetrics& run, std::vector<Check>& facts)
      : context_(context), run_(run), facts_(facts) {
    for (const GpuRecord& gpu : run.facts.gpus) paths_.push_back(results::link_path(run, gpu.gpu));
  }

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
  PcieLink best_path_of_like_gpus(const GpuRecord& gpu) const {
    PcieLink best;
    for (const GpuRecord& other : run_.facts.gpus) {
      const PcieLink link = paths_[other.gpu].trained;
      if (other.model == gpu.model && link_bytes_per_second(link) > link_bytes_per_second(best)) best = link;
    }
    return best;
  }

  /// Holds the path against what the criteria declare, or else against the class and the node's other GPUs.
  void add_path(const GpuRecord& gpu) {
    const LinkPath& path = paths_[gpu.gpu];
    const UsualGpu* usual = context_.peers.usual_gpu(run_, gpu.gpu);
    const bool has_peers = usual != nullptr && usual->nodes_with_link > 1;
    PcieLink wanted = has_peers ? usual->link : path.trained;
    Source source = has_peers ? Source::peers : Source::none;

    // Where the ports cannot show what the design is, the node's other GPUs are the best evidence of it.
    const bool is_design_hidden = is_in_guest(run_.facts, gpu) || may_be_capped_by_design(*path.slowest);
    if (const PcieLink declared = declared_link(context_, gpu.gpu); declared.known()) {
      wanted = declared;
      source = Source::criteria;
    } else if (is_design_hidden && carries_less(wanted, best_path_of_like_gpus(gpu))) {
      wanted = best_path_of_like_gpus(gpu);
      source = Source::siblings;
    }

    Check check = link_check(run_, {Part::gpu, {gpu.gpu}}, Quantity::link, path.trained, wanted, source);
    if (has_peers) check.class_median = link_bytes_per_second(usual->median_link);
    if (source == Source::none) {
      check.fail = {};
      check.limit_text.clear();
    }
    facts_.push_back(std::move(check));
  }

  /// A path that was not read matters only if the criteria declare one.
  void add_unread_path(const GpuRecord& gpu) {
    const PcieLink declared = declared_link(context_, gpu.gpu);
    if (!declared.known() || gpu.state != GpuState::ready) return;
    if (!copies_over_pcie(gpu)) {
      add_host_link(gpu, HostLink::pcie);
      return;
    }
    facts_.push_back(text_check(&run_, {Part::gpu, {gpu.gpu}}, Quantity::link, "", link_name(declared),
                                Status::incomplete, Source::criteria));
    facts_.back().doubt = Doubt::no_result;
  }

  /// Holds the path against what the GPU itself supports. Many servers give a GPU less by design, so this
  /// only warns unless the loss is extreme.
  void add_slot(const GpuRecord& gpu) {
    if (!gpu.supported.known() || declared_link(context_, gpu.gpu).known()) return;
    const auto host_generation = static_cast<int>(thresholds.highest_host_generation);
    const PcieLink normal{std::min(gpu.supported.generation, host_generation), gpu.supported.width};
    Check check = link_check(run_, {Part::gpu, {gpu.gpu}}, Quantity::slot, paths_[gpu.gpu].trained, normal,
                             Source::floor);
    check.warn = check.fail;
    // A value fails only under its limit, so the limit lies just above the share that has to fail.
    constexpr double just_above = 1.001;
    check.fail.value = just_above * thresholds.failing_share_of_gpu_link * check.warn.value;
    if (check.status == Status::fail && !check.is_low()) check.status = Status::warn;
    facts_.push_back(std::move(check));
  }

  /// A rate that the GPU's link cannot carry was not measured over that link, or not with a sound clock.
  void add_fastest_rate(const GpuRecord& gpu) {
    const double fastest = run_.gpus[gpu.gpu].fastest;
    if (fastest == 0 || gpu.host_link != HostLink::pcie || !gpu.supported.known()) return;
    const double link = link_bytes_per_second(gpu.supported);
    facts_.push_back({.part = {Part::gpu, {gpu.gpu}},
                      .quantity = Quantity::fastest_rate,
                      .value = fastest,
                      .fail = {results::measuring_margin * link, link, Source::floor},
                      .status = exceeds_own_link(run_, gpu) ? Status::incomplete : Status::pass,
                      .run = &run_});
  }

  void add_host_link(const GpuRecord& gpu, HostLink wanted) {
    Check& check = facts_.emplace_back(
        text_check(&run_, {Part::gpu, {gpu.gpu}}, Quantity::host_link, std::string(name_of(gpu.host_link)),
                   std::string(name_of(wanted)), Status::fail, Source::criteria));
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
