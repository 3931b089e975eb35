linksurvey_module(results USES store LIBRARIES Threads::Threads)
