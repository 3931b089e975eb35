#include "linksurvey/site/job_list.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "linksurvey/support/error.hpp"
#include "linksurvey/support/hostlist.hpp"
#include "linksurvey/support/text.hpp"
#include "slurm_text.hpp"

namespace linksurvey::site {

std::string group_fields(const NodeGroup& group) {
  return fmt::format("{}|{}|{}|{}", purpose_names.at(static_cast<std::size_t>(group.purpose)),
                     group.first_job, group.partition, fold_hostlist(group.nodes));
}

std::vector<ListedJob> parse_job_list(std::string_view text) {
  std::vector<ListedJob> jobs;
  for (const std::string& line : split(text, "\n")) {
    const std::vector<std::string> fields = split_fields(line, 5);
    const auto* const purpose = std::ranges::find(purpose_names, fields[1]);
    if (purpose == purpose_names.end() || fields[4].empty())
      throw InputError(fmt::format("the folder's list of jobs has a line that is not a job: '{}'", line));
    jobs.push_back({fields[0],
                    {static_cast<Purpose>(purpose - purpose_names.begin()), fields[3],
                     expand_hostlist(fields[4]), fields[2]}});
  }
  std::set<std::string> later;
  for (ListedJob& job : std::views::reverse(jobs)) {
    for (const std::string& name : job.group.nodes) {
      if (later.insert(name).second) job.current.push_back(name);
    }
  }
  return jobs;
}

}  // namespace linksurvey::site
