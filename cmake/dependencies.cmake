# Looks for every library at once, so that one run names all that are missing.
if(NOT CMAKE_SYSTEM_NAME STREQUAL Linux)
  message(FATAL_ERROR "rdmascope builds on Linux only. To read its verdicts in Wireshark on "
                      "${CMAKE_SYSTEM_NAME}, see \"Without the plugin\" in docs/wireshark.md.")
endif()

set(missing_dependencies "")
# Notes that WHAT is missing unless the variable FOUND is true. PACKAGE is its name on Debian.
macro(rdmascope_require found what package)
  if(NOT ${found})
    string(APPEND missing_dependencies "   ${what} (on Debian, ${package})\n")
  endif()
endmacro()

# Notes a part of the product that this build lacks. The notes are printed together at the end.
function(rdmascope_leave_out part)
  string(CONCAT reason ${ARGN})
  set_property(GLOBAL APPEND_STRING PROPERTY rdmascope_left_out "   ${part}: ${reason}\n")
endfunction()

function(rdmascope_report_left_out)
  get_property(parts GLOBAL PROPERTY rdmascope_left_out)
  if(parts)
    message(NOTICE "This build leaves out:\n${parts}")
  endif()
endfunction()

set(compiler_is_recent TRUE)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 11)
  set(compiler_is_recent FALSE)
endif()
rdmascope_require(compiler_is_recent "g++ 11 or later, not ${CMAKE_CXX_COMPILER_VERSION}" g++)

find_package(Threads REQUIRED)
find_package(fmt 9 CONFIG QUIET)
rdmascope_require(fmt_FOUND "fmt 9 or later" libfmt-dev)
find_package(nlohmann_json 3 CONFIG QUIET)
rdmascope_require(nlohmann_json_FOUND "nlohmann/json 3" nlohmann-json3-dev)
find_package(absl CONFIG QUIET)
# A build of Abseil's main branch states no version.
if(absl_VERSION AND absl_VERSION VERSION_LESS 20220623)
  set(absl_FOUND FALSE)
endif()
rdmascope_require(absl_FOUND "Abseil 20220623 or later" libabsl-dev)
find_package(Boost 1.70 CONFIG QUIET COMPONENTS program_options)
rdmascope_require(Boost_FOUND "Boost 1.70 or later, with Program_options" libboost-program-options-dev)

find_package(BZip2 QUIET)
rdmascope_require(BZIP2_FOUND libbz2 libbz2-dev)

find_package(PkgConfig QUIET)
rdmascope_require(PKG_CONFIG_FOUND "pkg-config, which finds libpcap, ISA-L, Zstandard, LZ4, liblzma and toml++" pkgconf)
macro(rdmascope_require_module name module what package)
  if(PKG_CONFIG_FOUND)
    pkg_check_modules(${name} QUIET IMPORTED_TARGET ${module})
    rdmascope_require(${name}_FOUND "${what}" ${package})
  endif()
endmacro()
rdmascope_require_module(pcap libpcap libpcap libpcap-dev)
rdmascope_require_module(isal libisal "Intel ISA-L" libisal-dev)
rdmascope_require_module(zstd libzstd Zstandard libzstd-dev)
rdmascope_require_module(lz4 liblz4 LZ4 liblz4-dev)
rdmascope_require_module(lzma liblzma "liblzma, of XZ Utils" liblzma-dev)
rdmascope_require_module(toml tomlplusplus>=3 "toml++ 3" libtomlplusplus-dev)

if(missing_dependencies)
  message(FATAL_ERROR "These are missing, or too old:\n${missing_dependencies}"
                      "Name other places to look in CMAKE_PREFIX_PATH. The tarball of "
                      "docs/installing.md needs none of them.")
endif()
