linksurvey_module(importer USES model LIBRARIES headers::json)
