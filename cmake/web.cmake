# Bundles web/ and links it into the engine as the table of src/server/web_files.h.
set(web ${CMAKE_SOURCE_DIR}/web)
file(GLOB_RECURSE web_sources CONFIGURE_DEPENDS ${web}/src/*.ts ${web}/src/*.tsx ${web}/src/*.css
     ${web}/public/*)
list(FILTER web_sources EXCLUDE REGEX "\\.d\\.ts$")

set(web_table ${CMAKE_BINARY_DIR}/web/web_files.c)
# The flame graph of the svg and html exports is built from the page's.
set(exported_flame ${CMAKE_BINARY_DIR}/web/export/flame)
add_custom_command(
  OUTPUT ${web_table} ${exported_flame}.js ${exported_flame}.css
  COMMAND ${CMAKE_SOURCE_DIR}/scripts/install-npm build
  COMMAND node ${web}/build.mjs ${CMAKE_BINARY_DIR}/web
  DEPENDS ${web_sources} ${web}/build.mjs ${web}/package-lock.json
  COMMENT "Bundling the web page")
target_sources(engine PRIVATE ${web_table})
embed_file(flame_script ${exported_flame}.js)
embed_file(flame_style ${exported_flame}.css)
