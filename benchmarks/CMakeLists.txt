# Each compiled benchmark declares itself in a .cmake file beside its source.
file(GLOB benchmarks CONFIGURE_DEPENDS *.cmake)
foreach(benchmark ${benchmarks})
  include(${benchmark})
endforeach()
