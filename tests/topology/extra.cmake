target_include_directories(test_topology PRIVATE ${PROJECT_SOURCE_DIR}/src/topology)
