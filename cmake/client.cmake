# Hexforge::client, which other projects link: through FetchContent, or installed, through find_package.

add_library(hexforge_client INTERFACE)
add_library(Hexforge::client ALIAS hexforge_client)
set_target_properties(hexforge_client PROPERTIES EXPORT_NAME client)
# LINK_ONLY keeps our warning flags off their files.
target_link_libraries(hexforge_client INTERFACE $<LINK_ONLY:hexforge_connection> protobuf::libprotobuf absl::statusor
                      absl::strings absl::time absl::function_ref)
target_include_directories(hexforge_client SYSTEM INTERFACE "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>"
                           "$<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/proto>" $<INSTALL_INTERFACE:include/hexforge>)
target_compile_features(hexforge_client INTERFACE cxx_std_20)

if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()

include(CMakePackageConfigHelpers)
write_basic_package_version_file(HexforgeConfigVersion.cmake COMPATIBILITY SameMinorVersion)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME dev)
install(TARGETS hexforge_client hexforge_connection hexforge_options hexforge_os hexforge_proto hexforge_text
        hexforge_tls EXPORT HexforgeTargets ARCHIVE DESTINATION lib/hexforge)
install(EXPORT HexforgeTargets NAMESPACE Hexforge:: DESTINATION lib/cmake/Hexforge)
install(FILES cmake/HexforgeConfig.cmake "${PROJECT_BINARY_DIR}/HexforgeConfigVersion.cmake"
        DESTINATION lib/cmake/Hexforge)
install(DIRECTORY client/connection DESTINATION include/hexforge/client FILES_MATCHING PATTERN "*.h")
install(FILES common/os/status.h DESTINATION include/hexforge/common/os)
install(DIRECTORY proto/hexforge "${PROJECT_BINARY_DIR}/proto/hexforge" DESTINATION include/hexforge
        FILES_MATCHING PATTERN "*.proto" PATTERN "*.pb.h" PATTERN "*.grpc.pb.h" EXCLUDE)
install(FILES LICENSE NOTICE DESTINATION share/doc/hexforge-dev)
