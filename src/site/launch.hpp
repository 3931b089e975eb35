#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "settings.hpp"

// Builds the srun or mpirun command that starts one rank for each GPU of a job.

namespace linksurvey::site {

/// The MPI library that the ranks will load, and the means that Slurm has to start it.
struct MpiSetup {
  std::string version;               ///< Empty if the machine has no MPI library
  std::filesystem::path library;     ///< Its file, where that is known
  std::vector<std::string> plugins;  ///< The values that srun's --mpi accepts
  std::filesystem::path slurm_pmi2;  ///< Slurm's libpmi2, or empty if it is not installed
};

struct Launch {
  enum class Launcher : std::uint8_t { none, srun, mpirun };

  Launcher launcher = Launcher::none;
  std::string plugin;  ///< srun's --mpi
  bool hydra = false;  ///< mpirun is MPICH's Hydra, which has its own host file format
  Variables variables;
  std::string note;  ///< For the user: why the launcher is not the one that the settings ask for
};

/// Chooses how the ranks are started. It is srun, unless the settings ask for mpirun or srun cannot start
/// this MPI library. Without an MPI library there is no launcher. Throws InputError if the settings name a
/// plugin that cannot work.
Launch choose_launch(const Settings& settings, const MpiSetup& mpi);

/// The same, for the MPI library of this machine. It tells the user if it cannot use the launcher that was
/// asked for.
Launch choose_launch(const Context& context, const Settings& settings);

/// Returns srun with the options that every job step has. Such a step may share nodes with other steps, goes
/// on if a node fails, and is not bound to cores. It does not inherit the job's request for tasks and GPUs.
Command srun_command();

/// The launcher command for one rank on every GPU of these nodes. The caller appends the program and its
/// arguments. This may write `host_file`.
Command launch_on_all(const Launch& launch, const std::vector<AllocatedNode>& nodes, bool slurm_manages_gpus,
                      const std::filesystem::path& host_file);

}  // namespace linksurvey::site
