cmake_minimum_required(VERSION 3.25)
project(Consumer LANGUAGES CXX)

if(HEXFORGE_SOURCE)
  include(FetchContent)
  FetchContent_Declare(Hexforge SOURCE_DIR "${HEXFORGE_SOURCE}" BINARY_DIR "${HEXFORGE_SOURCE}/build")
  FetchContent_MakeAvailable(Hexforge)
else()
  find_package(Hexforge 0.1 REQUIRED)
endif()

add_executable(compile_model main.cc)
target_link_libraries(compile_model PRIVATE Hexforge::client)
