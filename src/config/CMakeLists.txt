linksurvey_module(config USES model LIBRARIES headers::toml)
