hexforge_subfolders()
find_package(SQLite3 REQUIRED)
hexforge_library(hexforge_store hexforge_os hexforge_proto)
target_link_libraries(hexforge_store PRIVATE SQLite::SQLite3)

set(generated "${PROJECT_BINARY_DIR}/generated")
file(MAKE_DIRECTORY "${generated}")
add_custom_command(
  OUTPUT "${generated}/server/store/records.pb.cc" "${generated}/server/store/records.pb.h"
  COMMAND protobuf::protoc -I "${PROJECT_SOURCE_DIR}/proto" -I "${PROJECT_SOURCE_DIR}" "--cpp_out=${generated}"
          server/store/records.proto
  DEPENDS records.proto VERBATIM)
add_custom_target(hexforge_record_header DEPENDS "${generated}/server/store/records.pb.h")
target_sources(hexforge_store PRIVATE "${generated}/server/store/records.pb.cc")
target_include_directories(hexforge_store SYSTEM PUBLIC "${generated}")

file(GLOB migrations CONFIGURE_DEPENDS migrations/*.sql)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${migrations})
list(LENGTH migrations count)
set(literals "")
foreach(number RANGE 1 ${count})
  if(NOT EXISTS "${CMAKE_CURRENT_SOURCE_DIR}/migrations/${number}.sql")
    message(FATAL_ERROR "server/store/migrations/${number}.sql is missing: migrations are numbered without gaps.")
  endif()
  file(READ migrations/${number}.sql text)
  string(APPEND literals "R\"embedded(${text})embedded\",\n")
endforeach()
file(CONFIGURE OUTPUT "${generated}/server/store/migrations.inc" CONTENT "@literals@" @ONLY)
