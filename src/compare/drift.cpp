#include "drift.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <span>

#include "linksurvey/compare/significance.hpp"
#include "linksurvey/support/statistics.hpp"

// log(rate) = the group's level in the job + the GPU's own level + noise. Taking off the first leaves a
// series in which a new driver does not show, and a card that is failing does.

namespace linksurvey::compare {
namespace {

/// The chance that any steady GPU of a group is named.
constexpr double risk_of_false_drift = 0.01;
/// A smaller loss is not worth a look.
constexpr double least_loss = 0.02;
/// From run to run, copies of one card on a quiet host.
constexpr double least_scatter = 0.003;
/// Noise only slows, and seldom this many jobs in a row.
constexpr std::ptrdiff_t low_jobs = 3;
/// A loss of which one job brought this share came at once.
constexpr double sudden_share = 0.7;
/// The slope takes time by the square of this, so a longer series is thinned.
constexpr std::size_t most_points = 64;
/// The median absolute deviation is as precise as a standard deviation of this share of its values.
constexpr double mad_efficiency = 0.37;

using Series = std::vector<double>;

/// One card in one slot.
struct Card {
  const GpuRecord* record = nullptr;
  std::vector<const results::JobRuns*> jobs;
  std::vector<Series>
      residuals;  ///< For each of `steady_copies`, in each of its jobs. NaN where not measured
};

/// Alone and one way: on healthy hosts these repeat best.
std::vector<MetricKey> steady_copies() {
  std::vector<MetricKey> keys;
  for (const MetricKey& key : all_metrics()) {
    if ((key.test == TestKind::copy || key.test == TestKind::kernel_copy) && key.scope == Scope::solo)
      keys.push_back(key);
  }
  return keys;
}

/// Of the values that are not NaN.
double mean_of(std::span<const double> values) {
  double sum = 0;
  double count = 0;
  for (const double value : values) {
    sum += std::isnan(value) ? 0 : value;
    count += std::isnan(value) ? 0 : 1;
  }
  return count > 0 ? sum / count : unknown_quantity;
}

/// The group's level is the median of how its GPUs stand against their own past.
void add_residuals(const std::vector<Card*>& cards, std::size_t index, const MetricKey& key, bool tells_level,
                   double& level) {
  Series changes;
  for (Card* card : cards) {
    Series& series = card->residuals[index];
    const double value = std::log(rate_in_job(*card->jobs.back(), card->record->gpu, key));
    const double change = value - mean_of(std::span(series).last(std::min(series.size(), most_points)));
    if (!std::isnan(change)) changes.push_back(change);
    series.push_back(value);
  }
  if (tells_level && !changes.empty()) level = median(std::move(changes));
  for (Card* card : cards) card->residuals[index].back() -= level;
}

using Cards = std::map<std::tuple<std::string_view, GpuPosition, std::string_view>, Card>;

Cards cards_of(const std::vector<JobMembers>& jobs, const std::vector<MetricKey>& keys,
               std::size_t least_nodes) {
  Cards cards;
  Series levels(keys.size());
  for (const JobMembers& members : jobs) {
    std::vector<Card*> present;
    for (const results::JobRuns* job : members) {
      for (const GpuRecord& gpu : job->back()->facts.gpus) {
        Card& card = cards[{job->back()->facts.node.name, gpu.gpu, gpu.uuid}];
        card.record = &gpu;
        card.jobs.push_back(job);
        card.residuals.resize(keys.size());
        present.push_back(&card);
      }
    }
    for (std::size_t index = 0; index < keys.size(); ++index)
      add_residuals(present, index, keys[index], members.size() >= least_nodes, levels[index]);
  }
  return cards;
}

/// A card's copies in one direction, or in both, as one value for each job that measured any.
struct Course {
  const Card* card = nullptr;
  Series values;
  std::vector<const results::JobRuns*> jobs;
};

Course course_of(const Card& card, const std::vector<MetricKey>& keys, Direction direction) {
  Series means;
  for (const Series& series : card.residuals) means.push_back(mean_of(series));
  Course course{&card};
  for (std::size_t job = 0; job < card.jobs.size(); ++job) {
    Series centred;
    for (std::size_t index = 0; index < keys.size(); ++index) {
      if (direction == Direction::none || keys[index].direction == direction)
        centred.push_back(card.residuals[index][job] - means[index]);
    }
    if (std::isnan(mean_of(centred))) continue;
    course.values.push_back(mean_of(centred));
    course.jobs.push_back(card.jobs[job]);
  }
  return course;
}

Series differences(const Series& values) {
  Series steps;
  for (std::size_t index = 1; index < values.size(); ++index)
    steps.push_back(values[index] - values[index - 1]);
  return steps;
}

/// Theil and Sen's: the median of the slopes between all pairs of points.
double slope_of(const Series& values) {
  const std::size_t stride = 1 + (values.size() - 1) / most_points;
  Series slopes;
  for (std::size_t first = 0; first < values.size(); first += stride) {
    for (std::size_t second = first + stride; second < values.size(); second += stride)
      slopes.push_back((values[second] - values[first]) / static_cast<double>(second - first));
  }
  return median(std::move(slopes));
}

/// The last jobs must all be low, and either the slope or their gap must be `limit` standard errors.
std::optional<GpuDrift> drift_of(const Course& course, double group_scatter, double limit) {
  const Series& values = course.values;
  const Series steps = differences(values);
  // A card's own few differences give only a rough scatter, which counts where it is twice its group's.
  const double scatter = std::max({least_scatter, group_scatter, robust_deviation(steps) / std::sqrt(2) / 2});
  const double past = median(Series(values.begin(), values.end() - low_jobs));
  const Series recent(values.end() - low_jobs, values.end());
  const double gap = past - std::ranges::max(recent);
  if (gap < scatter) return std::nullopt;
  const auto count = static_cast<double>(values.size());
  const double slope = slope_of(values);
  const double slope_error = scatter / std::sqrt(count * (count * count - 1) / 12);
  if (-slope < limit * slope_error && gap < limit * scatter) return std::nullopt;

  const std::size_t steepest = std::ranges::min_element(steps) - steps.begin();
  const double whole = mean_of(std::span(values).first(2)) - mean_of(std::span(values).last(2));
  const bool sudden = -steps[steepest] > sudden_share * whole;
  const double loss = -std::expm1(sudden || -slope * (count - 1) < gap ? -whole : slope * (count - 1));
  if (loss < least_loss) return std::nullopt;

  const NodeResult& since = course.jobs[sudden ? steepest + 1 : 0]->back()->facts;
  GpuDrift drift{since.node.name, course.card->record->gpu, course.card->record->uuid};
  drift.loss = loss;
  drift.loss_per_job = sudden ? 0 : 1 - std::pow(1 - loss, 1 / (count - 1));
  drift.since_job = since.node.job;
  if (sudden) drift.changes = version_changes(course.jobs[steepest]->back()->facts, since);
  for (const double value : values) drift.course.push_back(std::exp(value - values.front()));
  return drift;
}

}  // namespace

std::vector<GpuDrift> find_drifts(const std::vector<JobMembers>& jobs, std::size_t least_nodes) {
  if (jobs.size() < least_jobs_for_drift) return {};
  const std::vector<MetricKey> keys = steady_copies();
  Cards cards = cards_of(jobs, keys, least_nodes);
  // A card that has been replaced is no longer of interest.
  std::map<std::string_view, const results::JobRuns*> latest;
  for (const JobMembers& members : jobs) {
    for (const results::JobRuns* job : members) latest[job->back()->facts.node.name] = job;
  }
  std::erase_if(cards, [&](const auto& entry) {
    return entry.second.jobs.back() != latest.at(std::get<0>(entry.first));
  });

  constexpr std::array directions{Direction::none, Direction::h2d, Direction::d2h};
  std::map<const Card*, GpuDrift> found;
  for (const Direction direction : directions) {
    std::vector<Course> courses;
    Series steps;
    for (const auto& [key, card] : cards) {
      Course course = course_of(card, keys, direction);
      std::ranges::copy(differences(course.values), std::back_inserter(steps));
      if (course.values.size() >= least_jobs_for_drift) courses.push_back(std::move(course));
    }
    if (courses.empty()) continue;
    const int freedom = std::max(1, static_cast<int>(mad_efficiency * static_cast<double>(steps.size())));
    const double limit = student_limit(risk_of_false_drift / (directions.size() * courses.size()), freedom);
    const double scatter = robust_deviation(std::move(steps)) / std::sqrt(2);
    for (const Course& course : courses) {
      std::optional<GpuDrift> drift = drift_of(course, scatter, limit);
      if (!drift) continue;
      drift->direction = direction;
      // A loss in one direction shows in both together as half of itself.
      constexpr double one_way_ratio = 1.5;
      const auto known = found.find(course.card);
      if (known == found.end() || drift->loss > one_way_ratio * known->second.loss)
        found[course.card] = std::move(*drift);
    }
  }
  std::vector<GpuDrift> drifts;
  for (const auto& [key, card] : cards) {
    if (found.contains(&card)) drifts.push_back(std::move(found[&card]));
  }
  std::ranges::stable_sort(drifts, std::greater(), &GpuDrift::loss);
  return drifts;
}

}  // namespace linksurvey::compare
