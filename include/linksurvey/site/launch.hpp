#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace linksurvey::site {

struct Launch {
  std::string launcher;  ///< srun or mpirun
  std::string plugin;    ///< srun's --mpi
  bool hydra = false;    ///< mpirun is MPICH's, which has its own form of host file
  std::string note;
};

/// How to start ranks of the MPI library that gives this version, where `srun --mpi=list` printed
/// `plugin_list`. `wanted` may leave its plugin empty. Throws InputError where it cannot work.
Launch choose_launch(const Launch& wanted, std::string_view mpi_version, std::string_view plugin_list);

struct AllocatedNode {
  std::string name;
  int gpus = 0;
};

/// The nodes with GPUs in `scontrol --details show job`. An exclusive job has every GPU of its nodes, however
/// many it asked for. Throws InputError if there are none.
std::vector<AllocatedNode> parse_allocation(std::string_view job, int unmanaged_gpus);

}  // namespace linksurvey::site
