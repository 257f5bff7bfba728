find_package(tomlplusplus CONFIG REQUIRED)
hexforge_library(hexforge_estimates hexforge_proto hexforge_text)
target_link_libraries(hexforge_estimates PRIVATE tomlplusplus::tomlplusplus)
hexforge_embed(hexforge_estimates BuiltInFits "${CMAKE_CURRENT_SOURCE_DIR}/fits.toml")
