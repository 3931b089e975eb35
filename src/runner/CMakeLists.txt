linksurvey_module(runner USES measure store LIBRARIES MPI::MPI_C)
target_compile_definitions(linksurvey_runner PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX
                           LINKSURVEY_MPIEXEC="${MPIEXEC_EXECUTABLE}")
