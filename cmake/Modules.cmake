function(linksurvey_warnings target)
  set(flags -Wall -Wextra -Wshadow -Wno-missing-field-initializers)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # It misfires on std::variant.
    list(APPEND flags -Wno-maybe-uninitialized)
  endif()
  if(LINKSURVEY_WERROR)
    list(APPEND flags -Werror)
  endif()
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:${flags}>")
endfunction()

# Parsing the libraries' headers is most of a file's compile time, so targets share one precompiled copy.
function(linksurvey_precompiled_headers name)
  file(CONFIGURE OUTPUT ${name}.cpp CONTENT "")
  add_library(${name} OBJECT ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
  target_link_libraries(${name} PRIVATE headers::fmt Threads::Threads)
  target_precompile_headers(${name} PRIVATE <algorithm> <bitset> <chrono> <cmath> <filesystem> <fstream> <functional>
                            <map> <memory> <mutex> <numeric> <optional> <ranges> <set> <span> <thread> <variant>
                            <fmt/ranges.h> <fmt_instance.hpp> ${ARGN})
endfunction()
linksurvey_precompiled_headers(common_headers)

# src/<folder> becomes linksurvey_<its last part>. Its include path holds a link to its own headers
# alone, so including a module that is not listed under USES fails to build.
function(linksurvey_module folder)
  cmake_parse_arguments(ARG "" "TYPE" "USES;LIBRARIES;SOURCES" ${ARGN})
  if(NOT ARG_SOURCES)
    file(GLOB_RECURSE ARG_SOURCES CONFIGURE_DEPENDS *.cpp)
  endif()
  if(NOT ARG_TYPE)
    set(ARG_TYPE STATIC)
  endif()
  cmake_path(GET folder FILENAME name)
  cmake_path(GET folder PARENT_PATH parent)
  set(headers ${PROJECT_BINARY_DIR}/include/${name})
  file(MAKE_DIRECTORY ${headers}/linksurvey/${parent})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/include/linksurvey/${folder} ${headers}/linksurvey/${folder} SYMBOLIC)

  set(target linksurvey_${name})
  add_library(${target} ${ARG_TYPE} ${ARG_SOURCES})
  list(TRANSFORM ARG_USES PREPEND linksurvey_)
  target_include_directories(${target} PUBLIC ${headers} PRIVATE .)
  target_link_libraries(${target} PUBLIC ${ARG_USES} PRIVATE ${ARG_LIBRARIES})
  target_precompile_headers(${target} REUSE_FROM common_headers)
  linksurvey_warnings(${target})
endfunction()
