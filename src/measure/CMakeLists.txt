linksurvey_module(measure USES model)
