# An ordinary build only compiles it. One with ThreadSanitizer has it in every program that uses Abseil's locks.
add_library(hexforge_abseil_locks OBJECT abseil_locks.cc)
target_link_libraries(hexforge_abseil_locks PRIVATE hexforge_options absl::synchronization)
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=thread")
  target_sources(hexforge_os INTERFACE "$<BUILD_INTERFACE:$<TARGET_OBJECTS:hexforge_abseil_locks>>")
  add_dependencies(hexforge_os hexforge_abseil_locks)
  # Each function finds the library's own by its name.
  target_link_options(hexforge_os INTERFACE "LINKER:--export-dynamic,--no-as-needed")
endif()
