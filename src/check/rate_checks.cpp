#include "rate_checks.hpp"

#include <algorithm>
#include <set>

#include "attempts.hpp"
#include "linksurvey/model/imported.hpp"

namespace linksurvey::check {
namespace {

using results::RunMetrics;

/// One rate of a part. It counts for or against confirming the other low rates of that part.
struct Vote {
  const MetricKey* key;
  bool is_low;
  bool is_below_any_dip;  ///< It has lost over 35%, which is more than a dip takes
};

/// Counts one set of votes, which `is_in_set` chooses and `kind` names. It returns that count if at least
/// three of the rates speak for a fault, and they are at least two thirds of the set. Otherwise it returns
/// nothing.
template <class Filter>
std::optional<Agreement> agreement_in(const Part& part, const std::vector<Vote>& votes, std::string_view kind,
                                      Filter is_in_set) {
  Agreement count{.kind = kind};
  int below_any_dip = 0;
  std::set<Placement> low_placements;
  for (const Vote& vote : votes) {
    if (!is_in_set(*vote.key)) continue;
    ++count.all;
    if (!vote.is_low) continue;
    ++count.low;
    if (vote.is_below_any_dip) ++below_any_dip;
    low_placements.insert(vote.key->placement);
  }
  // A GPU's rates are spread over the whole run. But any other part has all of its near rates measured back
  // to back, and then all of its far rates. So one dip could have slowed all rates of one placement.
  const bool could_be_one_dip = part.kind != Part::gpu && low_placements.size() < 2;
  count.rests_on_deep_losses = could_be_one_dip;
  const double for_a_fault = could_be_one_dip ? below_any_dip : count.low;
  const bool is_enough = for_a_fault >= thresholds.least_agreeing_rates &&
                         for_a_fault / count.all >= thresholds.least_agreeing_share;
  return is_enough ? std::optional(count) : std::nullopt;
}

/// Returns the count that confirms the low rate `own`, or nothing if too few of the part's rates are low. A
/// dip slows only a few rates, but a fault slows many.
///
/// Only the rates that cross the same hardware as `own` are related to it. Four sets of them are tried in
/// turn: all of them, and those with the direction, the test or the placement of `own`.
std::optional<Agreement> find_agreement(const Part& part, const MetricKey& own, std::vector<Vote> votes) {
  std::erase_if(
      votes, [&](const Vote& vote) { return spec_of(vote.key->test).crosses != spec_of(own.test).crosses; });
  const std::string_view direction = own.direction == Direction::none ? "two-way" : name_of(own.direction);
  const auto is_any = [](const MetricKey&) { return true; };
  const auto has_same_direction = [&](const MetricKey& key) { return key.direction == own.direction; };
  const auto has_same_test = [&](const MetricKey& key) { return key.test == own.test; };
  const auto has_same_placement = [&](const MetricKey& key) { return key.placement == own.placement; };

  if (auto found = agreement_in(part, votes, /*kind=*/"", is_any)) return found;
  if (auto found = agreement_in(part, votes, direction, has_same_direction)) return found;
  if (auto found = agreement_in(part, votes, name_of(own.test), has_same_test)) return found;
  return agreement_in(part, votes, name_of(own.placement), has_same_placement);
}

bool can_fail_by_peers(MetricId id) {
  return spec_of(all_metrics()[id].test).repeatability != Repeatability::host_dependent;
}

/// Whether the run's peers may have other hardware. That is so for imported logs without a GPU model and
/// without a partition, which may come from GPUs of different generations.
bool may_have_unlike_peers(const RunMetrics& run) { return run.hardware.gpu_model == unnamed_gpu_model; }

/// Whether the criteria demand a result for this metric of the part, either by a line on that rate or by
/// their list `tests`.
bool do_criteria_demand(const Context& context, const Part& part, MetricId id) {
  if (context.criteria == nullptr) return false;
  const RunMetrics& hardware = context.history.hardware();
  const MetricKey& key = all_metrics()[id];
  const bool is_simplest_form =
      key.placement == Placement::near && (key.scope == Scope::solo || id == soak_metric());
  const bool is_test_listed = std::ranges::count(context.criteria->tests, key.test) > 0;
  // `tests` demands each test only alone and with near memory, or the soak. It never demands the node total.
  if (is_test_listed && is_simplest_form && part.kind != Part::all_gpus && can_measure(hardware, part, id))
    return true;
  return context.criteria->names_rate(id, part, hardware.facts);
}

/// Builds the checks of one part.
class PartChecks {
 public:
  PartChecks(const Context& context, const Part& part, std::vector<Check>& checks)
      : context_(context),
        part_(part),
        levels_(context.peers.levels_of(context.history.hardware(), part)),
        checks_(checks),
        first_own_check_(checks.size()) {}

  /// Adds a check for each of the part's rates that peers or criteria judge, and for a GPU also those of its
  /// ratios. Then it fails the low rates that confirm each other.
  void add_all() {
    for (const MetricId id : metrics_of(part_.kind)) {
      const bool demanded = do_criteria_demand(context_, part_, id);
      if (!demanded && !is_compared_with_peers(part_.kind, id)) continue;
      if (id == soak_metric()) {
        add_soaks(demanded);
      } else {
        add({.metric = id}, context_.history.request(id), demanded);
      }
    }
    if (part_.kind == Part::gpu) {
      for (const Measurand& ratio : gpu_ratios()) add(ratio, request_for(ratio), /*demanded=*/false);
    }
    confirm_by_other_rates();
  }

 private:
  /// Returns the latest request for a ratio. Near over far is computed within one run, so only a run that
  /// asked for both near and far copies counts as a request for it.
  Request request_for(const Measurand& ratio) const {
    if (ratio.quantity != Quantity::near_over_far) return context_.history.request(ratio.metric);
    const History& history = context_.history;
    // The ratio's metric is the far upload. The loop counts down from one past each job.
    for (std::size_t after = history.current_job() + 1; after > history.first_job(); --after) {
      for (const RunMetrics* run : history.job(after - 1)) {
        if (run->asked[ratio.metric] && run->asked[near_upload_metric()])
          return {.run = run, .outdates_jobs_before = after - 1};
      }
    }
    return {.run = nullptr};
  }

  /// Adds a check for each kind of soak that was asked for. They are separate so that, for example, passing a
  /// soak of 60 s does not clear a failed soak of 600 s. If the criteria want a harder soak than any of
  /// those, it gets a check too. `demanded` says that the criteria list the soak as a test or give a rate for
  /// it.
  void add_soaks(bool demanded) {
    const std::vector<SoakRequest>& requests = context_.history.soak_requests();
    for (const auto& [soak, request] : requests)
      add({Quantity::rate, soak_metric(), soak}, request, /*demanded=*/false);
    const Soak least = context_.criteria == nullptr ? Soak{} : context_.criteria->soak;
    const bool was_hard_enough_soak_asked =
        std::ranges::any_of(requests, [&](const SoakRequest& one) { return one.soak.is_as_hard_as(least); });
    const bool criteria_want_soak = demanded || least.seconds > 0;
    if (criteria_want_soak && !was_hard_enough_soak_asked)
      add({Quantity::rate, soak_metric(), least}, Request{}, /*demanded=*/true);
  }

  /// Adds the checks of one rate or ratio, and records a rate's vote:
  /// - A current result gets one check, with its status.
  /// - A missing result gets an incomplete check, if the node should have that result.
  /// - An outdated result gets an incomplete check, and keeps its own check too unless that passes.
  /// `demanded` says that the criteria require the result, even if no job asked for it.
  void add(const Measurand& measurand, const Request& request, bool demanded) {
    if (request.run == nullptr && !demanded) return;
    const Limits limits = limits_of(context_, part_, levels_, measurand);
    Attempts attempts = attempts_at(context_.history, part_, measurand, limits);

    const bool has_result = attempts.run != nullptr;
    // A missing `beside` result does not make the node incomplete, unless the criteria demand that result.
    const bool is_optional = !demanded && all_metrics()[measurand.metric].test == TestKind::beside;
    const bool is_expected = !is_optional && !attempts.cannot_apply &&
                             can_measure(context_.history.hardware(), part_, measurand.metric);
    // A result is outdated if a later job asked for it again and got none.
    const bool is_outdated = has_result && attempts.job < request.outdates_jobs_before && is_expected;
    const bool is_missing = !has_result && (demanded || is_expected);
    if (is_outdated || is_missing) add_missing_result(measurand, request, limits, attempts);
    if (!has_result) return;

    // If a harder soak gave the result, that soak has its own check, and this one would repeat it.
    const bool is_from_harder_soak = measurand.metric == soak_metric() &&
                                     measurand.quantity == Quantity::rate &&
                                     !measurand.least_soak.is_as_hard_as(soak_of(*attempts.run));
    Check check = result_check(measurand, limits, std::move(attempts));
    // An outdated pass is dropped. An outdated failure or warning still counts.
    const bool is_outdated_pass = is_outdated && check.status == Status::pass;
    if (is_from_harder_soak || is_outdated_pass) return;
    // Only a check that enters the table votes, so that each result counts once and a reader can see it.
    if (measurand.quantity == Quantity::rate && can_fail_by_peers(measurand.metric))
      record_vote(check, limits);
    checks_.push_back(std::move(check));
  }

  Check check_without_result(const Measurand& measurand, const Limits& limits) const {
    return {.part = part_,
            .quantity = measurand.quantity,
            .metric = measurand.metric,
            .fail = limits.fail,
            .warn = limits.warn,
            .soak = measurand.least_soak,
            .floor = limits.floor,
            .normal = limits.normal,
            .class_median = limits.class_median};
  }

  /// Adds an incomplete check that says why there is no result. If a run was disturbed, it shows that run's
  /// value.
  void add_missing_result(const Measurand& measurand, const Request& request, const Limits& limits,
                          const Attempts& attempts) {
    Check& check = checks_.emplace_back(check_without_result(measurand, limits));
    check.status = Status::incomplete;
    check.doubt = attempts.doubt;
    check.value = attempts.disturbed_value;
    check.run = attempts.disturbed_run;
    check.asked_by = request.run;
  }

  /// Returns the check of a measured value. A low value fails if its own measurements confirm it, and is
  /// incomplete if not. It is also incomplete if its limit is from peers that may have other GPUs. Any other
  /// value warns or passes.
  Check result_check(const Measurand& measurand, const Limits& limits, Attempts attempts) const {
    Check check = check_without_result(measurand, limits);
    check.value = attempts.value;
    check.run = attempts.run;
    check.lowest_run = attempts.lowest_run;
    check.low_measurements = attempts.low_in_a_row;
    if (check.is_low() && check.fail.source == Source::peers && may_have_unlike_peers(*check.run)) {
      check.status = Status::incomplete;
      check.doubt = Doubt::unknown_model;
    } else if (check.is_low()) {
      check.proof = proof_of(attempts, measurand);
      check.status = check.proof == Proof::none ? Status::incomplete : Status::fail;
      if (check.proof == Proof::none) check.doubt = Doubt::unconfirmed;
    } else if (check.value < limits.warn.value) {
      check.status = Status::warn;
    }
    check.attempts = std::move(attempts.values);
    return check;
  }

  /// Records whether this rate speaks for or against a fault of the part.
  void record_vote(const Check& check, const Limits& limits) {
    const bool is_low = check.is_low() || check.value < limits.agrees_under;
    // A rate that is not low gets no vote if it has no limit, because it is no evidence that the part is
    // healthy.
    if (!is_low && limits.fail.source == Source::none) return;
    const double normal = std::fmax(limits.normal, limits.fail.reference);
    const bool is_below_any_dip = check.value < (1 - thresholds.deepest_dip) * normal;
    votes_.push_back(
        {.key = &all_metrics()[check.metric], .is_low = is_low, .is_below_any_dip = is_below_any_dip});
  }

  /// Turns each unconfirmed low rate of this part into a failure, if enough of the part's rates are low too.
  void confirm_by_other_rates() {
    for (Check& check : std::span(checks_).subspan(first_own_check_)) {
      if (check.doubt != Doubt::unconfirmed || check.quantity != Quantity::rate) continue;
      if (!can_fail_by_peers(check.metric)) continue;
      const std::optional<Agreement> agreement = find_agreement(part_, all_metrics()[check.metric], votes_);
      if (!agreement) continue;
      check.status = Status::fail;
      check.doubt = Doubt::none;
      check.proof = Proof::other_rates;
      check.agreement = *agreement;
    }
  }

  const Context& context_;
  const Part& part_;
  const Levels* levels_;
  std::vector<Check>& checks_;
  std::size_t first_own_check_;  ///< The checks before this index belong to other parts
  std::vector<Vote> votes_;
};

/// Adds the parts that lines of the criteria need: all GPUs together, and the uplinks unless `parts` has them
/// already.
void add_parts_for_criteria(const RunMetrics& hardware, std::vector<Part>& parts) {
  if (std::ranges::count(parts, Part::uplink, &Part::kind) == 0) {
    for (GpuList& gpus : results::uplink_groups(hardware)) parts.push_back({Part::uplink, std::move(gpus)});
  }
  GpuList all;
  for (const GpuRecord& gpu : hardware.facts.gpus) all.push_back(gpu.gpu);
  if (!all.empty()) parts.push_back({Part::all_gpus, std::move(all)});
}

/// Adds an incomplete check on the node for each line of the criteria that applies to none of its parts. An
/// example is a line about pairs on a node with one GPU.
void add_lines_without_parts(const Context& context, const std::vector<Part>& parts,
                             std::vector<Check>& checks) {
  for (const RateLine& line : context.criteria->rates) {
    const auto fits = [&](const Part& part) {
      return std::ranges::count(metrics_of(part.kind), line.metric) > 0 &&
             !std::isnan(line.rate_for(part, context.history.hardware().facts));
    };
    if (std::ranges::any_of(parts, fits)) continue;
    const double rate = line.rates.values.front();
    checks.push_back({.metric = line.metric,
                      .fail = {.value = rate, .reference = rate, .source = Source::criteria},
                      .status = Status::incomplete,
                      .doubt = Doubt::no_result});
  }
}

}  // namespace

void add_rate_checks(const Context& context, std::vector<Check>& checks) {
  std::vector<Part> parts = parts_of(context.history.hardware());
  if (context.criteria != nullptr) {
    add_parts_for_criteria(context.history.hardware(), parts);
    add_lines_without_parts(context, parts, checks);
  }
  for (const Part& part : parts) PartChecks(context, part, checks).add_all();
}

}  // namespace linksurvey::check
