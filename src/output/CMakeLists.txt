linksurvey_module(output USES measure diagnose compare predict LIBRARIES headers::boost headers::json static::pugixml)
