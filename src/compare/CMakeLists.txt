linksurvey_module(compare USES diagnose LIBRARIES headers::boost)
