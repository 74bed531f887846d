option(RDMASCOPE_FUZZ "Build the libFuzzer program, which needs clang; tests/fuzz/run does it" OFF)

add_library(fuzz_harness STATIC)
rdmascope_add_folders(fuzz_harness harness)
target_link_libraries(fuzz_harness PUBLIC test_support)
target_link_libraries(unit_tests PRIVATE fuzz_harness)

if(RDMASCOPE_FUZZ)
  # Only the product's branches should guide the search. Tracing comparisons would take a fifth of
  # the time, to find constants that the seeds already hold.
  foreach(part analyzer packet_path rules)
    target_compile_options(${part} PRIVATE -fsanitize=fuzzer-no-link -fno-sanitize-coverage=trace-cmp)
  endforeach()
  add_executable(fuzz fuzz_main.cpp)
  target_link_libraries(fuzz PRIVATE fuzz_harness)
  target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
endif()
