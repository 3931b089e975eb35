linksurvey_module(backend/host USES measure hardware)
# Unoptimised kernels would measure the processor instead of the memory, so they are optimised in every build.
set_source_files_properties(kernels.cpp latency_test.cpp PROPERTIES COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON)
