find_package(GTest REQUIRED)
find_path(RAPIDCHECK_INCLUDE_DIR rapidcheck.h REQUIRED)
find_library(RAPIDCHECK_LIBRARY rapidcheck REQUIRED)

# The tests' own time is all in compiling them.
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-O0>)
linksurvey_precompiled_headers(test_headers <gmock/gmock.h>)
target_link_libraries(test_headers PRIVATE GTest::gmock)

# tests/<folder>/*.cpp become one program, test_<module>, which also sees the module's private headers.
foreach(folder ${LINKSURVEY_MODULES})
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  if(NOT sources)
    continue()
  endif()
  cmake_path(GET folder FILENAME module)
  add_executable(test_${module} ${sources})
  target_include_directories(test_${module} PRIVATE . ${PROJECT_SOURCE_DIR}/src/${folder})
  target_include_directories(test_${module} SYSTEM PRIVATE ${RAPIDCHECK_INCLUDE_DIR})
  target_compile_definitions(test_${module} PRIVATE LINKSURVEY_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  target_link_libraries(test_${module} PRIVATE linksurvey_${module} GTest::gmock_main ${RAPIDCHECK_LIBRARY})
  target_precompile_headers(test_${module} REUSE_FROM test_headers)
  linksurvey_warnings(test_${module})
  add_test(NAME ${module} COMMAND test_${module})
  # The time limit only ends a hang. It is long because a sanitized test may get little of a busy machine.
  set_tests_properties(${module} PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1" TIMEOUT 1800)
  include(${CMAKE_CURRENT_SOURCE_DIR}/${folder}/extra.cmake OPTIONAL)
endforeach()

add_subdirectory(fuzz)
if(NVML_INCLUDE_DIR)
  add_subdirectory(standin)
endif()
