linksurvey_module(site USES runner output LIBRARIES headers::json ${CMAKE_DL_LIBS})
