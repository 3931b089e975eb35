# The tests reach into the module, to corrupt a buffer on purpose.
if(LINKSURVEY_HAS_CUDA)
  target_sources(test_cuda PRIVATE backend/cuda/with_toolkit/buffer_test.cpp
                 backend/cuda/with_toolkit/chase_flow_test.cpp backend/cuda/with_toolkit/runtime_test.cpp)
  target_link_libraries(test_cuda PRIVATE CUDA::cudart_static)
  if(NVML_INCLUDE_DIR)
    target_sources(test_cuda PRIVATE backend/cuda/with_toolkit/nvml_test.cpp)
    target_include_directories(test_cuda SYSTEM PRIVATE ${NVML_INCLUDE_DIR})
  endif()
endif()
target_link_libraries(test_cuda PRIVATE linksurvey_sim)
