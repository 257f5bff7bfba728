hexforge_library(hexforge_app hexforge_accuracy hexforge_binaries hexforge_cli hexforge_socs)
pkg_check_modules(RE2 REQUIRED IMPORTED_TARGET re2)
target_link_libraries(hexforge_app PRIVATE PkgConfig::RE2)

# One text, in which each template follows a line of "==> " and its name.
file(GLOB templates CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/templates" templates/*.in)
set(all "")
foreach(name IN LISTS templates)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "templates/${name}")
  file(READ "templates/${name}" text)
  string(APPEND all "==> ${name}\n${text}")
endforeach()
file(CONFIGURE OUTPUT templates.txt CONTENT "@all@" @ONLY)
hexforge_embed(hexforge_app AppTemplates "${CMAKE_CURRENT_BINARY_DIR}/templates.txt")
