#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>

#include "linksurvey/store/part_file.hpp"
#include "linksurvey/store/survey_file.hpp"
#include "linksurvey/support/error.hpp"
#include "linksurvey/support/text.hpp"
#include "roles.hpp"

// The first process waits for its ranks and gives the verdict, so the exit status is the same under every
// launcher and however a rank ends. It also holds a cold GPU driver open for them.

namespace linksurvey::runner {
namespace {

/// Keeps mpirun on this node whatever Slurm has allocated, and lets it work as root and with no PATH, as in
/// an epilog. Variables instead of options, because each MPI ignores the others'. The shell sets them,
/// because setenv is unsafe once there are threads.
constexpr const char* mpirun_environment =
    "unset HYDRA_HOST_FILE HYDRA_LAUNCHER_EXTRA_ARGS UCX_NET_DEVICES; "
    "export PATH HOME=\"${HOME-/tmp}\" HWLOC_COMPONENTS=-opencl,-gl,-cuda,-nvml "
    // Open MPI
    "OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_pml=ob1 "
    "OMPI_MCA_btl=^openib,ofi,uct,usnic,tcp,smcuda "
    // Its version 4
    "OMPI_MCA_plm=isolated OMPI_MCA_ras=^slurm OMPI_MCA_rmaps_base_oversubscribe=1 "
    "OMPI_MCA_hwloc_base_binding_policy=none "
    // Its version 5
    "PRTE_MCA_plm=^slurm PRTE_MCA_ras=^slurm PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe "
    "PRTE_MCA_hwloc_default_binding_policy=none "
    // MPICH
    "HYDRA_RMK=user HYDRA_LAUNCHER=fork HYDRA_BOOTSTRAP=fork HYDRA_USE_LOCALHOST=1 HYDRA_IFACE=lo "
    "UCX_TLS=self,sm; ";

/// First without the site's interface, which may be down: Open MPI 4 on the loopback, and 5, which refuses
/// that, on any. Both refuse where the site's own files exclude interfaces. So then as the site has it, and
/// not quietly, so that mpirun can say what is wrong.
constexpr std::array attempts{
    "OMPI_MCA_oob_tcp_if_include=lo PRTE_MCA_oob_tcp_if_include= OMPI_MCA_orte_execute_quiet=1", ""};

/// MPICH's launcher kills every rank as soon as one crashes. This shell around a rank keeps the news from it
/// for a second, in which the others record whose GPU it was.
constexpr const char* rank_shell =
    R"(/bin/sh -c 'trap : INT TERM USR1; "$@"; status=$?; [ $status -le 128 ] || sleep 1; exit $status' sh)";

/// Saving takes a moment, and rank 0 waits five seconds for reports.
constexpr double stop_seconds = 10;

std::string own_command_line() {
  std::ifstream file("/proc/self/cmdline", std::ios::binary);
  std::string line = shell_word(std::filesystem::read_symlink("/proc/self/exe").string());
  std::string argument;
  for (std::getline(file, argument, '\0'); std::getline(file, argument, '\0');)
    line += " " + shell_word(argument);
  return line;
}

/// The launcher that this was built against comes first: another MPI's would start lone ranks.
std::string mpirun() {
  return shell_word(access(LINKSURVEY_MPIEXEC, X_OK) == 0 ? LINKSURVEY_MPIEXEC : "mpirun");
}

/// Returns the command's exit status, or -1. A stop signal goes on to the ranks.
int run_launcher(const std::string& command) {
  const std::string script = mpirun_environment + command;
  std::fflush(nullptr);
  const pid_t launcher = fork();
  if (launcher == 0) {
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    execl("/bin/sh", "sh", "-c", script.c_str(), nullptr);
    _exit(EXIT_FAILURE);
  }
  // On SIGTERM, Open MPI's launcher kills the ranks within a second. Others hand on only that signal.
  const int passed_on = mpi_library_version().starts_with("Open MPI") ? SIGUSR1 : SIGTERM;
  int status = -1;
  std::optional<WaitClock> stopping;
  for (WaitClock waited; launcher > 0 && waitpid(launcher, &status, WNOHANG) == 0;) {
    if (stop_requested() && (!stopping || stopping->seconds() > stop_seconds)) {
      kill(launcher, stopping ? SIGTERM : passed_on);
      stopping.emplace();
    }
    sleep_seconds(poll_interval(waited.seconds()));
  }
  return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

/// An earlier file may be there, which --force was to replace.
bool holds_run(const std::filesystem::path& survey, const std::string& run) {
  bool found = false;
  try {
    store::read_survey(survey, store::Detail::figures,
                       [&](NodeResult&& node) { found |= node.node.run == run; });
  } catch (const InputError&) {
    return false;
  }
  return found;
}

}  // namespace

int survey_on_own_ranks(const RankTask& task, int ranks) {
  const NodeRecord& node = task.node.identity;
  catch_stop_signals();
  const std::filesystem::path part = store::part_path(task.output, node);
  for (const char* variables : attempts) {
    const int status =
        run_launcher(fmt::format("LINKSURVEY_OWN_RANKS={} {} exec {} -n {} {} {}", shell_word(node.run),
                                 variables, mpirun(), ranks, rank_shell, own_command_line()));
    if (holds_run(task.output, node.run)) return task.conclude(task.output);
    if (status == exit_unusable) return status;  // A rank has said why
    if (std::filesystem::exists(part)) {
      store::SurveyWriter writer(task.output, task.replace_output);
      writer.append(store::read_part(part));
      writer.expect({node.name});
      writer.commit();
      return task.conclude(task.output);
    }
    if (status == exit_incomplete || stop_requested()) return exit_incomplete;
  }
  throw InputError(
      fmt::format("this node has {} GPUs and mpirun does not start: load an MPI module, or use srun", ranks));
}

}  // namespace linksurvey::runner
