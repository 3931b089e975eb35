# Sets LINKSURVEY_HAS_CUDA, and NVML_INCLUDE_DIR where nvml.h is found.
set(LINKSURVEY_HAS_CUDA OFF)
if(LINKSURVEY_CUDA)
  find_program(CMAKE_CUDA_COMPILER NAMES $ENV{CUDACXX} nvcc
               HINTS ENV CUDA_HOME ENV CUDA_PATH PATH_SUFFIXES bin PATHS /usr/local/cuda)
endif()

if(LINKSURVEY_CUDA AND CMAKE_CUDA_COMPILER)
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    set(CMAKE_CUDA_ARCHITECTURES all-major CACHE STRING "GPU architectures")
  endif()
  set(CMAKE_CUDA_STANDARD 17)
  set(CMAKE_CUDA_RUNTIME_LIBRARY Static)
  enable_language(CUDA)
  find_package(CUDAToolkit 12 REQUIRED)
  set(LINKSURVEY_HAS_CUDA ON)
else()
  message(STATUS "No CUDA toolkit: this build simulates and analyses, and cannot measure")
endif()

find_path(NVML_INCLUDE_DIR nvml.h
          HINTS ${CUDAToolkit_INCLUDE_DIRS} ${PROJECT_SOURCE_DIR}/build/nvml ENV NVML_ROOT
          PATH_SUFFIXES include)
if(LINKSURVEY_HAS_CUDA AND NOT NVML_INCLUDE_DIR)
  message(WARNING "nvml.h not found: replays and other processes on a GPU will be recorded as unknown. "
                  "scripts/quickstart fetches it, or set NVML_INCLUDE_DIR.")
endif()
