# An object library, because each subcommand's file registers itself and nothing refers to it.
linksurvey_module(cli TYPE OBJECT USES ${LINKSURVEY_MODULES} LIBRARIES headers::cli11 headers::json)
target_compile_definitions(linksurvey_cli PRIVATE LINKSURVEY_VERSION="${PROJECT_VERSION}")
# CLI11 is slow to compile and only this file uses it.
set_source_files_properties(main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_executable(linksurvey)
target_link_libraries(linksurvey PRIVATE linksurvey_cli)
set_target_properties(linksurvey PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
