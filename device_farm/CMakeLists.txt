# It mostly waits for others, so a quicker build counts for more.
add_compile_options($<$<CONFIG:Release>:-O1>)
find_package(CLI11 CONFIG REQUIRED)
hexforge_subfolders()
hexforge_library(hexforge_farm hexforge_farm_llm hexforge_health hexforge_runs hexforge_socs)
add_dependencies(hexforge_farm hexforge_runner qnn_executor_runner)
hexforge_program(hexforge-farm hexforge_farm CLI11::CLI11)
