target_include_directories(test_host PRIVATE ${PROJECT_SOURCE_DIR}/src/host)
