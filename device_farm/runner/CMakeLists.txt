# It is pushed to devices, so it links none of this project's libraries, and finds ExecuTorch's only in its kit.
set(sdk "${HEXFORGE_TOOLCHAIN_DIR}/executorch")
add_executable(qnn_executor_runner main.cc)
target_include_directories(qnn_executor_runner SYSTEM PRIVATE
                           "${sdk}/include" "${sdk}/include/executorch/runtime/core/portable_type/c10")
target_compile_definitions(qnn_executor_runner PRIVATE C10_USING_CUSTOM_GENERATED_MACROS ET_EVENT_TRACER_ENABLED)
target_link_directories(qnn_executor_runner PRIVATE "${sdk}/lib")
# The backend and the kernels register themselves as they load: no symbol refers to them.
target_link_libraries(qnn_executor_runner PRIVATE hexforge_options CLI11::CLI11 -Wl,--push-state,--no-as-needed
                      executorch executorch_etdump executorch_threadpool executorch_backend_qnn executorch_kernels_optimized
                      executorch_kernels_quantized -Wl,--pop-state)
set_target_properties(qnn_executor_runner PROPERTIES SKIP_BUILD_RPATH ON
                      RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/libexec/hexforge")
add_dependencies(programs qnn_executor_runner)
