#pragma once

#include "contribution.hpp"
#include "history.hpp"
#include "linksurvey/check/peers.hpp"

namespace linksurvey::check {

/// The peers of every hardware class: today's, and those after each earlier batch of jobs. A batch is
/// a series of jobs in which no node is surveyed twice, such as the jobs of one submission.
class Classes {
 public:
  explicit Classes(const results::ResultSet& fleet);

  /// The peers that the node is compared with in the job that `history` has reached. For the node's newest
  /// job, these are the latest results of its class, even if they are much newer. For an earlier job they are
  /// the results of that time, so that later results do not change an earlier verdict.
  const Peers& peers_of(const History& history) const;

  /// Returns the peers that the class of `hardware` had when `run` was made. It is null if those are still
  /// today's peers, or if the class had no nodes yet.
  const Peers* peers_at(const results::RunMetrics& hardware, const results::RunMetrics& run) const;

 private:
  /// Nodes with the same key are peers. The text is the partition if the GPU model is unknown, and otherwise
  /// empty.
  using Key = std::pair<results::HardwareClass, std::string>;
  static Key key_of(const results::RunMetrics& run);

  void add_class(const results::ResultSet& fleet, const Key& key, Contributions contributions);

  std::vector<std::size_t> batch_of_job_;
  std::map<Key, std::map<std::size_t, Peers>> by_batch_;
};

}  // namespace linksurvey::check
