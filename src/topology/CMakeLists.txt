linksurvey_module(topology USES model LIBRARIES hwloc::hwloc)
