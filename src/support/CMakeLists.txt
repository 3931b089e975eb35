linksurvey_module(support LIBRARIES Iconv::Iconv headers::toml static::md)
target_link_libraries(linksurvey_support PUBLIC headers::fmt Threads::Threads)
target_compile_definitions(linksurvey_support PRIVATE LINKSURVEY_VERSION="${PROJECT_VERSION}")
