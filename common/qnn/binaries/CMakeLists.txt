find_program(FLATC flatc REQUIRED)
pkg_check_modules(RE2 REQUIRED re2)
set(program_schema "${HEXFORGE_TOOLCHAIN_DIR}/executorch/schema/program.fbs")
set(scalar_schema "${HEXFORGE_TOOLCHAIN_DIR}/executorch/schema/scalar_type.fbs")
set(spec_schema "${HEXFORGE_TOOLCHAIN_DIR}/executorch/backends/qualcomm/serialization/qc_compiler_spec.fbs")

# ExecuTorch 1.1 took two fields out of the middle of its tables of options, which moved the rest. Putting them back
# gives the older layout, as far as all older releases agree on it.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${spec_schema}")
file(READ "${spec_schema}" old_spec)
string(REPLACE "namespace qnn_delegate" "namespace old_qnn_delegate" old_spec "${old_spec}")
string(REGEX REPLACE "\n *(library_path|use_conv_hmx):" "\n  retired:uint;\n  \\1:" old_spec "${old_spec}")
string(REGEX REPLACE "\n *(saver|use_slc_allocator):[^}]*}" "\n}" old_spec "${old_spec}")
file(CONFIGURE OUTPUT old_compiler_spec.fbs CONTENT "@old_spec@" @ONLY)

hexforge_registry(hexforge_binaries hexforge_kit_shelf hexforge_models hexforge_os hexforge_proto hexforge_text)
target_link_libraries(hexforge_binaries PRIVATE ${RE2_LINK_LIBRARIES})
foreach(schema "${program_schema}" "${scalar_schema}" "${spec_schema}"
        "${CMAKE_CURRENT_BINARY_DIR}/old_compiler_spec.fbs" "${CMAKE_CURRENT_SOURCE_DIR}/context_metadata.fbs")
  cmake_path(GET schema STEM stem)
  add_custom_command(OUTPUT "generated/${stem}_generated.h" DEPENDS "${schema}" VERBATIM
                     COMMAND "${FLATC}" --cpp --scoped-enums --reflect-names --no-warnings -o generated "${schema}")
  target_sources(hexforge_binaries PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/generated/${stem}_generated.h")
endforeach()
target_include_directories(hexforge_binaries SYSTEM PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/generated")
# FlexBuffers would otherwise need FlatBuffers' library, to read a number from a string.
set_source_files_properties(litert/litert.cc PROPERTIES COMPILE_DEFINITIONS FLATBUFFERS_LOCALE_INDEPENDENT=0)
