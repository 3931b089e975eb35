linksurvey_module(store USES model LIBRARIES HDF5::HDF5 ZLIB::ZLIB headers::json)
