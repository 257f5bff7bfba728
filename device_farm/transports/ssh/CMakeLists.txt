pkg_check_modules(RE2 REQUIRED re2)
target_link_libraries(hexforge_transports PRIVATE ${RE2_LINK_LIBRARIES})
