#include "node_activity.hpp"

#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "linksurvey/support/text.hpp"

namespace linksurvey::site {
namespace {

using Table = std::vector<std::vector<std::string>>;

/// Runs a command, and returns the words of each output line that starts with a process id. If the command
/// fails or hangs, its output so far is used.
Table list_processes(const Context& context, const std::vector<std::string>& words, double seconds) {
  Table table;
  for (const std::string& line :
       split(run_command(context.processes, context.clock, {words}, {seconds}).output, "\n")) {
    std::vector<std::string> fields = split(line, " \t");
    if (fields.front().find_first_not_of("0123456789") == std::string::npos)
      table.push_back(std::move(fields));
  }
  return table;
}

/// Whether this node runs a Slurm job other than SLURM_JOB_ID, which in an epilog is the job that has ended.
bool has_other_job(const Context& context, double seconds) {
  const std::string own_job = environment("SLURM_JOB_ID");
  // Each line is "PID JOB STEP ...".
  for (const auto& fields : list_processes(context, {"scontrol", "listpids"}, seconds)) {
    if (fields.size() > 1 && fields[1] != own_job) return true;
  }
  // Since Slurm 24.11, listpids prints nothing if any step has left a dead socket. So also look for the
  // slurmstepd processes themselves. Each line is "PID slurmstepd: [JOB.STEP]". --ns and --nslist leave out
  // processes in another host name namespace, such as those of a container that is a node of its own.
  const Table daemons = list_processes(context,
                                       {"pgrep", "--list-full", "--ns", std::to_string(getpid()), "--nslist",
                                        "uts", "--full", R"(^slurmstepd: \[[0-9]+\.)"},
                                       seconds);
  const auto is_of_other_job = [&](const std::vector<std::string>& fields) {
    return fields.size() > 2 && !fields[2].starts_with("[" + own_job + ".");
  };
  return std::ranges::any_of(daemons, is_of_other_job);
}

/// Whether the process with this id is a rank of an earlier survey that is stuck in the driver (state D) or
/// is a zombie (state Z). Such a rank survives SIGKILL, and does not make the node busy.
bool is_stuck_rank(const std::string& process) {
  std::string id;
  std::string name;
  std::string state;
  std::ifstream("/proc/" + process + "/stat") >> id >> name >> state;
  return name == "(linksurvey)" && (state == "D" || state == "Z");
}

}  // namespace

bool node_is_busy(const Context& context, double query_seconds) {
  if (has_other_job(context, query_seconds)) return true;
  const Table computing = list_processes(
      context, {"nvidia-smi", "--query-compute-apps=pid", "--format=csv,noheader"}, query_seconds);
  const auto is_working = [](const std::vector<std::string>& fields) {
    return !is_stuck_rank(fields.front());
  };
  return std::ranges::any_of(computing, is_working);
}

}  // namespace linksurvey::site
