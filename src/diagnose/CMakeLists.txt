linksurvey_module(diagnose USES check)
