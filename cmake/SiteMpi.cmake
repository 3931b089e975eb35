# The program is not linked with MPI: it loads a library when a launcher starts it. If a site's MPI module is
# loaded during the build, its folder is recorded, so that srun works later without that module. The system's own
# MPI is not recorded, because a module that is loaded later should take its place.
option(LINKSURVEY_SITE_MPI "Record the folder of the MPI module that is loaded now" ON)
set(LINKSURVEY_SITE_MPI_FOLDER "")
if(LINKSURVEY_SITE_MPI)
  find_package(MPI QUIET COMPONENTS C)
  foreach(library IN LISTS MPI_C_LIBRARIES)
    file(REAL_PATH ${library} library)
    if(library MATCHES "/libmpi(ch)?\\.so[.0-9]*$" AND NOT library MATCHES "^(/usr)?/lib(64)?(/[^/]+-linux-gnu)?/[^/]+$")
      cmake_path(GET library PARENT_PATH LINKSURVEY_SITE_MPI_FOLDER)
      message(STATUS "Under srun, the program will load the MPI library in ${LINKSURVEY_SITE_MPI_FOLDER}")
    endif()
  endforeach()
endif()
