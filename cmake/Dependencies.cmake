find_package(Threads REQUIRED)
find_package(HDF5 1.10.2 REQUIRED COMPONENTS C)
find_package(ZLIB REQUIRED)
find_package(Iconv REQUIRED)

# Not through pkg-config: hwloc.pc asks for the development files of libraries that it only loads.
find_path(HWLOC_INCLUDE_DIR hwloc.h HINTS ENV HWLOC_ROOT PATH_SUFFIXES include REQUIRED)
find_library(HWLOC_LIBRARY hwloc HINTS ENV HWLOC_ROOT PATH_SUFFIXES lib REQUIRED)
add_library(hwloc::hwloc UNKNOWN IMPORTED)
set_target_properties(hwloc::hwloc PROPERTIES IMPORTED_LOCATION ${HWLOC_LIBRARY}
                                              INTERFACE_INCLUDE_DIRECTORIES ${HWLOC_INCLUDE_DIR})

# Static where there is such a build, so that compute nodes do not need them.
function(static_library name header)
  find_path(${name}_INCLUDE_DIR ${header} REQUIRED)
  find_library(${name}_LIBRARY NAMES lib${name}.a ${name} NAMES_PER_DIR REQUIRED)
  add_library(static::${name} UNKNOWN IMPORTED)
  set_target_properties(static::${name} PROPERTIES IMPORTED_LOCATION ${${name}_LIBRARY}
                                                   INTERFACE_INCLUDE_DIRECTORIES ${${name}_INCLUDE_DIR})
endfunction()

static_library(md sha2.h)
static_library(pugixml pugixml.hpp)

# These are used header-only, so that compute nodes need nothing but hwloc and HDF5.
function(header_library name header)
  find_path(${name}_INCLUDE_DIR ${header} REQUIRED)
  add_library(headers::${name} INTERFACE IMPORTED)
  target_include_directories(headers::${name} INTERFACE ${${name}_INCLUDE_DIR})
  target_compile_definitions(headers::${name} INTERFACE ${ARGN})
endfunction()

header_library(boost boost/math/distributions/students_t.hpp)
header_library(cereal cereal/cereal.hpp)
header_library(cli11 CLI/CLI.hpp)
header_library(fmt fmt/format.h FMT_HEADER_ONLY)
target_include_directories(headers::fmt INTERFACE ${PROJECT_SOURCE_DIR}/src/support/fmt)
header_library(json nlohmann/json.hpp)
header_library(toml toml++/toml.h TOML_HEADER_ONLY=1)
