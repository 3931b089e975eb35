if(NVML_INCLUDE_DIR)
  target_sources(test_hardware PRIVATE hardware/with_nvml/nvml_test.cpp)
  target_link_libraries(test_hardware PRIVATE fake_nvml)
  # So that it runs in the virtual node too.
  set_target_properties(test_hardware PROPERTIES BUILD_RPATH_USE_ORIGIN ON)
endif()
