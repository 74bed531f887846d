add_executable(rdmascope)
rdmascope_add_folders(rdmascope .)
rdmascope_list_files(command_catalog Command commands commands)
target_include_directories(rdmascope PRIVATE .)
target_link_libraries(rdmascope PRIVATE analyzer Boost::program_options absl::time)

pkg_check_modules(libevent QUIET IMPORTED_TARGET libevent_extra libevent_core)
if(libevent_FOUND)
  target_link_libraries(rdmascope PRIVATE PkgConfig::libevent)
  target_compile_definitions(rdmascope PRIVATE RDMASCOPE_HAS_LIBEVENT)
else()
  rdmascope_leave_out("watch --metrics" "it needs libevent (on Debian, libevent-dev)")
endif()

set(documents ${PROJECT_BINARY_DIR}/share)
file(MAKE_DIRECTORY ${documents})
add_custom_command(
  OUTPUT ${documents}/rdmascope.1 ${documents}/rdmascope ${documents}/_rdmascope
  COMMAND rdmascope generate --format man -o ${documents}/rdmascope.1
  COMMAND rdmascope generate --format bash -o ${documents}/rdmascope
  COMMAND rdmascope generate --format zsh -o ${documents}/_rdmascope
  DEPENDS rdmascope)
add_custom_target(documents ALL DEPENDS ${documents}/rdmascope.1)

install(TARGETS rdmascope)
install(FILES ${documents}/rdmascope.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${documents}/rdmascope DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
# Debian's zsh looks in one folder under /usr and in another under /usr/local.
foreach(folder vendor-completions site-functions)
  install(FILES ${documents}/_rdmascope DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/${folder})
endforeach()
install(FILES ${PROJECT_SOURCE_DIR}/schema/report.schema.json DESTINATION ${CMAKE_INSTALL_DATADIR}/rdmascope)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/examples DESTINATION ${CMAKE_INSTALL_DOCDIR} USE_SOURCE_PERMISSIONS)
