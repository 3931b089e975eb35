linksurvey_module(backend/sim USES measure hardware)
# Fused multiply-adds would make a scenario's figures depend on the processor.
target_compile_options(linksurvey_sim PRIVATE -ffp-contract=off)
