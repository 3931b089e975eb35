#include "second_attempt.hpp"

#include <algorithm>
#include <map>

namespace linksurvey::measure {

void keep_better_attempt(const Step& step, std::vector<Measurement>& rows, std::size_t first_new) {
  std::vector<Measurement> second(rows.begin() + static_cast<std::ptrdiff_t>(first_new), rows.end());
  rows.resize(first_new);
  std::vector<std::pair<Measurement*, Measurement*>> pairs;
  std::map<GpuPosition, std::pair<double, double>> totals;
  for (Measurement& again : second) {
    const auto first = std::ranges::find_if(rows, [&](const Measurement& row) {
      return row.gpu == again.gpu && row.direction == again.direction && gives_row(step, row);
    });
    if (first == rows.end() || first->status != Status::ok || again.status != Status::ok ||
        (step.scope != Scope::solo && first->concurrent_gpus != again.concurrent_gpus))
      continue;
    pairs.emplace_back(&*first, &again);
    totals[again.gpu].first += first->bytes_per_second;
    totals[again.gpu].second += again.bytes_per_second;
  }
  // GPUs that ran at once stay together: the best of each would add up to more than their uplink carries.
  double most_gained = 0;
  double most_lost = 0;
  for (const auto& [gpu, total] : totals) {
    most_gained = std::max(most_gained, total.second / total.first);
    most_lost = std::max(most_lost, total.first / total.second);
  }
  for (const auto& [kept, other] : pairs) {
    if (most_gained > most_lost) std::swap(*kept, *other);
    kept->attempts = 2;
    kept->other_bytes_per_second = other->bytes_per_second;
  }
  std::ranges::copy_if(second, std::back_inserter(rows),
                       [](const Measurement& row) { return row.cause >= Cause::timeout; });
}

}  // namespace linksurvey::measure
