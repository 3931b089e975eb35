#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "linksurvey/site/node_group.hpp"

namespace linksurvey::site {

/// A line of a results folder's file `jobs`, and what the job has left in that folder.
struct ListedJob {
  std::string id;  ///< Empty for nodes that are deferred or untested
  NodeGroup group;
  std::vector<std::string> current;  ///< Its nodes that no later line has

  bool has_log = false;
  bool has_verdict = false;
  bool was_stopped = false;  ///< By scancel, or by the warning of its time limit

  const std::string& stored_job() const { return group.first_job.empty() ? id : group.first_job; }
};

/// "PURPOSE|FIRST JOB|PARTITION|HOSTLIST". A line of the file is the job's id, '|' and this.
std::string group_fields(const NodeGroup& group);

/// Throws InputError for a line that it cannot read.
std::vector<ListedJob> parse_job_list(std::string_view text);

}  // namespace linksurvey::site
