# The code that every RDMA packet passes through is a unit of its own.
set(rdmascope_hot_group hot_path)

# Adds every .cpp under the given folders to a target, with one unity group for each stage:
# analyzer/track, analyzer/rules, cli and so on.
function(rdmascope_add_folders target)
  foreach(folder IN LISTS ARGN)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
    target_sources(${target} PRIVATE ${sources})
    foreach(source IN LISTS sources)
      get_filename_component(directory ${source} DIRECTORY)
      file(RELATIVE_PATH directory ${PROJECT_SOURCE_DIR} ${directory})
      if(directory MATCHES "^analyzer/track(/transport)?$")
        set(directory ${rdmascope_hot_group})
      elseif(NOT RDMASCOPE_SMALL_UNITS)
        string(REGEX MATCH "^((analyzer|tests)/)?[^/]+" directory ${directory})
      endif()
      string(MAKE_C_IDENTIFIER ${directory} group)
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
    endforeach()
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
endfunction()

# Writes generated/NAME.inc, which lists one constant of TYPE for each .cpp under FOLDER, named after
# the file. Adding a rule or a subcommand is thus adding a file.
function(rdmascope_list_files name type namespace folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  set(declarations "")
  set(entries "")
  foreach(source IN LISTS sources)
    get_filename_component(stem ${source} NAME_WE)
    string(APPEND declarations "extern const ${type} ${stem};\n")
    string(APPEND entries "    &${namespace}::${stem},\n")
  endforeach()
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/${name}.inc CONTENT
       "namespace ${namespace} {\n${declarations}}\nconst ${type}* const ${name}[] = {\n${entries}};\n")
endfunction()

# Writes generated/NAME.inc, which holds FILE as the string_view NAME.
function(rdmascope_embed name file)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(READ ${file} hex HEX)
  string(LENGTH "${hex}" digits)
  math(EXPR size "${digits} / 2")
  string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/${name}.inc CONTENT
       "constexpr std::string_view ${name}{\"${escaped}\", ${size}};\n")
endfunction()
