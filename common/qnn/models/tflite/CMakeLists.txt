find_program(FLATC flatc REQUIRED)
add_custom_command(OUTPUT generated/tflite_generated.h DEPENDS tflite.fbs VERBATIM
                   COMMAND "${FLATC}" --cpp --no-warnings -o generated "${CMAKE_CURRENT_SOURCE_DIR}/tflite.fbs")
add_custom_target(tflite_schema DEPENDS generated/tflite_generated.h)
add_dependencies(hexforge_models tflite_schema)
target_include_directories(hexforge_models SYSTEM PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/generated")
