#pragma once

#include "history.hpp"
#include "linksurvey/check/peers.hpp"

namespace linksurvey::check {

/// The peers that each node had after each of its jobs, and those that it has now.
class Classes {
 public:
  explicit Classes(const results::ResultSet& fleet);

  /// After a node's last job these are the latest results of its whole class, however much later they came.
  /// After an earlier job they are those of that time, so that the past is not rewritten.
  const Peers& peers_of(const History& history) const;

  /// The peers of a node with this hardware in the round of that run. Null where they are today's.
  const Peers* peers_at(const results::RunMetrics& hardware, const results::RunMetrics& run) const;

  /// One node after one job.
  struct Member {
    std::size_t node = 0;
    std::size_t job = 0;  ///< Among the jobs of the whole fleet
    const results::RunMetrics* hardware = nullptr;
    std::vector<std::pair<Part, MetricValues>> values;
    std::vector<PcieLink> links;
    bool has_weak_gpu = false;  ///< One that is slow or lost, and so leaves more for the others
  };

 private:
  using Key = std::pair<results::HardwareClass, std::string>;
  static Key key_of(const results::RunMetrics& run);

  void add_class(const results::ResultSet& fleet, const Key& key, std::vector<const Member*> members);

  std::vector<std::size_t> round_of_job_;
  std::map<Key, std::map<std::size_t, Peers>> by_round_;
};

}  // namespace linksurvey::check
