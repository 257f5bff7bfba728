add_executable(load_client main.cc)
target_link_libraries(load_client PRIVATE hexforge_lease hexforge_grpc)
hexforge_use_prelude(load_client product)
set_target_properties(load_client PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")
