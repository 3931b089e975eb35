linksurvey_module(predict USES results)
