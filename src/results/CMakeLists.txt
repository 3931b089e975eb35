linksurvey_module(results USES store)
