#include "linksurvey/site/launch.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "linksurvey/support/error.hpp"
#include "linksurvey/support/hostlist.hpp"
#include "linksurvey/support/text.hpp"
#include "slurm_text.hpp"

namespace linksurvey::site {

Launch choose_launch(const Launch& wanted, std::string_view mpi_version, std::string_view plugin_list) {
  const bool open_mpi = mpi_version.starts_with("Open MPI");
  Launch launch{wanted.launcher, wanted.plugin, !open_mpi};
  if (launch.launcher == "mpirun") return launch;

  // Releases differ in what they print around the names.
  const std::vector<std::string> words = split(plugin_list, " \t\n,:");
  if (!launch.plugin.empty()) {
    if (std::ranges::count(words, launch.plugin) == 0)
      throw InputError(
          fmt::format("LINKSURVEY_PMI is {}, which 'srun --mpi=list' does not have", launch.plugin));
    const bool only_pmix =
        open_mpi && !mpi_version.starts_with("Open MPI v4") && !mpi_version.starts_with("Open MPI v3");
    if (only_pmix && !launch.plugin.starts_with("pmix")) {
      throw InputError(fmt::format(
          "{} starts only under pmix, and LINKSURVEY_PMI is {}: unset it, or use --launcher mpirun",
          mpi_version, launch.plugin));
    }
    return launch;
  }
  const bool cray = mpi_version.find("CRAY") != std::string_view::npos;
  launch.plugin = open_mpi ? "pmix" : cray ? "cray_shasta" : "pmi2";
  if (std::ranges::count(words, launch.plugin) == 0) {
    launch.launcher = "mpirun";
    launch.note = fmt::format(
        "srun has no {} plugin, which this MPI library needs, so mpirun starts the ranks", launch.plugin);
  }
  return launch;
}

std::vector<AllocatedNode> parse_allocation(std::string_view job, int unmanaged_gpus) {
  const std::vector<Record> jobs = parse_records(job, "JobId");
  if (jobs.empty()) throw InputError("scontrol did not describe the job");
  if (const std::string state = jobs.front()["JobState"]; state != "RUNNING" && state != "CONFIGURING")
    throw InputError(
        fmt::format("Slurm has ended the job ({}), as it does when a node's Prolog fails", state));
  std::vector<AllocatedNode> nodes;
  for (const std::string& line : split(job, "\n")) {
    for (const Record& record : parse_records(line, "Nodes")) {
      const int gpus = unmanaged_gpus > 0 ? unmanaged_gpus : count_gpus(record["GRES"]);
      if (gpus == 0) continue;
      for (std::string& name : expand_hostlist(record["Nodes"])) nodes.push_back({std::move(name), gpus});
    }
  }
  if (nodes.empty()) {
    throw InputError(
        "the job has no GPUs: ask for --gpus-per-node, or set LINKSURVEY_GPUS where Slurm does not manage "
        "them");
  }
  return nodes;
}

}  // namespace linksurvey::site
