# It is for other machines, so it is installed even where the plugin cannot be built.
install(FILES rdmascope_annotations.lua DESTINATION ${CMAKE_INSTALL_DATADIR}/rdmascope)

# The tarball for another processor holds no plugin, and this machine's headers must not be found.
if(CMAKE_CROSSCOMPILING AND RDMASCOPE_STATIC_LIBRARIES)
  return()
endif()
pkg_check_modules(wireshark QUIET IMPORTED_TARGET wireshark>=4.0)
find_path(wiretap_headers wiretap/wtap.h HINTS ${wireshark_INCLUDE_DIRS} NO_CACHE)
if(NOT wireshark_FOUND OR NOT wiretap_headers)
  rdmascope_leave_out("The Wireshark plugin" "it needs the headers of Wireshark 4.0 or later "
                      "(on Debian, libwireshark-dev, libwiretap-dev and libglib2.0-dev)")
  return()
endif()

add_library(rdmascope_plugin MODULE)
rdmascope_add_folders(rdmascope_plugin .)
set_target_properties(rdmascope_plugin PROPERTIES PREFIX "" OUTPUT_NAME rdmascope)
target_include_directories(rdmascope_plugin PRIVATE .)
target_link_libraries(rdmascope_plugin PRIVATE analyzer PkgConfig::wireshark)
target_link_options(rdmascope_plugin PRIVATE -Wl,--exclude-libs,ALL)

# Wireshark looks in a folder named after its major and minor version.
string(REGEX MATCH "^[0-9]+\\.[0-9]+" wireshark_series ${wireshark_VERSION})
# Debian's library folder is named after the architecture, which CMake only knows under /usr.
file(RELATIVE_PATH wireshark_libraries ${wireshark_PREFIX} ${wireshark_LIBDIR})
set(plugin_folder ${wireshark_libraries}/wireshark/plugins)
install(TARGETS rdmascope_plugin LIBRARY DESTINATION ${plugin_folder}/${wireshark_series}/epan
        COMPONENT plugin)
install(FILES rdmascope_linktype_247.lua rdmascope_annotations.lua DESTINATION ${plugin_folder}
        COMPONENT plugin)
install(DIRECTORY profile/ DESTINATION ${CMAKE_INSTALL_DATADIR}/wireshark/profiles/RDMA COMPONENT plugin)
