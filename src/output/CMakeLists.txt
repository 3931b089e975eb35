linksurvey_module(output USES measure check compare predict LIBRARIES headers::boost headers::json static::pugixml)
