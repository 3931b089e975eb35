#include "linksurvey/results/job_history.hpp"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "linksurvey/support/hostlist.hpp"

namespace linksurvey::results {
namespace {

/// `indexes` are one node's runs in order of time. A job's place is that of its last run.
JobHistory history_of_runs(std::span<const NodeRecord* const> runs, std::span<const std::size_t> indexes) {
  const auto progress = [&](std::size_t index) {
    return std::tuple(runs[index]->ending == Ending::finished, runs[index]->seconds);
  };
  JobHistory jobs;
  for (const std::size_t index : indexes) {
    const auto job =
        std::ranges::find_if(jobs, [&](const auto& its) { return runs[its[0]]->job == runs[index]->job; });
    if (job == jobs.end()) {
      jobs.push_back({index});
      continue;
    }
    const auto copy =
        std::ranges::find_if(*job, [&](std::size_t its) { return runs[its]->run == runs[index]->run; });
    if (copy == job->end()) {
      job->push_back(index);
      std::rotate(job, job + 1, jobs.end());
    } else if (progress(index) > progress(*copy)) {
      *copy = index;
    }
  }
  return jobs;
}

}  // namespace

std::string HardwareClass::name() const {
  std::string text;
  for (const std::string* part : {&system, &cpu_model, &gpu_model}) {
    if (!part->empty()) text += (text.empty() ? "" : " / ") + *part;
  }
  return text.empty() ? "unknown hardware" : text;
}

HardwareClass hardware_class_of(const NodeResult& node) {
  HardwareClass hardware{node.node.system, node.node.cpu_model};
  std::ptrdiff_t most = 0;
  for (const GpuRecord& gpu : node.gpus) {
    const std::ptrdiff_t count = std::ranges::count(node.gpus, gpu.model, &GpuRecord::model);
    if (gpu.model.empty() || count <= most) continue;
    most = count;
    hardware.gpu_model = gpu.model;
  }
  return hardware;
}

std::vector<JobHistory> job_histories(std::span<const NodeRecord* const> runs) {
  std::vector<std::size_t> order(runs.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [&](std::size_t first, std::size_t second) {
    if (runs[first]->name != runs[second]->name) return host_before(runs[first]->name, runs[second]->name);
    // No order can be built on a NaN.
    return std::max(0.0, runs[first]->started_unix_seconds) <
           std::max(0.0, runs[second]->started_unix_seconds);
  });
  std::vector<JobHistory> histories;
  for (auto first = order.begin(); first != order.end();) {
    const auto last = std::find_if(
        first, order.end(), [&](std::size_t index) { return runs[index]->name != runs[*first]->name; });
    histories.push_back(history_of_runs(runs, {first, last}));
    first = last;
  }
  return histories;
}

}  // namespace linksurvey::results
