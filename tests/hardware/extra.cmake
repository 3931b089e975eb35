# The tests link a fake NVML under the real one's name, so dlopen finds it loaded, whatever is installed.
if(NVML_INCLUDE_DIR)
  set(folder ${CMAKE_CURRENT_LIST_DIR}/fake_nvml)
  add_library(fake_nvml SHARED ${folder}/fake_nvml.cpp)
  set_target_properties(fake_nvml PROPERTIES OUTPUT_NAME nvidia-ml SOVERSION 1
                        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/fake_nvml)
  target_include_directories(fake_nvml SYSTEM PUBLIC ${NVML_INCLUDE_DIR})
  linksurvey_warnings(fake_nvml)
  target_sources(test_hardware PRIVATE ${folder}/nvml_test.cpp)
  target_link_libraries(test_hardware PRIVATE fake_nvml)
  # Unlike RUNPATH, RPATH comes before LD_LIBRARY_PATH, where a real driver may be.
  target_link_options(test_hardware PRIVATE LINKER:--disable-new-dtags)
endif()
