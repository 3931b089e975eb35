# An object library, because each subcommand's file registers itself and nothing refers to it.
linksurvey_module(cli TYPE OBJECT USES cuda sim runner output LIBRARIES headers::cli11 headers::json)

add_executable(linksurvey)
target_link_libraries(linksurvey PRIVATE linksurvey_cli)
set_target_properties(linksurvey PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
