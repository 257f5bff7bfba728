# hexforge_proto has the messages, and hexforge_grpc the stubs: code that needs no RPC stays clear of gRPC's headers.

file(GLOB protos CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" hexforge/v1/*.proto)
foreach(proto IN LISTS protos)
  string(REGEX REPLACE "\\.proto$" "" stem "${CMAKE_CURRENT_BINARY_DIR}/${proto}")
  set(outputs "${stem}.pb.cc" "${stem}.pb.h")
  set(flags "--cpp_out=${CMAKE_CURRENT_BINARY_DIR}")
  list(APPEND message_sources "${stem}.pb.cc")
  list(APPEND message_headers "${stem}.pb.h")
  if(proto MATCHES "_service\\.proto$")
    list(APPEND outputs "${stem}.grpc.pb.cc" "${stem}.grpc.pb.h")
    list(APPEND flags "--grpc_out=${CMAKE_CURRENT_BINARY_DIR}"
         "--plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin>")
    list(APPEND stub_sources "${stem}.grpc.pb.cc")
  endif()
  add_custom_command(OUTPUT ${outputs} COMMAND protobuf::protoc -I "${CMAKE_CURRENT_SOURCE_DIR}" ${flags} "${proto}"
                     DEPENDS "${proto}" VERBATIM)
endforeach()

add_custom_target(hexforge_message_headers DEPENDS ${message_headers})

add_library(hexforge_proto STATIC ${message_sources})
add_dependencies(hexforge_proto hexforge_message_headers)
hexforge_use_prelude(hexforge_proto product)
target_include_directories(hexforge_proto SYSTEM PUBLIC "$<BUILD_INTERFACE:${CMAKE_CURRENT_BINARY_DIR}>")
target_link_libraries(hexforge_proto PUBLIC protobuf::libprotobuf)
target_compile_options(hexforge_proto PRIVATE -O1)

add_library(hexforge_grpc STATIC ${stub_sources})
target_link_libraries(hexforge_grpc PUBLIC hexforge_proto gRPC::grpc++)
# Nearly all of it is ways to call a server, which nothing uses.
target_compile_options(hexforge_grpc PRIVATE -O0)
