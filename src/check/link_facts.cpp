// Facts on what the links report of their speed and their errors.

#include <algorithm>

#include "facts.hpp"
#include "linksurvey/results/link_path.hpp"
#include "linksurvey/support/units.hpp"

namespace linksurvey::check {
namespace {

using results::carries_less;
using results::LinkPath;
using results::RunMetrics;

/// A hop above a switch is one part for all the GPUs below it. Their own links are never shared, not even by
/// ranks that use one card.
Part part_of(const NodeResult& node, const Hop& hop) {
  Part part{Part::hop, {hop.gpu}, hop.depth};
  if (hop.depth == 0) return part;
  part.gpus.clear();
  for (const Hop& other : node.hops) {
    if (other.depth == 0 || other.lower_pci != hop.lower_pci || part.has(other.gpu)) continue;
    if (part.gpus.empty()) part.number = other.depth;
    part.gpus.push_back(other.gpu);
  }
  return part;
}

/// What an end does not tell is taken to be as the hop runs.
PcieLink link_of_both_ends(const Hop& hop) {
  const int generation = std::min(hop.lower_supported.generation, hop.upper_supported.generation);
  const int width = std::min(hop.lower_supported.width, hop.upper_supported.width);
  return {generation > 0 ? generation : hop.loaded.generation, width > 0 ? width : hop.loaded.width};
}

/// Without root, older kernels do not show that the board caps a port's speed by design.
bool may_be_capped_by_design(const Hop& hop) {
  const PcieLink ends = link_of_both_ends(hop);
  return !hop.generations_exact && hop.loaded.generation < ends.generation && hop.loaded.width >= ends.width;
}

class LinkFacts {
 public:
  LinkFacts(const Context& context, const RunMetrics& run, std::vector<Check>& facts)
      : context_(context), run_(run), facts_(facts) {
    for (const GpuRecord& gpu : run.facts.gpus) paths_.push_back(results::link_path(run, gpu.gpu));
  }

  void add(const GpuRecord& gpu) {
    for (const Hop* hop : paths_[gpu.gpu].hops) add_hop(gpu, *hop);
    add_path(gpu);
    add_slot(gpu);
    add_fastest_rate(gpu);
    if (context_.criteria != nullptr && context_.criteria->needs_c2c && gpu.state == GpuState::ready)
      add_host_link(gpu, HostLink::c2c);
  }

 private:
  PcieLink declared_link(const GpuRecord& gpu) const {
    return context_.criteria == nullptr ? PcieLink{}
                                        : context_.criteria->link.at(gpu.gpu).value_or(PcieLink{});
  }

  Check& add_link(Part part, Quantity quantity, PcieLink link, PcieLink wanted, Source source) {
    const double rate = link_bytes_per_second(wanted);
    Check check{.part = std::move(part),
                .quantity = quantity,
                .value = link_bytes_per_second(link),
                .fail = {rate, rate, source},
                .value_text = link_name(link),
                .limit_text = link_name(wanted),
                .run = &run_};
    if (check.is_low()) check.status = Status::fail;
    // A link that carried more than this earlier in the run dropped in the soak.
    if (run_.gpus[check.part.gpus.front()].fastest > check.value) check.soak = soak_of(run_);
    return facts_.emplace_back(std::move(check));
  }

  /// A declared link stands for the one hop that is that slow by design, and excuses no second one.
  bool is_as_declared(const GpuRecord& gpu, const Hop& hop) const {
    const PcieLink declared = declared_link(gpu);
    if (!declared.known() || carries_less(hop.loaded, declared)) return false;
    if (may_be_capped_by_design(hop)) return true;
    return std::ranges::none_of(paths_[gpu.gpu].hops, [&](const Hop* other) {
      return other != &hop && !carries_less(declared, link_of_both_ends(*other));
    });
  }

  void add_hop(const GpuRecord& gpu, const Hop& hop) {
    Part part = part_of(run_.facts, hop);
    const auto is_known = [&](const Check& fact) {
      return fact.quantity == Quantity::hop_link && fact.part == part;
    };
    const bool is_upper_end_hidden = hop.upper_supported == PcieLink{};
    if (is_upper_end_hidden || (part.gpus.size() > 1 && std::ranges::any_of(facts_, is_known))) return;

    const PcieLink ends = link_of_both_ends(hop);
    if (carries_less(hop.loaded, ends) && is_as_declared(gpu, hop)) {
      add_link(std::move(part), Quantity::hop_link, hop.loaded, declared_link(gpu), Source::criteria);
      return;
    }
    Check& check = add_link(std::move(part), Quantity::hop_link, hop.loaded, ends, Source::floor);
    if (may_be_capped_by_design(hop)) check.status = Status::incomplete;
  }

  PcieLink best_path_of_like_gpus(const GpuRecord& gpu) const {
    PcieLink best;
    for (const GpuRecord& other : run_.facts.gpus) {
      const PcieLink link = paths_[other.gpu].trained;
      if (other.model == gpu.model && link_bytes_per_second(link) > link_bytes_per_second(best)) best = link;
    }
    return best;
  }

  /// The slowest hop of a GPU's path, against what the criteria, the class or the node's other GPUs have.
  void add_path(const GpuRecord& gpu) {
    const LinkPath& path = paths_[gpu.gpu];
    const PcieLink declared = declared_link(gpu);
    if (!path.trained.known()) {
      if (!declared.known() || gpu.state != GpuState::ready) return;
      if (gpu.host_link == HostLink::c2c || gpu.host_link == HostLink::nvlink) {
        add_host_link(gpu, HostLink::pcie);
        return;
      }
      facts_.push_back(text_check(&run_, {Part::gpu, {gpu.gpu}}, Quantity::link, "", link_name(declared),
                                  Status::incomplete, Source::criteria));
      facts_.back().doubt = Doubt::no_result;
      return;
    }
    const UsualGpu* usual = context_.peers.usual_gpu(run_, gpu.gpu);
    const bool has_peers = usual != nullptr && usual->nodes_with_link > 1;
    std::pair wanted(path.trained, Source::none);
    if (has_peers) wanted = {usual->link, Source::peers};
    // Where the ports cannot show what is by design, the other GPUs are the best evidence of it.
    if (is_in_guest(run_.facts, gpu) || may_be_capped_by_design(*path.slowest)) {
      const PcieLink best = best_path_of_like_gpus(gpu);
      if (carries_less(wanted.first, best)) wanted = {best, Source::siblings};
    }
    if (declared.known()) wanted = {declared, Source::criteria};

    Check& check =
        add_link({Part::gpu, {gpu.gpu}}, Quantity::link, path.trained, wanted.first, wanted.second);
    if (has_peers) check.class_median = link_bytes_per_second(usual->median_link);
    if (wanted.second != Source::none) return;
    check.fail = {};
    check.limit_text.clear();
  }

  /// The path against what the GPU itself supports.
  void add_slot(const GpuRecord& gpu) {
    const PcieLink trained = paths_[gpu.gpu].trained;
    if (!trained.known() || !gpu.supported.known() || declared_link(gpu).known()) return;
    const PcieLink normal{
        std::min(gpu.supported.generation, static_cast<int>(thresholds.highest_host_generation)),
        gpu.supported.width};
    Check& check = add_link({Part::gpu, {gpu.gpu}}, Quantity::slot, trained, normal, Source::floor);
    check.warn = check.fail;
    // One step of width is half, so a hair more than the share makes that share itself fail.
    check.fail.value = 1.001 * thresholds.failing_share_of_gpu_link * check.warn.value;
    if (check.status == Status::fail && !check.is_low()) check.status = Status::warn;
  }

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

/// -1 where the counter could not be read.
std::int64_t rise(std::int64_t before, std::int64_t after) {
  return before < 0 || after < before ? -1 : after - before;
}

void add_error_counts(const RunMetrics& run, const GpuRecord& gpu, const Hop& hop,
                      std::vector<Check>& facts) {
  const Part part = part_of(run.facts, hop);
  if (part.gpus.front() != gpu.gpu) return;
  const auto add = [&](Quantity quantity, std::int64_t count, double fail, double warn) {
    if (count >= 0) facts.push_back(count_check(run, part, quantity, static_cast<double>(count), fail, warn));
  };
  double gigabytes = 0;
  for (const GpuPosition below : part.gpus) gigabytes += run.gpus[below].bytes_moved / gigabyte;
  const double strays = thresholds.stray_errors + gigabytes / thresholds.gigabytes_for_each_stray;
  // Gen6 retries far more often by design, and no real machine has shown yet how much is healthy.
  const double failing =
      hop.loaded.generation > 5 ? unknown_quantity : thresholds.failing_multiple_of_strays * strays;
  const double seconds = run.facts.node.seconds;

  // The GPU counts the errors at its own end too, which shows them where the kernel does not.
  const GpuHealth own = hop.depth == 0 ? gpu.health : GpuHealth{};
  if (hop.depth == 0) {
    const double bits = 8 * link_bytes_per_second(hop.loaded) * std::max(seconds, 60.0);
    const double by_dcgm = bits > 0 ? thresholds.replays_for_each_bit * bits : unknown_quantity;
    add(Quantity::replays, rise(gpu.replays_before, gpu.replays_after), failing, std::fmin(strays, by_dcgm));
  }
  add(Quantity::pcie_errors,
      std::max({rise(hop.correctable_before, hop.correctable_after), own.pcie_corrected, own.naks,
                own.c2c_errors}),
      failing, strays);
  // The GPU's own count of uncorrected errors may include corrected ones, so only the kernel's count can
  // fail.
  const std::int64_t by_kernel = rise(hop.uncorrectable_before, hop.uncorrectable_after);
  const bool kernel_decides = static_cast<double>(by_kernel) > thresholds.most_uncorrected_errors ||
                              by_kernel >= own.pcie_uncorrected;
  add(Quantity::uncorrected, kernel_decides ? by_kernel : own.pcie_uncorrected,
      kernel_decides ? thresholds.most_uncorrected_errors : unknown_quantity, 0);
  add(Quantity::recoveries, own.recoveries, unknown_quantity,
      thresholds.stray_recoveries + thresholds.recoveries_a_second * seconds);
}

void add_counters(const RunMetrics& run, const GpuRecord& gpu, std::vector<Check>& facts) {
  bool has_hops = false;
  bool has_fallen = gpu.replays_after < gpu.replays_before;
  for (const Hop& hop : run.facts.hops) {
    if (hop.gpu != gpu.gpu) continue;
    has_hops = true;
    has_fallen = has_fallen || hop.correctable_after < hop.correctable_before ||
                 hop.uncorrectable_after < hop.uncorrectable_before;
    add_error_counts(run, gpu, hop, facts);
  }
  if (!has_hops) add_error_counts(run, gpu, {.gpu = gpu.gpu}, facts);
  // A counter that was read before the tests and not after them, or that fell, may have hidden errors.
  if (gpu.state == GpuState::ready && run.facts.node.ending == Ending::finished) {
    facts.push_back(text_check(&run, {Part::gpu, {gpu.gpu}}, Quantity::counters,
                               has_fallen ? "lost" : "intact", "intact", Status::incomplete));
  }
}

}  // namespace

void add_link_facts(const Context& context, const RunMetrics& run, std::vector<Check>& facts) {
  LinkFacts links(context, run, facts);
  for (const GpuRecord& gpu : run.facts.gpus) {
    links.add(gpu);
    add_counters(run, gpu, facts);
  }
}

}  // namespace linksurvey::check
