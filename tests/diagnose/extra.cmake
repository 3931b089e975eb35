target_sources(test_diagnose PRIVATE ${CMAKE_CURRENT_SOURCE_DIR}/check/runs.cpp)
