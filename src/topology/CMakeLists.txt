linksurvey_module(topology USES model LIBRARIES PkgConfig::HWLOC)
