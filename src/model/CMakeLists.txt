linksurvey_module(model USES support)
target_link_libraries(linksurvey_model PUBLIC headers::cereal)
