#pragma once

#include "limits.hpp"

// Step 5 of the rule: what is read and not measured. A fact needs no confirmation.

namespace linksurvey::check {

/// Each of these adds the facts that one run could read.
void add_gpu_facts(const Context& context, const results::RunMetrics& run, std::vector<Check>& facts);
void add_link_facts(const Context& context, const results::RunMetrics& run, std::vector<Check>& facts);
void add_setting_facts(const Context& context, const results::RunMetrics& run, std::vector<Check>& facts);

/// A count of errors, which fails above `fail` and warns above `warn`. Either may be NaN.
Check count_check(const results::RunMetrics& run, Part part, Quantity quantity, double count, double fail,
                  double warn);

/// Something that has to be as `wanted` says, and that gets `otherwise` if it is not.
Check text_check(const results::RunMetrics* run, Part part, Quantity quantity, std::string text,
                 std::string wanted, Status otherwise, Source source = Source::floor);

/// The facts of a node's jobs so far. Each stands until a later job has read the same thing.
class Facts {
 public:
  /// Takes in the job that the history has just advanced to.
  void add_job(const Context& context);

  /// Adds those that are about the node's present hardware.
  void add_to(const History& history, std::vector<Check>& checks) const;

 private:
  std::vector<Check> facts_;
};

}  // namespace linksurvey::check
