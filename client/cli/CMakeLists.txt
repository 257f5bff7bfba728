# It mostly waits for others, so a quicker build counts for more.
add_compile_options($<$<CONFIG:Release>:-O1>)
find_package(CLI11 CONFIG REQUIRED)
hexforge_library(hexforge_cli hexforge_accuracy hexforge_binaries hexforge_connection hexforge_estimates
                 hexforge_hub hexforge_models)
pkg_check_modules(libzip REQUIRED IMPORTED_TARGET libzip)
target_link_libraries(hexforge_cli PRIVATE PkgConfig::libzip)
add_subdirectory(app)
add_subdirectory(batch)
add_subdirectory(bundle)
add_subdirectory(commands)
add_subdirectory(llm)
# Nothing refers to a command: each registers itself.
hexforge_program(hexforge "$<LINK_LIBRARY:WHOLE_ARCHIVE,hexforge_commands>" CLI11::CLI11)
