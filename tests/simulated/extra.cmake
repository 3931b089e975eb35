# The fair sharing is tested directly, through its private header.
target_include_directories(test_simulated PRIVATE ${PROJECT_SOURCE_DIR}/src/simulated)
