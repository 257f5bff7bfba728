# What `cmake --install` copies of the programs, and how CPack wraps that and the client. The programs find their
# other parts from where they are, so the folders below a prefix are fixed.

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME programs)
install(TARGETS hexforge hexforge-server hexforge-worker hexforge-farm DESTINATION bin)
install(TARGETS hexforge-sandbox hexforge_forks qnn_executor_runner DESTINATION libexec/hexforge)
install(TARGETS hexforge_runner DESTINATION libexec/hexforge/x86_64)
foreach(abi arm64-v8a aarch64-linux)
  install(PROGRAMS "${PROJECT_BINARY_DIR}/libexec/hexforge/${abi}/hexforge_runner" DESTINATION libexec/hexforge/${abi})
endforeach()
install(DIRECTORY workers/toolchains/ DESTINATION share/hexforge/python PATTERN __pycache__ EXCLUDE)
install(PROGRAMS deploy/cuda_stand_ins deploy/install_qnn deploy/install_toolchain deploy/trim_toolchain
        DESTINATION share/hexforge/setup)
install(FILES deploy/environments.sh deploy/kit_libraries.py deploy/paths.sh DESTINATION share/hexforge/setup)
install(FILES deploy/requirements/toolchain.txt DESTINATION share/hexforge/setup/requirements)
install(DIRECTORY deploy/requirements/qnn DESTINATION share/hexforge/setup/requirements)
install(DIRECTORY deploy/systemd/ DESTINATION lib/systemd/system FILES_MATCHING PATTERN "*.service")
install(FILES deploy/systemd/sysusers.conf DESTINATION lib/sysusers.d RENAME hexforge.conf)
install(FILES deploy/completion/hexforge.bash DESTINATION share/bash-completion/completions RENAME hexforge)
install(FILES deploy/completion/_hexforge DESTINATION share/zsh/vendor-completions)
install(FILES deploy/completion/hexforge.fish DESTINATION share/fish/vendor_completions.d)
install(FILES CHANGELOG.md CONTRIBUTING.md LICENSE NOTICE README.md DESTINATION share/doc/hexforge)
install(DIRECTORY docs DESTINATION share/doc/hexforge)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_NAME hexforge)
set(CPACK_PACKAGE_FILE_NAME "hexforge-${PROJECT_VERSION}-linux-x86_64")
set(CPACK_PACKAGE_CONTACT "The Hexforge project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Compiles models for Snapdragon NPUs, and validates them on devices")
set(CPACK_STRIP_FILES ON)

set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PROGRAMS_PACKAGE_NAME hexforge)
set(CPACK_DEBIAN_PROGRAMS_DESCRIPTION "The command line, the server, the worker and the farm.
The compiler is not included: `hexforge up` or `hexforge setup` downloads it.")
set(CPACK_DEBIAN_PROGRAMS_PACKAGE_SHLIBDEPS ON)
# The emulator's runner finds ExecuTorch's libraries in the toolchain, and those for Arm find theirs on the device.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS "${HEXFORGE_TOOLCHAIN_DIR}/executorch/lib"
    "${PROJECT_BINARY_DIR}/device_farm/small_runner/arm64-v8a"
    "${PROJECT_BINARY_DIR}/device_farm/small_runner/aarch64-linux")
# For the toolchain, whose QNN libraries need libatomic.
set(CPACK_DEBIAN_PROGRAMS_PACKAGE_DEPENDS "binutils, ca-certificates, libatomic1, python3 (>= 3.11), python3-venv")
set(CPACK_DEBIAN_PROGRAMS_PACKAGE_RECOMMENDS "adb, openssh-client")
set(CPACK_DEBIAN_PROGRAMS_PACKAGE_CONTROL_EXTRA "${PROJECT_SOURCE_DIR}/deploy/debian/postinst"
    "${PROJECT_SOURCE_DIR}/deploy/debian/prerm")
set(CPACK_DEBIAN_PROGRAMS_PACKAGE_CONTROL_STRICT_PERMISSION ON)

set(CPACK_DEBIAN_DEV_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_DEV_DESCRIPTION "The C++ client: headers, static libraries and a CMake package.")
# gRPC's CMake package checks that its plugins exist.
set(CPACK_DEBIAN_DEV_PACKAGE_DEPENDS "libabsl-dev, libgrpc++-dev, libprotobuf-dev, libspdlog-dev, libssl-dev, \
libtomlplusplus-dev, pkg-config, protobuf-compiler-grpc")
include(CPack)
