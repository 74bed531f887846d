add_library(analyzer_headers INTERFACE)
target_include_directories(analyzer_headers INTERFACE . ${PROJECT_BINARY_DIR}/generated)
target_link_libraries(analyzer_headers INTERFACE fmt::fmt nlohmann_json::nlohmann_json
                      absl::flat_hash_map absl::flat_hash_set absl::btree absl::inlined_vector
                      absl::node_hash_map absl::strings Boost::headers
                      PkgConfig::pcap PkgConfig::isal PkgConfig::zstd PkgConfig::lz4 PkgConfig::toml
                      PkgConfig::lzma BZip2::BZip2 Threads::Threads)

if(RDMASCOPE_TESTS)
  target_compile_definitions(analyzer_headers INTERFACE RDMASCOPE_CHECK_INVARIANTS)
endif()

# The code that every RDMA packet passes through.
add_library(packet_path OBJECT)
rdmascope_add_folders(packet_path track/engine track/rc track/traffic)
target_link_libraries(packet_path PRIVATE analyzer_headers)

add_library(rules OBJECT)
rdmascope_add_folders(rules rules)
rdmascope_list_files(rule_catalog Rule rules rules/catalog)
target_link_libraries(rules PRIVATE analyzer_headers)

add_library(analyzer STATIC $<TARGET_OBJECTS:packet_path> $<TARGET_OBJECTS:rules>)
rdmascope_add_folders(analyzer . EXCEPT packet_path rules)
target_link_libraries(analyzer PUBLIC analyzer_headers ${CMAKE_DL_LIBS})

# Only the header is needed to build. The library is loaded when an RDMA device is named.
find_file(VERBS_HEADER infiniband/verbs.h)
if(NOT VERBS_HEADER)
  rdmascope_leave_out("Capture on RDMA devices" "it needs infiniband/verbs.h (on Debian, libibverbs-dev)")
endif()

if(CMAKE_BUILD_TYPE STREQUAL Release AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # Calls between the trackers' small steps cost as much as the steps, and a wide load of members
  # that were just stored one by one stalls.
  target_compile_options(packet_path PRIVATE --param=max-inline-insns-auto=150
                         --param=inline-unit-growth=100 -fno-tree-vectorize)
  # Rules run once a capture, and take longer to optimise than they ever run.
  target_compile_options(rules PRIVATE -O1)
endif()

file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/version.h CONTENT
     "#pragma once\nnamespace rdmascope {\ninline constexpr char version[] = \"${PROJECT_VERSION}\";\n}\n")

include(report/assets.cmake)
