# The tests reach into the module, to corrupt a buffer on purpose.
if(LINKSURVEY_HAS_CUDA)
  target_sources(test_cuda PRIVATE backend/cuda/with_toolkit/buffer_test.cpp)
  target_link_libraries(test_cuda PRIVATE CUDA::cudart_static)
endif()
target_link_libraries(test_cuda PRIVATE linksurvey_sim)
