#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "settings.hpp"

// How a job starts the ranks of its step of all nodes.

namespace linksurvey::site {

/// The MPI that the ranks will load, and what Slurm has to start it with.
struct MpiSetup {
  std::string version;               ///< Empty if the machine has no MPI library
  std::filesystem::path library;     ///< Its file, where that is known
  std::vector<std::string> plugins;  ///< Of srun
  std::filesystem::path slurm_pmi2;  ///< Slurm's libpmi2, or empty if it is not installed
};

struct Launch {
  enum class Launcher : std::uint8_t { none, srun, mpirun };

  Launcher launcher = Launcher::none;
  std::string plugin;  ///< srun's --mpi
  bool hydra = false;  ///< mpirun is MPICH's, which has its own form of host file
  Variables variables;
  std::string note;
};

/// Throws InputError where the settings ask for what cannot work.
Launch choose_launch(const Settings& settings, const MpiSetup& mpi);

/// The same for this machine. It says what it had to change.
Launch choose_launch(const Context& context, const Settings& settings);

/// The start of a step's srun command, in an environment that does not hand the job's own request to the
/// step.
Command srun_command();

/// The command that starts a rank on every GPU of the nodes, up to the program. It writes `host_file`.
Command launch_on_all(const Launch& launch, const std::vector<AllocatedNode>& nodes, bool slurm_manages_gpus,
                      const std::filesystem::path& host_file);

}  // namespace linksurvey::site
