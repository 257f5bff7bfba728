add_library(faulty_disk MODULE faulty_disk.cc)
target_link_libraries(faulty_disk PRIVATE hexforge_options)
set_target_properties(faulty_disk PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/lib")
