#include "linksurvey/runner/process.hpp"

#include <fmt/format.h>
#include <sched.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "linksurvey/support/error.hpp"
#include "linksurvey/support/text.hpp"

namespace linksurvey::runner {
namespace {

std::atomic<bool> stop_flag{false};

std::string first_line(const std::string& path) {
  std::string line;
  std::getline(std::ifstream(path) >> std::ws, line);
  return line;
}

std::string own_command_line() {
  std::ifstream file("/proc/self/cmdline", std::ios::binary);
  std::string line = shell_word(std::filesystem::read_symlink("/proc/self/exe").string());
  std::string argument;
  for (std::getline(file, argument, '\0'); std::getline(file, argument, '\0');)
    line += " " + shell_word(argument);
  return line;
}

/// Keeps mpirun on this node whatever Slurm has allocated, and lets it work as root and with no PATH, as in
/// an epilog. Open MPI 4 reads the OMPI names and Open MPI 5 the PRTE ones. The shell sets them, because
/// setenv is unsafe once there are threads.
constexpr const char* mpirun_environment =
    "export LINKSURVEY_OWN_RANKS=1 OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 "
    "OMPI_MCA_plm=isolated OMPI_MCA_ras=^slurm PRTE_MCA_plm=^slurm PRTE_MCA_ras=^slurm OMPI_MCA_pml=ob1 "
    "OMPI_MCA_btl=^openib,ofi,uct,usnic,tcp,smcuda HWLOC_COMPONENTS=-opencl,-gl,-cuda,-nvml "
    "PATH HOME=\"${HOME-/tmp}\"; ";

}  // namespace

ProcessId this_process() {
  std::error_code unknown;
  const std::string space = std::filesystem::read_symlink("/proc/self/ns/pid", unknown);
  return {getpid(), unknown ? "" : first_line("/proc/sys/kernel/random/boot_id") + space};
}

bool has_died(const ProcessId& process) {
  static const std::string own_space = this_process().pid_space;
  if (own_space.empty() || process.pid_space != own_space) return false;
  if (kill(process.pid, 0) != 0) return errno == ESRCH;
  // The state follows the command's name, which is in brackets and may itself hold any character.
  const std::string stat = first_line(fmt::format("/proc/{}/stat", process.pid));
  const std::size_t name_end = stat.rfind(") ");
  return name_end != std::string::npos && stat[name_end + 2] == 'Z';
}

void catch_stop_signals() {
  struct sigaction action {};
  action.sa_handler = [](int /*signal*/) { stop_flag = true; };
  action.sa_flags = SA_RESTART;
  for (const int signal : {SIGTERM, SIGINT, SIGUSR1}) sigaction(signal, &action, nullptr);
}

bool stop_requested() { return stop_flag; }

void request_stop() { stop_flag = true; }

void widen_affinity() {
  std::array<cpu_set_t, 8> every_cpu{};
  std::memset(every_cpu.data(), 0xff, sizeof(every_cpu));
  sched_setaffinity(0, sizeof(every_cpu), every_cpu.data());
}

std::string node_name() {
  if (std::string name = environment("SLURMD_NODENAME"); !name.empty()) return name;
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  const std::string_view name(host.data());
  return std::string(name.substr(0, name.find('.')));
}

void restart_under_mpirun(int ranks) {
  // The launcher that this was built against comes first: another MPI's would start lone ranks.
  const std::string mpirun = access(LINKSURVEY_MPIEXEC, X_OK) == 0 ? LINKSURVEY_MPIEXEC : "mpirun";
  std::fflush(nullptr);
  // It is run quietly below, so as not to bury the verdict. This trial lets it say why it cannot start.
  if (std::system(
          (mpirun_environment + shell_word(mpirun) + " --bind-to none -n 1 true </dev/null").c_str()) == 0) {
    const std::string command =
        fmt::format("{}OMPI_MCA_orte_execute_quiet=1 exec {} --oversubscribe --bind-to none -n {} {}",
                    mpirun_environment, shell_word(mpirun), ranks, own_command_line());
    execl("/bin/sh", "sh", "-c", command.c_str(), nullptr);
  }
  throw InputError(
      fmt::format("this node has {} GPUs and mpirun does not start: load an MPI module, or use srun", ranks));
}

bool is_own_rank() { return !environment("LINKSURVEY_OWN_RANKS").empty(); }

}  // namespace linksurvey::runner
