linksurvey_module(model)
target_link_libraries(linksurvey_model PUBLIC headers::fmt headers::cereal Threads::Threads)
