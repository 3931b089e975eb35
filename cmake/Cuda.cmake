# Sets LINKSURVEY_HAS_CUDA, and NVML_INCLUDE_DIR where nvml.h is found.
set(LINKSURVEY_HAS_CUDA OFF)
if(LINKSURVEY_CUDA)
  find_program(CMAKE_CUDA_COMPILER NAMES $ENV{CUDACXX} nvcc
               HINTS ENV CUDA_HOME ENV CUDA_PATH PATH_SUFFIXES bin PATHS /usr/local/cuda)
endif()

# Code for the first GPU of each family that nvcc knows, which also runs on the family's later GPUs, and PTX of
# the last for GPUs yet to come. CMake's own "all-major" needs 3.23, and misses families newer than that CMake.
function(every_gpu_family answer)
  execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --list-gpu-code OUTPUT_VARIABLE listed)
  string(REGEX MATCHALL "[0-9]+" architectures "${listed}")
  list(SORT architectures COMPARE NATURAL)
  set(chosen "")
  set(last_family "")
  foreach(architecture ${architectures})
    math(EXPR family "${architecture} / 10")
    if(NOT family STREQUAL last_family)
      list(APPEND chosen ${architecture})
    endif()
    set(last_family ${family})
  endforeach()
  list(POP_BACK chosen newest)
  list(TRANSFORM chosen APPEND -real)
  set(${answer} ${chosen} ${newest} PARENT_SCOPE)
endfunction()

if(LINKSURVEY_CUDA AND CMAKE_CUDA_COMPILER)
  set(chosen_by_user "${CMAKE_CUDA_ARCHITECTURES}$ENV{CUDAARCHS}")
  set(CMAKE_CUDA_STANDARD 17)
  set(CMAKE_CUDA_RUNTIME_LIBRARY Static)
  enable_language(CUDA)
  # Only now, because CMake 3.22's test of the compiler rejects architectures that end in -real.
  if(chosen_by_user STREQUAL "")
    every_gpu_family(architectures)
    set(CMAKE_CUDA_ARCHITECTURES ${architectures} CACHE STRING "GPU architectures" FORCE)
  endif()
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
