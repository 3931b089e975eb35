linksurvey_module(check USES results LIBRARIES headers::boost Threads::Threads)
