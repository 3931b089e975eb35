#include "launch.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>

#include "linksurvey/runner/transport.hpp"
#include "linksurvey/support/error.hpp"
#include "linksurvey/support/staged_file.hpp"
#include "linksurvey/support/text.hpp"

namespace linksurvey::site {
namespace {

/// These variables would pass the job's request for tasks and GPUs on to each step. They are removed, because
/// each step makes its own request.
constexpr auto request_variables = std::to_array<const char*>(
    {"SLURM_NTASKS", "SLURM_NPROCS", "SLURM_NTASKS_PER_NODE", "SLURM_NTASKS_PER_GPU",
     "SLURM_NTASKS_PER_SOCKET", "SLURM_NTASKS_PER_CORE", "SLURM_NTASKS_PER_TRES", "SLURM_CPUS_PER_TASK",
     "SLURM_CPUS_PER_GPU", "SLURM_GPUS", "SLURM_GPUS_PER_NODE", "SLURM_GPUS_PER_TASK",
     "SLURM_GPUS_PER_SOCKET", "SLURM_GPU_BIND", "SLURM_TRES_BIND", "SLURM_TRES_PER_TASK",
     "SLURM_DISTRIBUTION"});

/// The file of the MPI library that this process has loaded, or empty.
std::filesystem::path loaded_mpi_library() {
  Dl_info found{};
  const void* symbol = dlsym(RTLD_DEFAULT, "MPI_Init");
  if (symbol == nullptr || dladdr(symbol, &found) == 0) return {};
  std::error_code unknown;
  return std::filesystem::canonical(found.dli_fname, unknown);
}

/// Looks for Slurm's libpmi2 in the installation that srun belongs to. Returns an empty path if it is not
/// there.
std::filesystem::path find_slurm_pmi2() {
  std::error_code no_srun;
  const std::filesystem::path srun = canonical(find_program("srun"), no_srun);
  if (no_srun) return {};
  const std::filesystem::path prefix = srun.parent_path().parent_path();  // srun is PREFIX/bin/srun
  for (const char* folder : {"lib64", "lib", "lib64/slurm", "lib/x86_64-linux-gnu"}) {
    for (const char* name : {"libpmi2.so", "libpmi2.so.0"}) {
      if (exists(prefix / folder / name)) return prefix / folder / name;
    }
  }
  return {};
}

/// Sets OPAL_PREFIX to the folder in which Open MPI is installed, unless it is set already. An Open MPI that
/// was moved after it was built, such as NVIDIA's HPC-X, needs that variable to find its files. Its mpirun
/// sets it for the ranks, but srun does not.
void add_open_mpi_prefix(const MpiSetup& mpi, Launch& launch) {
  const std::filesystem::path prefix = mpi.library.parent_path().parent_path();
  if (!prefix.empty() && environment("OPAL_PREFIX").empty() && exists(prefix / "share/openmpi"))
    launch.variables["OPAL_PREFIX"] = prefix;
}

/// Returns the value of srun's --mpi that this MPI library needs.
std::string default_plugin(const MpiSetup& mpi) {
  if (mpi.version.starts_with("Open MPI")) return "pmix";
  if (mpi.version.find("CRAY") != std::string::npos) return "cray_shasta";
  return "pmi2";
}

/// Throws InputError if srun lacks the plugin that the user named, or if this MPI library cannot start under
/// it.
void check_plugin(const std::string& plugin, const MpiSetup& mpi) {
  if (std::ranges::count(mpi.plugins, plugin) == 0)
    throw InputError(fmt::format(
        "LINKSURVEY_PMI is {}, but srun has no such plugin: choose one from 'srun --mpi=list'", plugin));
  // Open MPI 3 and 4 can also start under other plugins. Later releases cannot.
  const bool only_pmix = mpi.version.starts_with("Open MPI") && !mpi.version.starts_with("Open MPI v4") &&
                         !mpi.version.starts_with("Open MPI v3");
  if (only_pmix && !plugin.starts_with("pmix")) {
    throw InputError(
        fmt::format("{} starts only under pmix, and LINKSURVEY_PMI is {}: unset it, or use --launcher mpirun",
                    mpi.version, plugin));
  }
}

/// Returns a command with these words, which does not inherit the job's request for tasks and GPUs.
Command without_job_request(std::vector<std::string> words) {
  Command command{.words = std::move(words)};
  for (const char* name : request_variables) command.variables[name] = std::nullopt;
  return command;
}

/// How many GPUs the nodes have: in total, on the largest node, and whether every node has that many.
struct GpuCounts {
  explicit GpuCounts(const std::vector<AllocatedNode>& nodes) {
    for (const AllocatedNode& node : nodes) {
      total += node.gpus;
      most = std::max(most, node.gpus);
    }
    all_alike = total == most * std::ssize(nodes);
  }

  int total = 0;
  int most = 0;
  bool all_alike = false;
};

/// Returns the srun command for one rank on each GPU. If the nodes have different numbers of GPUs, no count
/// per node fits them all, so `host_file` then names the node of each rank.
Command by_srun(const Launch& launch, const std::vector<AllocatedNode>& nodes, bool slurm_manages_gpus,
                const std::filesystem::path& host_file) {
  const GpuCounts gpus(nodes);
  Command command = srun_command();
  command.words.insert(command.words.end(),
                       {"--mpi=" + launch.plugin, fmt::format("--ntasks={}", gpus.total)});
  if (slurm_manages_gpus) command.words.emplace_back("--gpus-per-task=1");
  if (gpus.all_alike) {
    command.words.push_back(fmt::format("--ntasks-per-node={}", gpus.most));
    return command;
  }
  std::string line_for_each_rank;
  for (const AllocatedNode& node : nodes) {
    for (int rank = 0; rank < node.gpus; ++rank) line_for_each_rank += node.name + "\n";
  }
  write_text_file(host_file, line_for_each_rank, /*replace=*/true);
  command.words.emplace_back("--distribution=arbitrary");
  command.variables["SLURM_HOSTFILE"] = host_file;
  // Remove the job's node count, so that the host file alone decides the step's nodes.
  command.variables["SLURM_NNODES"] = std::nullopt;
  command.variables["SLURM_JOB_NUM_NODES"] = std::nullopt;
  return command;
}

/// Returns the mpirun command for one rank on each GPU. It writes `host_file`, which gives the number of
/// ranks on each node.
Command by_mpirun(const Launch& launch, const std::vector<AllocatedNode>& nodes, bool slurm_manages_gpus,
                  const std::filesystem::path& host_file) {
  const GpuCounts gpus(nodes);
  std::string line_for_each_node;
  int gpus_here = 0;
  for (const AllocatedNode& node : nodes) {
    // Hydra reads lines such as "n1:8", and Open MPI reads "n1 slots=8".
    line_for_each_node += fmt::format("{}{}{}\n", node.name, launch.hydra ? ":" : " slots=", node.gpus);
    if (node.name == environment("SLURMD_NODENAME")) gpus_here = node.gpus;
  }
  write_text_file(host_file, line_for_each_node, /*replace=*/true);
  Command command = without_job_request(
      {"mpirun", "--hostfile", host_file, "-n", std::to_string(gpus.total), "--bind-to", "none"});
  // Give every node as many slots as the largest node has GPUs, as in "8(x4)" for four nodes. mpirun uses the
  // lower of this count and the one in the host file, so the host file then decides.
  command.variables["SLURM_TASKS_PER_NODE"] =
      fmt::format("{}(x{})", gpus.most, environment("SLURM_JOB_NUM_NODES"));
  if (!slurm_manages_gpus) return command;

  // Ask for all GPUs of the nodes. mpirun starts a daemon on each node with srun, and that step would
  // otherwise get only as many GPUs as the job asked for. These variables are the only way to pass that srun
  // a request.
  if (gpus.all_alike) {
    command.variables["SLURM_GPUS_PER_TASK"] = std::to_string(gpus.most);
  } else {
    // Hydra starts a daemon on this node too. Open MPI does not, so its step does not get this node's GPUs.
    command.variables["SLURM_GPUS"] = std::to_string(launch.hydra ? gpus.total : gpus.total - gpus_here);
  }
  return command;
}

}  // namespace

Launch choose_launch(const Settings& settings, const MpiSetup& mpi) {
  if (settings.launcher == "srun" && !settings.plugin.empty()) check_plugin(settings.plugin, mpi);
  if (mpi.version.empty())
    return {.note = "no MPI library was found, so each node gets a job step of its own"};

  const bool open_mpi = mpi.version.starts_with("Open MPI");
  // The mpirun of any library other than Open MPI is taken to be MPICH's Hydra.
  Launch launch{.launcher = Launch::Launcher::mpirun, .plugin = settings.plugin, .hydra = !open_mpi};
  if (open_mpi) add_open_mpi_prefix(mpi, launch);
  // `launch` names mpirun until the end of this function, so each early return below chooses mpirun.
  if (settings.launcher == "mpirun") return launch;

  if (launch.plugin.empty()) launch.plugin = default_plugin(mpi);
  if (std::ranges::count(mpi.plugins, launch.plugin) == 0) {
    launch.note = fmt::format(
        "srun has no {} plugin, which this MPI library needs, so mpirun starts the ranks", launch.plugin);
    return launch;
  }
  // Under srun, Intel MPI needs I_MPI_PMI_LIBRARY to name Slurm's PMI library. If the user has not set it,
  // set it to libpmi2, which works only with the pmi2 plugin.
  if (mpi.version.starts_with("Intel") && environment("I_MPI_PMI_LIBRARY").empty()) {
    if (mpi.slurm_pmi2.empty() || launch.plugin != "pmi2") {
      launch.note =
          "Intel MPI needs I_MPI_PMI_LIBRARY under srun, and that is not set, so mpirun starts the ranks";
      return launch;
    }
    launch.variables["I_MPI_PMI_LIBRARY"] = mpi.slurm_pmi2;
  }
  launch.launcher = Launch::Launcher::srun;
  return launch;
}

Launch choose_launch(const Context& context, const Settings& settings) {
  MpiSetup mpi{.version = runner::mpi_library_version()};
  mpi.library = loaded_mpi_library();
  mpi.plugins = context.slurm.mpi_plugins();
  mpi.slurm_pmi2 = find_slurm_pmi2();
  Launch launch = choose_launch(settings, mpi);
  if (!launch.note.empty()) context.say(launch.note);
  return launch;
}

Command srun_command() {
  return without_job_request({"srun", "--overlap", "--no-kill", "--cpu-bind=none", "--export=ALL"});
}

Command launch_on_all(const Launch& launch, const std::vector<AllocatedNode>& nodes, bool slurm_manages_gpus,
                      const std::filesystem::path& host_file) {
  Command command = launch.launcher == Launch::Launcher::srun
                        ? by_srun(launch, nodes, slurm_manages_gpus, host_file)
                        : by_mpirun(launch, nodes, slurm_manages_gpus, host_file);
  for (const auto& [name, value] : launch.variables) command.variables[name] = value;
  // Over TCP, Open MPI 5 aborts every rank that was connected to a dead rank, so healthy nodes would seem to
  // have crashed. This delay lets the launcher end all ranks together first.
  command.variables["OMPI_MCA_opal_abort_delay"] = "5";
  return command;
}

}  // namespace linksurvey::site
