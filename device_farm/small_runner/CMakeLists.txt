# hexforge_runner, as libexec/hexforge/<ABI>/hexforge_runner. It is pushed to devices, so it links only the C library.
set(folder "${PROJECT_BINARY_DIR}/libexec/hexforge")
set(plain -fno-exceptions -fno-rtti -fno-builtin)

add_executable(hexforge_runner main.cc)
target_link_libraries(hexforge_runner PRIVATE hexforge_options ${CMAKE_DL_LIBS})
target_compile_options(hexforge_runner PRIVATE ${plain})
set_target_properties(hexforge_runner PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${folder}/x86_64")
add_dependencies(programs hexforge_runner)

# Clang builds for Arm without an NDK or a sysroot, against stand-ins for the device's libraries.
find_program(HEXFORGE_CLANG NAMES clang-19 clang REQUIRED)
function(hexforge_arm_runner abi target start libc libdl)
  set(here "${CMAKE_CURRENT_SOURCE_DIR}")
  set(stand_ins "${CMAKE_CURRENT_BINARY_DIR}/${abi}")
  set(program "${folder}/${abi}/hexforge_runner")
  # Android 15 may have pages of 16 KiB, and Linux of 64.
  set(clang "${HEXFORGE_CLANG}" --target=${target} -DSTART=${start} -fuse-ld=lld -nostdinc -nostdlib -fPIC
            -Wl,-z,max-page-size=65536,-z,noexecstack,-z,now)
  add_custom_command(
    OUTPUT "${program}" DEPENDS main.cc libc.h onnx_runtime.h start.S stand_in.S VERBATIM
    COMMAND "${CMAKE_COMMAND}" -E make_directory "${stand_ins}" "${folder}/${abi}"
    COMMAND ${clang} -shared -Wl,-soname,${libc} "${here}/stand_in.S" -o "${stand_ins}/${libc}"
    COMMAND ${clang} -shared -Wl,-soname,${libdl} -DLIBDL "${here}/stand_in.S" -o "${stand_ins}/${libdl}"
    COMMAND ${clang} -pie -s -O2 -std=c++20 -Wall -Wextra ${plain} -fno-stack-protector -fvisibility-inlines-hidden
            -Wl,-Bsymbolic "-I${PROJECT_SOURCE_DIR}" "${here}/main.cc" "${here}/start.S" "${stand_ins}/${libc}"
            "${stand_ins}/${libdl}" -o "${program}")
  add_custom_target(hexforge_runner_${abi} ALL DEPENDS "${program}")
  add_dependencies(programs hexforge_runner_${abi})
endfunction()
hexforge_arm_runner(arm64-v8a aarch64-linux-android28 __libc_init libc.so libdl.so)
hexforge_arm_runner(aarch64-linux aarch64-linux-gnu __libc_start_main libc.so.6 libdl.so.2)
