linksurvey_module(simulated USES model config measure topology)
# Fused multiply-adds would make a scenario's figures depend on the processor.
target_compile_options(linksurvey_simulated PRIVATE -ffp-contract=off)
