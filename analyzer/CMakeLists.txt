find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(absl REQUIRED)
pkg_check_modules(analyzer_libraries REQUIRED IMPORTED_TARGET GLOBAL
                  libpcap libisal libzstd liblz4 tomlplusplus)

add_library(analyzer STATIC)
rdmascope_add_folders(analyzer .)
rdmascope_list_files(rule_catalog Rule rules rules/catalog)
target_include_directories(analyzer PUBLIC . ${PROJECT_BINARY_DIR}/generated)
target_link_libraries(analyzer PUBLIC fmt::fmt nlohmann_json::nlohmann_json absl::flat_hash_map
                      absl::flat_hash_set absl::btree absl::inlined_vector absl::strings
                      PkgConfig::analyzer_libraries Threads::Threads)

file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/version.h CONTENT
     "#pragma once\nnamespace rdmascope {\ninline constexpr char version[] = \"${PROJECT_VERSION}\";\n}\n")

include(report/assets.cmake)

if(CMAKE_UNITY_BUILD AND CMAKE_BUILD_TYPE STREQUAL Release AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  set(units ${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/analyzer.dir/Unity)
  # Calls between the trackers' small steps cost as much as the steps, and a wide load of members
  # that were just stored one by one stalls.
  set_source_files_properties(${units}/unity_${rdmascope_hot_group}_cxx.cxx PROPERTIES COMPILE_OPTIONS
                              "--param=max-inline-insns-auto=150;--param=inline-unit-growth=100;-fno-tree-vectorize")
  # Rules run once a capture, and take longer to optimise than they ever run.
  set_source_files_properties(${units}/unity_analyzer_rules_cxx.cxx PROPERTIES COMPILE_OPTIONS -O1)
endif()
