#pragma once

#include <map>

#include "linksurvey/runner/transport.hpp"

namespace linksurvey::runner {

/// Delivers at once to the other ranks of `job`, all in this process.
class TestTransport final : public Transport {
 public:
  using Job = std::map<Rank, TestTransport*>;

  TestTransport(Job& job, Rank rank) : job_(job) {
    rank_ = rank;
    job[rank] = this;
  }

  /// Call it once every rank of the job is there.
  void count_ranks() { size_ = static_cast<int>(job_.size()); }

 private:
  void send_to_other(Rank to, int topic, std::string&& bytes) override {
    job_.at(to)->inbox_[topic].push_back({rank_, std::move(bytes)});
  }

  Job& job_;
};

}  // namespace linksurvey::runner
