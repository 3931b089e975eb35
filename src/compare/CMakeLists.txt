linksurvey_module(compare USES check)
