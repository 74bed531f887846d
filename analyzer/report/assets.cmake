# Files that the reports embed.
find_path(DYGRAPHS_DIR dygraph.min.js PATHS /usr/share/javascript/dygraphs
          DOC "The folder with dygraph.min.js, from libjs-dygraphs")
if(EXISTS ${DYGRAPHS_DIR}/dygraph.min.js)
  rdmascope_embed(dygraphs_script ${DYGRAPHS_DIR}/dygraph.min.js)
else()
  rdmascope_leave_out("The HTML report's charts" "they need dygraph.min.js (on Debian, "
                      "libjs-dygraphs), whose folder -DDYGRAPHS_DIR names")
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/dygraphs_script.inc
       CONTENT "constexpr std::string_view dygraphs_script;\n")
  target_compile_definitions(analyzer PRIVATE RDMASCOPE_WITHOUT_DYGRAPHS)
endif()
rdmascope_embed(report_style ${CMAKE_CURRENT_LIST_DIR}/html/report.css)

# The page's scripts become one. Each file in html/charts has a scope of its own, so adding a chart
# is adding a file. page.js starts the others, and so comes last.
set(page_script "'use strict';\n")
function(rdmascope_add_script file before after)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(READ ${file} text)
  set(page_script "${page_script}${before}${text}${after}" PARENT_SCOPE)
endfunction()
foreach(name formats dom tooltip time_chart plot lanes pause_band charts streams search tables)
  rdmascope_add_script(${CMAKE_CURRENT_LIST_DIR}/html/scripts/${name}.js "" "")
endforeach()
file(GLOB chart_scripts CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/html/charts/*.js)
foreach(file IN LISTS chart_scripts)
  rdmascope_add_script(${file} "{\n" "}\n")
endforeach()
rdmascope_add_script(${CMAKE_CURRENT_LIST_DIR}/html/scripts/page.js "" "")
file(WRITE ${PROJECT_BINARY_DIR}/generated/page.js "${page_script}")
rdmascope_embed(page_script ${PROJECT_BINARY_DIR}/generated/page.js)
