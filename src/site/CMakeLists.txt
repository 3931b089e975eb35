linksurvey_module(site USES support LIBRARIES headers::json)
