linksurvey_module(check USES results)
