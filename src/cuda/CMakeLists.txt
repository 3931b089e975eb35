if(LINKSURVEY_HAS_CUDA)
  linksurvey_module(cuda USES measure topology evidence host LIBRARIES CUDA::cudart_static
                    SOURCES local_machine.cpp gpus.cpp cuda_device.cpp runtime.cpp buffer.cpp feeder.cpp
                            copy_flow.cpp pipeline_flow.cpp kernels.cu)
  # Pageable memory is patterned and checked by the CPU, in loops that -O2 leaves unvectorised.
  target_compile_options(linksurvey_cuda PRIVATE "$<$<AND:$<CONFIG:Release>,$<COMPILE_LANGUAGE:CXX>>:-O3>")
else()
  linksurvey_module(cuda USES measure topology evidence SOURCES local_machine.cpp no_toolkit.cpp)
endif()
