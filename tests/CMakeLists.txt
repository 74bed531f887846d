find_package(doctest REQUIRED)
find_library(RAPIDCHECK rapidcheck REQUIRED)

add_library(test_support STATIC)
rdmascope_add_folders(test_support support)
target_include_directories(test_support PUBLIC .)
target_link_libraries(test_support PUBLIC analyzer)

add_executable(unit_tests unit_main.cpp)
rdmascope_add_folders(unit_tests base capture wire track rules report run)
target_link_libraries(unit_tests PRIVATE test_support doctest::doctest ${RAPIDCHECK})

if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/fuzz/CMakeLists.txt)
  add_subdirectory(fuzz)
endif()
