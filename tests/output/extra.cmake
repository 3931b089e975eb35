target_sources(test_output PRIVATE store/results.cpp)
