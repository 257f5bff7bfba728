# It mostly waits for others, so a quicker build counts for more.
add_compile_options($<$<CONFIG:Release>:-O1>)
find_package(CLI11 CONFIG REQUIRED)
hexforge_library(hexforge_worker hexforge_accuracy hexforge_lease hexforge_models hexforge_sandbox)
add_dependencies(hexforge_worker hexforge_forks)
hexforge_program(hexforge-worker hexforge_worker CLI11::CLI11)
