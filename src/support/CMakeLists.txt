linksurvey_module(support LIBRARIES Iconv::Iconv headers::toml)
target_link_libraries(linksurvey_support PUBLIC headers::fmt Threads::Threads)
target_compile_definitions(linksurvey_support PRIVATE LINKSURVEY_VERSION="${PROJECT_VERSION}")
