find_package(spdlog CONFIG REQUIRED)
hexforge_library(hexforge_os absl::status absl::statusor absl::strings absl::str_format absl::time absl::cleanup
                 absl::synchronization absl::flat_hash_map absl::flat_hash_set Threads::Threads)
target_link_libraries(hexforge_os PRIVATE OpenSSL::Crypto spdlog::spdlog)

set(paths "${PROJECT_SOURCE_DIR}/deploy/paths.sh")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${paths}")
file(STRINGS "${paths}" line REGEX "HEXFORGE_TOOLCHAIN_DIR=")
string(REGEX MATCH "toolchains/[^\"]+" toolchain "${line}")
set_property(SOURCE installation.cc PROPERTY COMPILE_DEFINITIONS HEXFORGE_VERSION="${PROJECT_VERSION}"
             HEXFORGE_TOOLCHAIN_IN_HOME="${toolchain}")
