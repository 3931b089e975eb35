#include "linksurvey/check/remeasure.hpp"

#include <algorithm>

#include "linksurvey/check/table.hpp"
#include "values.hpp"

namespace linksurvey::check {
namespace {

using results::RunMetrics;

/// At most this many outliers are measured again, which takes about a second. If a dip slowed more rates,
/// the planner finds the others by measuring the rows before and after these.
constexpr std::size_t max_outliers = 24;

/// The rates of a healthy H200, as multiples of its faster one-way copy.
constexpr double kernel_copy_share = 0.93;
constexpr double duplex_share = 1.65;

/// Returns how far a rate must be under the expected one to be measured again: 5% for a steady test, and 6%
/// for any other. That is about half of the gap at which it fails.
double least_outlier_gap(TestKind test) {
  return spec_of(test).repeatability == Repeatability::steady ? 0.05 : 0.06;
}

/// Judges the node without peers, so that only the limits which need no peers apply.
class LoneNode {
 public:
  LoneNode(const NodeResult& result, const Criteria* criteria)
      : result_(result),
        fleet_(only_run(result)),
        tables_(fleet_, criteria),
        table_(tables_.latest_table(tables_.nodes().front())) {}

  const RunMetrics& run() const { return *table_.hardware; }
  const std::vector<Check>& checks() const { return table_.checks; }

  /// Appends to `rows` the indexes of the stored measurements that make up one rate of a part. It appends
  /// none for a soak or a sweep, because one dip does not change a long series, or for the user's command,
  /// which runs only once.
  void add_rows(const Part& part, MetricKey key, std::vector<std::size_t>& rows) const {
    if (key.test == TestKind::soak || key.test == TestKind::sweep || key.variant == Variant::command) return;
    key = results::stored_key(key, result_.gpus.size());
    for (std::size_t index = 0; index < result_.measurements.size(); ++index) {
      const Measurement& row = result_.measurements[index];
      const bool in_part = part.kind == Part::memory ? row.numa == NumaId{part.number} : part.has(row.gpu);
      const bool has_right_partner = row.scope != Scope::pair || part.has(row.partner);
      if (row.status == model::Status::ok && metric_of(row) == key && in_part && has_right_partner)
        rows.push_back(index);
    }
  }

  /// Adds the indexes of the rows to measure again for a check. For a low ratio of near to far, those are
  /// the near rates. Other ratios and facts have no such rows.
  void add_rows(const Check& check, std::vector<std::size_t>& rows) const {
    if (check.quantity == Quantity::rate) add_rows(check.part, all_metrics()[check.metric], rows);
    if (check.quantity != Quantity::near_over_far) return;
    for (const MetricKey& near : basic_near_rates) add_rows(check.part, near, rows);
  }

 private:
  static std::vector<RunMetrics> only_run(const NodeResult& result) {
    std::vector<RunMetrics> runs;
    runs.push_back(results::run_metrics(result));
    return runs;
  }

  const NodeResult& result_;
  results::ResultSet fleet_;
  FleetTables tables_;
  NodeTable table_;
};

/// Whether the check did not pass because of its value, and not because its result is missing or disturbed.
bool is_under_a_limit(const Check& check) { return check.status != Status::pass && check.has_usable_value(); }

/// Returns what the part's related rates predict for the rate `own`, or NaN if its test has no such rule. A
/// wrong prediction only costs one more measurement. The rules are:
/// - A copy should reach the faster of upload and download, and also the kernel copy divided by 0.93.
/// - A kernel copy should reach 0.93 times the faster of upload and download, and duplex 1.65 times.
/// - Inside the GPU, memcpy and the kernel should each reach the faster of the two.
double rate_expected_from_related_rates(const RunMetrics& run, const Part& part, const MetricKey& own) {
  const auto rate_of = [&](TestKind test, Direction direction, Variant variant = Variant::none) {
    const std::optional<MetricId> id = find_metric({test, own.scope, own.placement, direction, variant});
    return id ? result_in(run, part, {.metric = *id}).value : unknown_quantity;
  };
  if (own.test == TestKind::device_copy && own.variant != Variant::float3)
    return std::fmax(rate_of(own.test, Direction::none, Variant::memcpy),
                     rate_of(own.test, Direction::none, Variant::kernel));
  if (part.kind == Part::memory) return unknown_quantity;
  const double faster_copy =
      std::fmax(rate_of(TestKind::copy, Direction::h2d), rate_of(TestKind::copy, Direction::d2h));
  if (own.test == TestKind::copy)
    return std::fmax(faster_copy, rate_of(TestKind::kernel_copy, own.direction) / kernel_copy_share);
  if (own.test == TestKind::kernel_copy) return kernel_copy_share * faster_copy;
  if (own.test == TestKind::duplex) return duplex_share * faster_copy;
  return unknown_quantity;
}

/// Returns the upper quartile of this rate over the node's parts of the same kind and number of GPUs, its own
/// part included. It is NaN if fewer than two have the rate.
double rate_expected_from_similar_parts(const LoneNode& node, const Check& own) {
  std::vector<double> rates;
  for (const Check& other : node.checks()) {
    const bool is_same_rate = other.quantity == Quantity::rate && other.metric == own.metric;
    const bool is_similar_part =
        other.part.kind == own.part.kind && other.part.gpus.size() == own.part.gpus.size();
    if (is_same_rate && is_similar_part && other.value > 0) rates.push_back(other.value);
  }
  return rates.size() < 2 ? unknown_quantity : upper_quartile(rates);
}

/// Returns an outlier's value as a share of what it should be, such as 0.8, or NaN if the check is no
/// outlier. A value under one of its limits is an outlier, and is divided by that limit. A rate that passes
/// is an outlier if it is clearly under what the node's other rates predict, and is divided by that
/// prediction.
double outlier_share(const LoneNode& node, const Check& check) {
  if (is_measured(check.quantity) && is_under_a_limit(check))
    return check.value / check.ordinary_limit().value;
  const MetricKey& key = all_metrics()[check.metric];
  const bool can_be_predicted = check.quantity == Quantity::rate && check.doubt == Doubt::none &&
                                spec_of(key.test).repeatability != Repeatability::host_dependent;
  if (!can_be_predicted) return unknown_quantity;
  double normal = rate_expected_from_similar_parts(node, check);
  // The higher of the two predictions counts. But for duplex, the similar parts alone decide if there are
  // any.
  const bool similar_parts_decide = key.test == TestKind::duplex && !std::isnan(normal);
  if (!similar_parts_decide)
    normal = std::fmax(normal, rate_expected_from_related_rates(node.run(), check.part, key));
  const bool is_outlier = check.value < (1 - least_outlier_gap(key.test)) * normal;
  return is_outlier ? check.value / normal : unknown_quantity;
}

}  // namespace

std::vector<std::size_t> rows_that_stand_out(const NodeResult& result, const Criteria* criteria) {
  const LoneNode node(result, criteria);
  std::vector<std::pair<double, const Check*>> outliers;
  for (const Check& check : node.checks()) {
    if (const double share = outlier_share(node, check); !std::isnan(share))
      outliers.emplace_back(share, &check);
  }
  // Keep the worst outliers, which have the lowest shares.
  std::ranges::sort(outliers);
  outliers.resize(std::min(outliers.size(), max_outliers));
  std::vector<std::size_t> rows;
  for (const auto& [share, check] : outliers) node.add_rows(*check, rows);
  return rows;
}

std::vector<std::size_t> rows_to_retest(const NodeResult& result, const Criteria* criteria) {
  const LoneNode node(result, criteria);
  std::vector<std::size_t> rows;
  for (const Check& check : node.checks()) {
    if (!is_under_a_limit(check)) continue;
    std::vector<std::size_t> own;
    node.add_rows(check, own);
    // An unconfirmed rate is always retried. A warning, or a rate that other rates confirm, is retried once,
    // because a long dip can cause either.
    for (const std::size_t row : own) {
      if (check.doubt == Doubt::unconfirmed || result.measurements[row].retests == 0) rows.push_back(row);
    }
  }
  return rows;
}

}  // namespace linksurvey::check
