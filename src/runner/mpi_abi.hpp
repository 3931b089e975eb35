#pragma once

#include <cstddef>

#include "mpi_library.hpp"

// The MPI standard fixes the names of functions, but not the types and constants behind them, and a program
// can include only one mpi.h. So the few that the transport needs are declared here for both families. Each
// family promises not to change them while its library keeps its file name.

namespace linksurvey::runner {

inline constexpr int mpi_success = 0;
inline constexpr int mpi_any_tag = -1;
inline constexpr int mpi_thread_funneled = 1;
inline constexpr std::size_t mpi_longest_error = 1024;

/// Open MPI's handles are the addresses of objects in its library.
struct OpenMpiAbi {
  using Handle = void*;

  struct Status {
    int source = 0;
    int tag = 0;
    int error = 0;
    int cancelled = 0;
    std::size_t count = 0;
  };

  explicit OpenMpiAbi(const MpiLibrary& library)
      : world(library.symbol("ompi_mpi_comm_world")),
        byte(library.symbol("ompi_mpi_byte")),
        errors_return(library.symbol("ompi_mpi_errors_return")) {}

  Handle world;
  Handle byte;
  Handle errors_return;
  int any_source = -1;
};

/// The ABI that MPICH shares with Intel MPI, MVAPICH and Cray MPICH. Its handles are fixed numbers.
struct MpichAbi {
  using Handle = int;

  struct Status {
    int count_low = 0;
    int count_high_and_cancelled = 0;
    int source = 0;
    int tag = 0;
    int error = 0;
  };

  explicit MpichAbi(const MpiLibrary& /*library*/) {}

  Handle world = 0x44000000;
  Handle byte = 0x4c00010d;
  Handle errors_return = 0x54000001;
  int any_source = -2;
};

/// One function of a loaded library. Like all of MPI's, it returns an error code.
template <class... Arguments>
struct MpiFunction {
  MpiFunction(const MpiLibrary& library, const char* symbol)
      : name(symbol), address(reinterpret_cast<int (*)(Arguments...)>(library.symbol(symbol))) {}

  const char* name;
  int (*address)(Arguments...);
};

/// A family's constants, and every MPI function that the transport calls.
template <class Abi>
struct MpiInterface : Abi {
  using Handle = typename Abi::Handle;
  using Status = typename Abi::Status;

  explicit MpiInterface(const MpiLibrary& loaded) : Abi(loaded), library(loaded) {}

  MpiLibrary library;
  MpiFunction<int*, char***, int, int*> init_thread{library, "MPI_Init_thread"};
  MpiFunction<Handle, Handle> comm_set_errhandler{library, "MPI_Comm_set_errhandler"};
  MpiFunction<Handle, int*> comm_rank{library, "MPI_Comm_rank"};
  MpiFunction<Handle, int*> comm_size{library, "MPI_Comm_size"};
  MpiFunction<int, char*, int*> error_string{library, "MPI_Error_string"};
  MpiFunction<const void*, int, Handle, int, int, Handle, Handle*> issend{library, "MPI_Issend"};
  MpiFunction<int, int, Handle, int*, Handle*, Status*> improbe{library, "MPI_Improbe"};
  MpiFunction<const Status*, Handle, int*> get_count{library, "MPI_Get_count"};
  MpiFunction<void*, int, Handle, Handle*, Handle*> imrecv{library, "MPI_Imrecv"};
  MpiFunction<Handle*, int*, Status*> test{library, "MPI_Test"};
  MpiFunction<Handle, Handle*> ibarrier{library, "MPI_Ibarrier"};
  MpiFunction<> finalize{library, "MPI_Finalize"};
  MpiFunction<Handle, int> abort{library, "MPI_Abort"};
};

}  // namespace linksurvey::runner
