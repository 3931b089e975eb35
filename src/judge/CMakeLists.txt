linksurvey_module(judge USES model config)
