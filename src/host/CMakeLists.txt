linksurvey_module(host USES measure topology)
# Unoptimised kernels would measure the processor instead of the memory, so they are optimised in every build.
set_source_files_properties(kernels.cpp PROPERTIES COMPILE_OPTIONS -O2 SKIP_UNITY_BUILD_INCLUSION ON)
