# An ordinary build only compiles it. One with ThreadSanitizer has it in every program that uses Abseil's locks.
add_library(hexforge_abseil_locks OBJECT abseil_locks.cc)
target_link_libraries(hexforge_abseil_locks PRIVATE hexforge_options absl::synchronization)
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=thread")
  add_dependencies(hexforge_os hexforge_abseil_locks)
  # As an option it goes into no static library. Each function finds Abseil's own by its name.
  target_link_options(hexforge_os INTERFACE "$<BUILD_INTERFACE:$<TARGET_OBJECTS:hexforge_abseil_locks>>"
                      "LINKER:--export-dynamic,--no-as-needed")
endif()

add_executable(race_canary canary.cc)
target_link_libraries(race_canary PRIVATE hexforge_options hexforge_os absl::synchronization)
set_target_properties(race_canary PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
