cmake_minimum_required(VERSION 3.25)
project(Hexforge VERSION 0.1.0 LANGUAGES C CXX)

option(HEXFORGE_BUILD_PROGRAMS "Build the programs, and not only the C++ client" ${PROJECT_IS_TOP_LEVEL})
option(HEXFORGE_BUILD_TESTS "Build the tests, if the programs are built" ON)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

# A project that includes this one makes these choices itself.
if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
  endif()
  set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  find_program(MOLD mold)
  if(MOLD)
    add_link_options(-fuse-ld=mold)
  endif()
  add_link_options(-Wl,--as-needed)
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(Protobuf REQUIRED)
find_package(absl CONFIG REQUIRED)
find_package(gRPC CONFIG REQUIRED)

include(cmake/targets.cmake)

add_subdirectory(proto)

if(NOT HEXFORGE_BUILD_PROGRAMS)
  foreach(folder common/os common/text common/tls client/connection)
    add_subdirectory(${folder})
  endforeach()
  # The client calls through gRPC's generic stub.
  set_target_properties(hexforge_grpc PROPERTIES EXCLUDE_FROM_ALL ON)
  include(cmake/client.cmake)
  return()
endif()

set(HEXFORGE_TOOLCHAIN_DIR "" CACHE PATH "The toolchain that deploy/setup installed")
if(NOT EXISTS "${HEXFORGE_TOOLCHAIN_DIR}/executorch")
  message(FATAL_ERROR "No toolchain in '${HEXFORGE_TOOLCHAIN_DIR}'. Run deploy/setup, then deploy/build.")
endif()

# The programs find their other parts from build/bin, as they would under an installation's prefix.
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/share/hexforge")
file(CREATE_LINK "${HEXFORGE_TOOLCHAIN_DIR}" "${PROJECT_BINARY_DIR}/share/hexforge/toolchain" SYMBOLIC)
file(CREATE_LINK "${PROJECT_SOURCE_DIR}/workers/toolchains" "${PROJECT_BINARY_DIR}/share/hexforge/python" SYMBOLIC)
file(CREATE_LINK "${PROJECT_SOURCE_DIR}/deploy" "${PROJECT_BINARY_DIR}/share/hexforge/setup" SYMBOLIC)

add_custom_target(programs)
foreach(folder common client server workers device_farm)
  add_subdirectory(${folder})
endforeach()
include(cmake/client.cmake)
include(cmake/packages.cmake)

if(HEXFORGE_BUILD_TESTS)
  enable_testing()
  find_package(GTest CONFIG REQUIRED)
  add_subdirectory(tests)
endif()
