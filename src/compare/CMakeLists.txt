linksurvey_module(compare USES check LIBRARIES headers::boost)
