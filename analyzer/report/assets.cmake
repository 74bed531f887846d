# Files that the reports embed.
find_path(DYGRAPHS_DIR dygraph.min.js PATHS /usr/share/javascript/dygraphs
          DOC "The folder with dygraph.min.js, from libjs-dygraphs" REQUIRED)
rdmascope_embed(dygraphs_script ${DYGRAPHS_DIR}/dygraph.min.js)
rdmascope_embed(report_style ${CMAKE_CURRENT_LIST_DIR}/html/report.css)
rdmascope_embed(series_script ${CMAKE_CURRENT_LIST_DIR}/html/chart_series.js)
rdmascope_embed(charts_script ${CMAKE_CURRENT_LIST_DIR}/html/charts.js)
rdmascope_embed(page_script ${CMAKE_CURRENT_LIST_DIR}/html/page.js)
