find_package(CURL REQUIRED)
pkg_check_modules(httplib REQUIRED IMPORTED_TARGET cpp-httplib)
hexforge_library(hexforge_http hexforge_os PkgConfig::httplib OpenSSL::SSL)
target_link_libraries(hexforge_http PRIVATE CURL::libcurl)
