#pragma once

#include "limits.hpp"

// Step 5 of the rule. A fact is something that the hardware reports, such as a link's width or an error
// count. Unlike a measured rate it has no noise, so it needs no confirmation.

namespace linksurvey::check {

// The next six functions append to `facts` the checks on what one run could read. Do not confuse that list
// with `run.facts`, which holds the run's records of its node.

/// Adds the checks on whether the run finished and found enough cards. For each GPU, it adds those on its
/// state, its data, its health and its near memory.
void add_gpu_facts(const Context& context, const results::RunMetrics& run, std::vector<Check>& facts);
/// Adds a check on the speed and width of each hop. A GPU for which the criteria list `hops` also gets one on
/// their number.
void add_hop_facts(const Context& context, const results::RunMetrics& run, std::vector<Check>& facts);
/// Adds the checks on each GPU's path as a whole: `link`, `slot`, `fastest-rate` and `host-link`.
void add_link_facts(const Context& context, const results::RunMetrics& run, std::vector<Check>& facts);
/// Adds a check for each NIC and drive beside a GPU. It warns if the device's link is slower than both of its
/// ends support.
void add_neighbour_facts(const results::RunMetrics& run, std::vector<Check>& facts);
/// Adds a check for each error counter of each hop, and one for each GPU on whether its counters were lost.
void add_link_errors(const results::RunMetrics& run, std::vector<Check>& facts);
/// Adds the checks on versions and wiring. They fail against the criteria, and only warn against what is
/// usual.
void add_setting_facts(const Context& context, const results::RunMetrics& run, std::vector<Check>& facts);

/// Returns the part that a check on this hop is about. For a hop above a switch, the part has all GPUs below
/// that hop. For a GPU's own link it has only that GPU, even if several ranks use one card.
Part part_of(const NodeResult& node, const Hop& hop);

/// Returns the check on a count of errors, which fails above `fail` and warns above `warn`. A limit of NaN
/// never applies.
Check count_check(const results::RunMetrics& run, Part part, Quantity quantity, double count, double fail,
                  double warn);

/// A check that passes if `text` equals `wanted`, and has the status `otherwise` if not.
Check text_check(const results::RunMetrics* run, Part part, Quantity quantity, std::string text,
                 std::string wanted, Status otherwise, Source source = Source::floor);

/// The facts of a node's jobs so far. Each stands until a later job has read the same thing. One that warns
/// or fails may need more to clear it, such as a reboot or as hard a soak.
class Facts {
 public:
  /// Adds the facts of the job that the history has just advanced to, and drops the earlier facts that they
  /// replace.
  void add_job(const Context& context);

  /// Adds to `checks` the facts that are about the node's present hardware.
  void add_to(const History& history, std::vector<Check>& checks) const;

 private:
  std::vector<Check> facts_;
};

}  // namespace linksurvey::check
