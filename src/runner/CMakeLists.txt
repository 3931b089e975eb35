linksurvey_module(runner USES measure store LIBRARIES ${CMAKE_DL_LIBS})
target_compile_definitions(linksurvey_runner PRIVATE LINKSURVEY_SITE_MPI_FOLDER="${LINKSURVEY_SITE_MPI_FOLDER}")
