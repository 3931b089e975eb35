linksurvey_module(cluster USES model LIBRARIES MPI::MPI_C)
target_compile_definitions(linksurvey_cluster PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX
                           LINKSURVEY_MPIEXEC="${MPIEXEC_EXECUTABLE}")
