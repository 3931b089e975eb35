linksurvey_module(output USES measure check compare predict LIBRARIES headers::json static::pugixml)
