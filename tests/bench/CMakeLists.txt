add_executable(bench_generate generate.cpp)
target_link_libraries(bench_generate PRIVATE test_support)

add_executable(bench_baseline baseline.cpp)
target_link_libraries(bench_baseline PRIVATE PkgConfig::pcap)

add_executable(bench_storage storage.cpp)
target_link_libraries(bench_storage PRIVATE test_support)

add_executable(bench_stages stages.cpp)
target_link_libraries(bench_stages PRIVATE analyzer)

add_custom_target(bench_tools DEPENDS bench_generate bench_baseline bench_storage bench_stages)
