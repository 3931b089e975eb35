linksurvey_module(survey USES measure cluster store)
