#include "facts.hpp"

#include <algorithm>

namespace linksurvey::check {
namespace {

using results::RunMetrics;

/// Whether two checks, usually of different runs, read the same thing on the same part.
bool are_about_the_same(const Check& first, const Check& second) {
  // A GPU's state is one thing, though its check is named after the outcome, such as `hang` or `missing`.
  const bool both_states = is_gpu_state(first.quantity) && is_gpu_state(second.quantity);
  if (first.quantity != second.quantity && !both_states) return false;
  if (first.part.kind == Part::neighbour) return neighbour_of(first).pci == neighbour_of(second).pci;
  if (first.part.kind != Part::hop) return first.part == second.part;
  // A run in which a GPU was missing lists fewer GPUs under the same hop, so one GPU in common is enough.
  const bool have_same_depth = first.part.number == second.part.number;
  return have_same_depth &&
         std::ranges::any_of(first.part.gpus, [&](GpuPosition gpu) { return second.part.has(gpu); });
}

std::vector<Check>::iterator find_same(std::vector<Check>& facts, const Check& wanted) {
  return std::ranges::find_if(facts, [&](const Check& fact) { return are_about_the_same(fact, wanted); });
}

/// Whether a later run's check takes the place of an earlier run's check in the same job. Any check replaces
/// an incomplete one, and an incomplete one replaces no other. Among passes, warnings and failures the worse
/// one counts, and the later if they are equal.
bool outweighs(const Check& later, const Check& earlier) {
  if (earlier.status == Status::incomplete) return true;
  return later.status != Status::incomplete && later.status >= earlier.status;
}

std::vector<Check> facts_of_run(const Context& context, const RunMetrics& run) {
  std::vector<Check> facts;
  add_gpu_facts(context, run, facts);
  add_hop_facts(context, run, facts);
  add_link_facts(context, run, facts);
  add_neighbour_facts(run, facts);
  add_link_errors(run, facts);
  add_setting_facts(context, run, facts);
  return facts;
}

/// Returns the facts of the node's current job. If several of its runs read the same thing, `outweighs` says
/// which check is kept.
std::vector<Check> facts_of_job(const Context& context) {
  std::vector<Check> of_job;
  for (const RunMetrics* run : context.history.job(context.history.current_job())) {
    if (of_job.empty()) {
      of_job = facts_of_run(context, *run);  // The first run has nothing to be merged with.
      continue;
    }
    for (Check& fact : facts_of_run(context, *run)) {
      const auto earlier = find_same(of_job, fact);
      if (earlier == of_job.end()) {
        of_job.push_back(std::move(fact));
      } else if (outweighs(fact, *earlier)) {
        *earlier = std::move(fact);
      }
    }
  }
  return of_job;
}

/// Returns the check on whether the node's name still stands for the same machine. It warns if the machine
/// was replaced since the previous job. If two machines report under one name in one job, the better would
/// hide the worse, so the node is incomplete.
Check machine_check(const History& history) {
  const RunMetrics& now = history.hardware();
  const auto is_other_machine = [&](const RunMetrics* run) {
    return run != nullptr && are_different_machines(*run, now);
  };
  if (std::ranges::any_of(history.job(history.current_job()), is_other_machine))
    return text_check(&now, {Part::node}, Quantity::machine, "two in one job", /*wanted=*/"one chassis",
                      /*otherwise=*/Status::incomplete, Source::past);
  const RunMetrics* before = history.earlier_hardware();
  if (before == nullptr)
    return text_check(&now, {Part::node}, Quantity::machine, "one chassis", /*wanted=*/"one chassis",
                      /*otherwise=*/Status::incomplete, Source::floor);
  // The machine counts as replaced only if both serials are known. New cards alone may be a repair.
  const bool replaced =
      is_other_machine(before) && !before->facts.node.serial.empty() && !now.facts.node.serial.empty();
  return text_check(&now, {Part::node}, Quantity::machine, replaced ? "replaced" : "same chassis",
                    /*wanted=*/"same chassis", /*otherwise=*/Status::warn, Source::past);
}

/// Whether the run of `later` was a hard enough test to show the trouble of `earlier`, if that were still
/// there. Depending on the trouble, that takes a reboot, enough traffic, or as hard a soak.
bool could_have_shown_trouble(const Check& later, const Check& earlier) {
  // Wrong data may come only rarely, so a clean run proves nothing until the node has been rebooted. If the
  // earlier run has no boot id, a reboot cannot be seen, and any clean run is accepted.
  if (earlier.quantity == Quantity::wrong_data && later.status == Status::pass) {
    const std::string& boot = earlier.run->facts.node.boot_id;
    return boot.empty() || boot != later.run->facts.node.boot_id;
  }
  // Link errors come with traffic. After errors in 1,000 GB, the later run has to move at least 250 GB.
  if (is_link_counter(earlier.quantity)) {
    const double needed = thresholds.share_of_bytes_to_clear_errors * bytes_moved(*earlier.run, earlier.part);
    return bytes_moved(*later.run, later.part) >= needed;
  }
  // A fault that came with a soak needs as hard a soak. For any other, `earlier.soak` is empty, which every
  // run meets.
  return soak_of(*later.run).is_as_hard_as(earlier.soak);
}

/// Whether a later job's check takes the place of an earlier job's check on the same thing.
bool replaces(const Check& later, const Check& earlier, const History& history) {
  // A check without a result replaces only another check without a result.
  if (later.doubt == Doubt::no_result) return earlier.doubt == Doubt::no_result;
  if (earlier.status == Status::pass || earlier.status == Status::incomplete) return true;
  // The earlier check warns or fails, and only good evidence may clear that.
  if (history.is_order_in_doubt(*earlier.run, *later.run)) return false;
  // An incomplete check is worse than a warning, so it may replace one. It never replaces a failure.
  if (later.status == Status::incomplete) return earlier.status != Status::fail;
  return could_have_shown_trouble(later, earlier);
}

/// Whether the node still has the hardware that a fact is about. It does not if the chassis or the GPU has
/// been replaced, or if the NIC or drive has been taken out.
bool is_about_present_hardware(const Check& fact, const History& history) {
  if (!history.counts(*fact.run, fact.part)) return false;
  return fact.part.kind != Part::neighbour ||
         std::ranges::count(history.hardware().facts.neighbours, neighbour_of(fact).pci, &Neighbour::pci) > 0;
}

}  // namespace

Check count_check(const RunMetrics& run, Part part, Quantity quantity, double count, double fail,
                  double warn) {
  const auto built_in = [](double limit) {
    return std::isnan(limit) ? Limit{} : Limit{.value = std::floor(limit), .source = Source::floor};
  };
  Check check{.part = std::move(part),
              .quantity = quantity,
              .value = count,
              .fail = built_in(fail),
              .warn = built_in(warn),
              .run = &run};
  if (count > warn) check.status = Status::warn;
  if (count > fail) check.status = Status::fail;
  return check;
}

Check text_check(const RunMetrics* run, Part part, Quantity quantity, std::string text, std::string wanted,
                 Status otherwise, Source source) {
  Check check{.part = std::move(part),
              .quantity = quantity,
              .value_text = std::move(text),
              .limit_text = std::move(wanted),
              .run = run};
  // The limit has no number, so only its source is recorded. A check that can be incomplete uses `fail`.
  Limit& limit = otherwise == Status::warn ? check.warn : check.fail;
  limit.source = source;
  if (check.value_text != check.limit_text) check.status = otherwise;
  return check;
}

void Facts::add_job(const Context& context) {
  const History& history = context.history;
  // A node's first survey starts afresh, without the facts of the logs that were imported before it.
  if (history.current_job() == history.first_job()) facts_.clear();
  std::vector<Check> fresh = facts_of_job(context);
  fresh.push_back(machine_check(history));

  // An earlier fact is kept beside the fresh ones, unless one of them replaces it.
  std::vector<Check> kept;
  for (Check& earlier : facts_) {
    const auto later = find_same(fresh, earlier);
    if (later != fresh.end()) {
      if (replaces(*later, earlier, history)) continue;  // The earlier fact is dropped.
      // Drop the fresh check if it only says that this job could not read what is known from an earlier one.
      const bool earlier_fact_fills_in =
          later->doubt == Doubt::no_result && history.counts(*earlier.run, earlier.part);
      if (earlier_fact_fills_in) fresh.erase(later);
    }
    kept.push_back(std::move(earlier));
  }
  facts_ = std::move(fresh);
  std::ranges::move(kept, std::back_inserter(facts_));
}

void Facts::add_to(const History& history, std::vector<Check>& checks) const {
  std::ranges::copy_if(facts_, std::back_inserter(checks),
                       [&](const Check& fact) { return is_about_present_hardware(fact, history); });
}

}  // namespace linksurvey::check
