#include "job_list.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "linksurvey/support/error.hpp"
#include "linksurvey/support/hostlist.hpp"
#include "linksurvey/support/text.hpp"
#include "slurm_text.hpp"

namespace linksurvey::site {
namespace {

/// Sets `current` of each job. A node belongs to the last job that lists it.
void find_current_nodes(std::vector<ListedJob>& jobs) {
  std::set<std::string> in_later_job;
  for (ListedJob& job : std::views::reverse(jobs)) {
    job.current.clear();
    for (const std::string& name : job.group.nodes) {
      if (!in_later_job.contains(name)) job.current.push_back(name);
      in_later_job.insert(name);
    }
  }
}

}  // namespace

const QueuedJob* ListedJob::live_entry(const Queue& queue) const {
  const QueuedJob* queued = find_job(queue, id);
  return queued != nullptr && !queued->has_ended() ? queued : nullptr;
}

std::vector<ListedJob> parse_job_list(std::string_view text) {
  std::vector<ListedJob> jobs;
  for (const std::string& line : split(text, "\n")) {
    const std::vector<std::string> fields = split_fields(line, 5);
    const auto* const purpose = std::ranges::find(purpose_names, fields[1]);
    const std::string& hostlist = fields[4];
    if (purpose == purpose_names.end() || hostlist.empty())
      throw InputError(
          fmt::format("the file 'jobs' in the results folder is damaged: '{}' is not a job", line));
    const std::string& id = fields[0];
    const std::string& first_job = fields[2];
    jobs.push_back({.id = id,
                    .group = {.purpose = static_cast<Purpose>(purpose - purpose_names.begin()),
                              .partition = fields[3],
                              .nodes = expand_hostlist(hostlist),
                              .first_job = first_job},
                    .stored_job = first_job.empty() ? id : first_job});
  }
  find_current_nodes(jobs);
  return jobs;
}

std::string job_list_text(std::vector<ListedJob> jobs) {
  find_current_nodes(jobs);
  std::string text;
  for (const ListedJob& job : jobs) {
    if (job.id.empty() && job.current.empty()) continue;
    const NodeGroup& group = job.group;
    text += fmt::format("{}|{}|{}|{}|{}\n", job.id, purpose_names.at(static_cast<std::size_t>(group.purpose)),
                        group.first_job, group.partition, fold_hostlist(group.nodes));
  }
  return text;
}

std::vector<std::string> queued_nodes(const Queue& queue, const std::vector<ListedJob>& jobs) {
  std::vector<std::string> nodes;
  for (const ListedJob& job : jobs) {
    if (job.live_entry(queue) != nullptr)
      nodes.insert(nodes.end(), job.group.nodes.begin(), job.group.nodes.end());
  }
  return nodes;
}

}  // namespace linksurvey::site
