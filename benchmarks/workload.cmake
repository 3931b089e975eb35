if(LINKSURVEY_HAS_CUDA)
  add_executable(workload workload.cu)
endif()
