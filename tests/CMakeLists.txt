find_package(GTest REQUIRED)
find_path(RAPIDCHECK_INCLUDE_DIR rapidcheck.h REQUIRED)
find_library(RAPIDCHECK_LIBRARY rapidcheck REQUIRED)

# tests/<module>/*.cpp become one program, test_<module>.
foreach(module ${LINKSURVEY_MODULES})
  file(GLOB sources CONFIGURE_DEPENDS ${module}/*.cpp)
  if(NOT sources)
    continue()
  endif()
  add_executable(test_${module} ${sources})
  target_include_directories(test_${module} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_include_directories(test_${module} SYSTEM PRIVATE ${RAPIDCHECK_INCLUDE_DIR})
  target_compile_definitions(test_${module} PRIVATE LINKSURVEY_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  target_link_libraries(test_${module} PRIVATE linksurvey_${module} GTest::gmock_main ${RAPIDCHECK_LIBRARY})
  # The tests' own time is all in compiling them.
  target_compile_options(test_${module} PRIVATE -O0)
  linksurvey_warnings(test_${module})
  add_test(NAME ${module} COMMAND test_${module})
  set_tests_properties(${module} PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1" TIMEOUT 300)
  include(${CMAKE_CURRENT_SOURCE_DIR}/${module}/extra.cmake OPTIONAL)
endforeach()

add_subdirectory(fuzz)
