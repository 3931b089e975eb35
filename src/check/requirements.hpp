#pragma once

#include <map>
#include <span>

#include "linksurvey/check/verdict.hpp"
#include "rule_context.hpp"

namespace linksurvey::check {

/// Collects how each class stands against each line of its criteria.
class Requirements {
 public:
  /// `runs` are those of the job that decides for a node. Of its repeats, the best rate counts.
  void add(std::span<const RuleContext> runs);

  std::vector<Requirement> table();

 private:
  struct Line {
    Requirement requirement;
    std::vector<double> rates;
    std::map<std::string, int> texts;
  };
  struct Text {
    std::string value;
    std::string required;
    GpuPosition gpu = no_gpu;
    bool met = true;
  };

  Line& line(const RuleContext& run, std::size_t order, const std::string& name, std::string_view kind);
  void add_rates(std::span<const RuleContext> runs, MetricId id, bool is_floor);
  void add_texts(const RuleContext& run, std::size_t order, const std::string& name,
                 const std::vector<Text>& texts);

  std::map<std::pair<results::HardwareClass, std::size_t>, Line> lines_;
};

}  // namespace linksurvey::check
