add_executable(bare_grpc main.cc)
target_link_libraries(bare_grpc PRIVATE hexforge_os hexforge_grpc)
hexforge_use_prelude(bare_grpc product)
set_target_properties(bare_grpc PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")
