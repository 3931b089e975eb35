cmake_minimum_required(VERSION 3.22)
project(linksurvey VERSION 1.1.0 LANGUAGES C CXX
        DESCRIPTION "Surveys host-to-GPU bandwidth across a cluster")

option(LINKSURVEY_CUDA "Build the CUDA device where a toolkit is found" ON)
option(LINKSURVEY_TESTS "Build the tests and benchmarks" OFF)
option(LINKSURVEY_WERROR "Treat compiler warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(Dependencies)
include(Cuda)
include(SiteMpi)
include(Modules)

add_subdirectory(src)
include(Install)

if(LINKSURVEY_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(benchmarks)
endif()
