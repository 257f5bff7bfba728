pkg_check_modules(RE2 REQUIRED IMPORTED_TARGET re2)
hexforge_library(hexforge_hub hexforge_models)
target_link_libraries(hexforge_hub PRIVATE hexforge_http PkgConfig::RE2)
