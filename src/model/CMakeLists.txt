linksurvey_module(model LIBRARIES Iconv::Iconv)
target_link_libraries(linksurvey_model PUBLIC headers::fmt headers::cereal Threads::Threads)
