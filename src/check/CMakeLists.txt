linksurvey_module(check USES results LIBRARIES Threads::Threads)
