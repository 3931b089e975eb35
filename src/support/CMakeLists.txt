linksurvey_module(support LIBRARIES Iconv::Iconv headers::toml static::md)
target_link_libraries(linksurvey_support PUBLIC headers::fmt Threads::Threads)

set(version_header ${CMAKE_CURRENT_BINARY_DIR}/build_version.hpp)
set(write_version ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR} -DRELEASE=${PROJECT_VERSION}
                  -DOUTPUT=${version_header} -P ${PROJECT_SOURCE_DIR}/cmake/Version.cmake)
execute_process(COMMAND ${write_version})  # For the linter, which configures and does not build
add_custom_target(build_version COMMAND ${write_version} BYPRODUCTS ${version_header} COMMENT "Reading the commit")
add_dependencies(linksurvey_support build_version)
set_source_files_properties(version.cpp PROPERTIES INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})
