#include "drift.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <span>

#include "linksurvey/compare/significance.hpp"
#include "linksurvey/support/statistics.hpp"

// The model is: log(rate) = the group's level in that job + the GPU's own level + noise. Subtracting the
// group's level leaves the "residual". A new driver, which changes all GPUs alike, does not show in it. A
// card that is slowly failing does.

namespace linksurvey::compare {
namespace {

/// The chance that a group of healthy GPUs has any false report of drift.
constexpr double risk_of_false_drift = 0.01;
/// A smaller loss is not worth a look.
constexpr double least_loss = 0.02;
/// The scatter of one card's copies from run to run on a quiet host. No smaller scatter is assumed.
constexpr double least_scatter = 0.003;
/// The last three jobs must all be low. Noise seldom slows that many in a row.
constexpr std::ptrdiff_t low_jobs = 3;
/// A loss is called sudden if one job brought this share of it.
constexpr double sudden_share = 0.7;
/// The slope compares every pair of points, so a longer series is thinned to this many. A card's own level is
/// also taken from at most this many of its latest jobs.
constexpr std::size_t most_points = 64;
/// The median absolute deviation is as precise as a standard deviation of this share of its values.
constexpr double mad_efficiency = 0.37;

using Series = std::vector<double>;

/// One card in one slot.
struct Card {
  const GpuRecord* record = nullptr;
  std::vector<const results::JobRuns*> jobs;
  /// One series for each of `steady_copies`, with a value for each job. NaN where it was not measured.
  std::vector<Series> residuals;
};

/// Returns the keys of `copy` and `kernel-copy` alone, in each direction and placement. On healthy hosts
/// these are the rates that repeat best.
std::vector<MetricKey> steady_copies() {
  std::vector<MetricKey> keys;
  for (const MetricKey& key : all_metrics()) {
    if ((key.test == TestKind::copy || key.test == TestKind::kernel_copy) && key.scope == Scope::solo)
      keys.push_back(key);
  }
  return keys;
}

/// Returns the mean of the values that are not NaN, or NaN if there are none.
double mean_of(std::span<const double> values) {
  double sum = 0;
  double count = 0;
  for (const double value : values) {
    sum += std::isnan(value) ? 0 : value;
    count += std::isnan(value) ? 0 : 1;
  }
  return count > 0 ? sum / count : unknown_quantity;
}

/// Appends one job's residual for the metric `key` to series `index` of each card. The job is the last of
/// each card's `jobs`. A residual is the logarithm of the card's rate, minus the group's `level`.
///
/// If the job is `large_enough`, `level` is first set to the median of how far the cards are from their own
/// past. For example, if most cards have lost 4%, it becomes -0.04. A card that has lost 7% then gets a
/// residual that is 0.03 under its earlier ones.
void add_residuals(const std::vector<Card*>& cards, std::size_t index, const MetricKey& key,
                   bool large_enough, double& level) {
  Series changes;
  for (Card* card : cards) {
    Series& series = card->residuals[index];
    const double log_rate = std::log(rate_in_job(*card->jobs.back(), card->record->gpu, key));
    const double own_past = mean_of(std::span(series).last(std::min(series.size(), most_points)));
    const double change = log_rate - own_past;  // NaN in the card's first job
    if (!std::isnan(change)) changes.push_back(change);
    series.push_back(log_rate);
  }
  if (large_enough && !changes.empty()) level = median(std::move(changes));
  // Only now is the level known, which turns the values that were just appended into residuals.
  for (Card* card : cards) card->residuals[index].back() -= level;
}

/// The key is the name of the node, the position and the UUID.
using Cards = std::map<std::tuple<std::string_view, GpuPosition, std::string_view>, Card>;

/// Goes through the jobs in order, and builds each card's series of residuals, one for each of `keys`. Only a
/// job of at least `least_nodes` nodes can move the group's level.
Cards cards_of(const std::vector<NodesOfJob>& jobs, const std::vector<MetricKey>& keys,
               std::size_t least_nodes) {
  Cards cards;
  Series levels(keys.size());
  for (const NodesOfJob& nodes : jobs) {
    std::vector<Card*> present;
    for (const results::JobRuns* runs_of_node : nodes) {
      const NodeResult& latest = runs_of_node->back()->facts;  // The job may have repeated this node
      for (const GpuRecord& gpu : latest.gpus) {
        Card& card = cards[{latest.node.name, gpu.gpu, gpu.uuid}];
        card.record = &gpu;
        card.jobs.push_back(runs_of_node);
        card.residuals.resize(keys.size());
        present.push_back(&card);
      }
    }
    const bool large_enough = nodes.size() >= least_nodes;
    for (std::size_t index = 0; index < keys.size(); ++index)
      add_residuals(present, index, keys[index], large_enough, levels[index]);
  }
  return cards;
}

/// A card's copies in one direction, or in both, as one value for each job that measured any.
struct CardHistory {
  const Card* card = nullptr;
  Series values;
  std::vector<const results::JobRuns*> jobs;
};

/// Returns one value for each of the card's jobs: the mean of its residuals for the copies in `direction`, or
/// for all copies if that is `Direction::none`. Each series of residuals is first centred on its own mean, so
/// that a job which lacks one of the copies does not look like a change.
CardHistory history_of(const Card& card, const std::vector<MetricKey>& keys, Direction direction) {
  Series means;
  for (const Series& series : card.residuals) means.push_back(mean_of(series));
  CardHistory history{&card};
  for (std::size_t job = 0; job < card.jobs.size(); ++job) {
    Series centred;
    for (std::size_t index = 0; index < keys.size(); ++index) {
      if (direction == Direction::none || keys[index].direction == direction)
        centred.push_back(card.residuals[index][job] - means[index]);
    }
    if (std::isnan(mean_of(centred))) continue;  // The job measured none of these copies
    history.values.push_back(mean_of(centred));
    history.jobs.push_back(card.jobs[job]);
  }
  return history;
}

bool is_long_enough(const CardHistory& history) { return history.values.size() >= least_jobs_for_drift; }

/// Returns the change from each value to the next: {5, 7, 4} gives {2, -3}.
Series differences(const Series& values) {
  Series steps;
  for (std::size_t index = 1; index < values.size(); ++index)
    steps.push_back(values[index] - values[index - 1]);
  return steps;
}

/// Returns how much the values rise from one to the next. It is the Theil-Sen slope, which is the median of
/// the slopes between all pairs of points.
double slope_of(const Series& values) {
  // A long series is thinned, so that at most `most_points` of its points are used.
  const std::size_t stride = 1 + (values.size() - 1) / most_points;
  Series slopes;
  for (std::size_t first = 0; first < values.size(); first += stride) {
    for (std::size_t second = first + stride; second < values.size(); second += stride)
      slopes.push_back((values[second] - values[first]) / static_cast<double>(second - first));
  }
  return median(std::move(slopes));
}

/// Whether a card's `values` have fallen by more than noise explains. `drop` is how far the best of its last
/// three jobs is under the median of its earlier ones, and `scatter` is the standard error of one value.
/// The drop must be at least the scatter. In addition, either the drop or the downward slope of the whole
/// series must be at least `limit` times its standard error.
bool is_significant(const Series& values, double drop, double scatter, double limit) {
  if (drop < scatter) return false;
  const auto count = static_cast<double>(values.size());
  // This is the standard error of the slope of a line that is fitted to `count` evenly spaced values.
  const double slope_error = scatter / std::sqrt(count * (count * count - 1) / 12);
  return -slope_of(values) >= limit * slope_error || drop >= limit * scatter;
}

/// Estimates how much one value scatters, from the changes between successive values. The difference of two
/// values scatters by the square root of two times as much as one value.
double scatter_from_steps(Series steps) { return robust_deviation(std::move(steps)) / std::sqrt(2); }

/// Describes the card's loss, or returns nothing if the loss is not significant or is under `least_loss`.
/// `group_scatter` is how much one value scatters on the group's cards. `limit` is the number of standard
/// errors that makes a loss significant. The values are logarithms, so 0.03 is about 3% of the rate.
std::optional<GpuDrift> drift_of(const CardHistory& history, double group_scatter, double limit) {
  const Series& values = history.values;
  const Series steps = differences(values);
  // First test whether the last jobs are significantly low. A card's few jobs give only a rough estimate of
  // its own scatter, so that is halved before it is compared with the group's.
  const double own_scatter = scatter_from_steps(steps);
  const double scatter = std::max({least_scatter, group_scatter, own_scatter / 2});
  const double past = median(Series(values.begin(), values.end() - low_jobs));
  const double best_recent = std::ranges::max(std::span(values).last(low_jobs));
  const double drop = past - best_recent;
  if (!is_significant(values, drop, scatter, limit)) return std::nullopt;

  // Then work out the size of the loss. It is sudden if one step brought most of it. It is gradual if it is
  // not sudden and the slope explains the whole drop. A gradual loss is read from the slope, and any other is
  // the difference between the first two and the last two jobs.
  const auto count = static_cast<double>(values.size());
  const double loss_by_slope = -slope_of(values) * (count - 1);
  const double loss_by_ends = mean_of(std::span(values).first(2)) - mean_of(std::span(values).last(2));
  const std::size_t steepest = std::ranges::min_element(steps) - steps.begin();
  const bool sudden = -steps[steepest] > sudden_share * loss_by_ends;
  const bool gradual = !sudden && loss_by_slope >= drop;
  const double log_loss = gradual ? loss_by_slope : loss_by_ends;
  const double loss = -std::expm1(-log_loss);  // As a share of the earlier rate
  if (loss < least_loss) return std::nullopt;

  // A sudden loss dates from the job after the steepest step, and any other loss from the card's first job.
  const std::size_t since_index = sudden ? steepest + 1 : 0;
  const NodeResult& since = history.jobs[since_index]->back()->facts;
  GpuDrift drift{since.node.name, history.card->record->gpu, history.card->record->uuid};
  drift.loss = loss;
  // The losses compound: 19% over three jobs, which are two steps, is 10% a job.
  drift.loss_per_job = sudden ? 0 : 1 - std::pow(1 - loss, 1 / (count - 1));
  drift.since_job = since.node.job;
  if (sudden) drift.changes = version_changes(history.jobs[steepest]->back()->facts, since);
  for (const double value : values) drift.course.push_back(std::exp(value - values.front()));
  return drift;
}

/// Removes the cards that were not in their slot in their node's latest job.
void drop_replaced_cards(const std::vector<NodesOfJob>& jobs, Cards& cards) {
  std::map<std::string_view, const results::JobRuns*> latest;
  for (const NodesOfJob& members : jobs) {
    for (const results::JobRuns* job : members) latest[job->back()->facts.node.name] = job;
  }
  std::erase_if(cards, [&](const auto& entry) {
    const auto& [key, card] = entry;
    const std::string_view node = std::get<0>(key);
    return card.jobs.back() != latest.at(node);
  });
}

/// Returns the drift of each card whose copies in `direction` have become slower. For `Direction::none`, it
/// tests the average of both directions. Cards with too few jobs are not tested. `risk` is the chance of any
/// false report among all cards.
std::map<const Card*, GpuDrift> drifts_in(const Cards& cards, const std::vector<MetricKey>& keys,
                                          Direction direction, double risk) {
  std::vector<CardHistory> histories;
  Series steps;
  for (const auto& [key, card] : cards) {
    CardHistory history = history_of(card, keys, direction);
    // Every card helps to estimate the group's scatter, even one with too few jobs to be tested.
    std::ranges::copy(differences(history.values), std::back_inserter(steps));
    if (is_long_enough(history)) histories.push_back(std::move(history));
  }
  if (histories.empty()) return {};
  // The scatter comes from a median absolute deviation, so only a share of the steps count as degrees of
  // freedom for the t-test.
  const int freedom = std::max(1, static_cast<int>(mad_efficiency * static_cast<double>(steps.size())));
  const double risk_per_card = risk / static_cast<double>(histories.size());
  const double limit = student_limit(risk_per_card, freedom);
  const double scatter = scatter_from_steps(std::move(steps));
  std::map<const Card*, GpuDrift> drifts;
  for (const CardHistory& history : histories) {
    std::optional<GpuDrift> drift = drift_of(history, scatter, limit);
    if (!drift) continue;
    drift->direction = direction;
    drifts[history.card] = std::move(*drift);
  }
  return drifts;
}

}  // namespace

DriftSearch find_drifts(const std::vector<NodesOfJob>& jobs, std::size_t least_nodes) {
  if (jobs.size() < least_jobs_for_drift) return {};
  const std::vector<MetricKey> keys = steady_copies();
  Cards cards = cards_of(jobs, keys, least_nodes);
  drop_replaced_cards(jobs, cards);

  // Each card gets at most one drift. The average of both directions is tested first, then uploads, and then
  // downloads. A later result replaces an earlier one only if its loss is over 1.5 times as large. That picks
  // out a loss in one direction, because 10% there shows as only 5% in the average.
  constexpr double one_way_ratio = 1.5;
  constexpr std::array directions{Direction::none, Direction::h2d, Direction::d2h};
  std::map<const Card*, GpuDrift> found;
  for (const Direction direction : directions) {
    const double risk_per_direction = risk_of_false_drift / directions.size();
    for (auto& [card, drift] : drifts_in(cards, keys, direction, risk_per_direction)) {
      if (!found.contains(card) || drift.loss > one_way_ratio * found[card].loss)
        found[card] = std::move(drift);
    }
  }
  // `found` is in the order of pointers. Going through `cards` puts equal losses in the order of their nodes.
  DriftSearch search;
  for (const auto& [key, card] : cards) {
    if (is_long_enough(history_of(card, keys, Direction::none))) ++search.cards_tested;
    if (found.contains(&card)) search.drifts.push_back(std::move(found[&card]));
  }
  std::ranges::stable_sort(search.drifts, std::greater(), &GpuDrift::loss);
  return search;
}

}  // namespace linksurvey::compare
