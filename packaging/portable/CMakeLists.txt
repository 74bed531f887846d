# The same objects as bin/rdmascope, linked into one file that needs no library at run time.
# RDMASCOPE_STATIC_LIBRARIES is the output of build-libraries.
add_executable(rdmascope_static EXCLUDE_FROM_ALL $<TARGET_OBJECTS:rdmascope> header_libraries.cpp
               no_shared_objects.cpp)
set_target_properties(rdmascope_static PROPERTIES UNITY_BUILD OFF)
add_dependencies(rdmascope_static analyzer)
target_include_directories(rdmascope_static PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

# The functions that the analyzer would look up in libibverbs.so.
file(GLOB_RECURSE capture_sources ${PROJECT_SOURCE_DIR}/analyzer/capture/*.cpp)
set(verbs "")
foreach(source IN LISTS capture_sources)
  file(READ ${source} text)
  string(REGEX MATCHALL "\"ibv_[a-z0-9_]+\"" names "${text}")
  if(names)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
    list(APPEND verbs ${names})
  endif()
endforeach()
list(REMOVE_DUPLICATES verbs)
list(TRANSFORM verbs REPLACE "\"(.*)\"" "VERB(\\1)\n")
list(JOIN verbs "" verbs)
file(CONFIGURE OUTPUT verbs.inc CONTENT "${verbs}")

pkg_check_modules(archived REQUIRED QUIET libibverbs libzstd liblz4 liblzma libevent_extra
                  libevent_core)
file(GLOB archives ${RDMASCOPE_STATIC_LIBRARIES}/*.a
     ${CMAKE_SYSROOT}/usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/libabsl_*.a)
target_link_libraries(rdmascope_static PRIVATE -Wl,--start-group $<TARGET_FILE:analyzer> ${archives}
                      -lboost_program_options -lbz2 ${archived_STATIC_LIBRARIES} -Wl,--end-group)
set_property(TARGET rdmascope_static APPEND PROPERTY LINK_DEPENDS $<TARGET_FILE:analyzer>)
target_link_options(rdmascope_static PRIVATE -static-pie -s -Wl,--undefined=verbs_provider_all
                    -Wl,--wrap=dlopen,--wrap=dlsym)
