# Precompiles prelude.h and the API's messages, which nearly every file reads: once for the product, once for tests.

# A compiled header serves only files with the same flags: for optimising, sanitizers, position and threads.
if(HEXFORGE_BUILD_PROGRAMS AND CMAKE_BUILD_TYPE STREQUAL "Release" AND NOT HEXFORGE_FUZZ)
  set(CMAKE_CXX_COMPILE_OPTIONS_PIE -fPIC)
  add_compile_options(-pthread)

  file(GLOB messages CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}/proto" "${PROJECT_SOURCE_DIR}/proto/hexforge/v1/*.proto")
  list(TRANSFORM messages REPLACE "(.+)\\.proto$" "<\\1.pb.h>")
  file(CONFIGURE OUTPUT prelude.cc CONTENT "")
  foreach(kind product test)
    set(prelude hexforge_${kind}_prelude)
    add_library(${prelude} OBJECT EXCLUDE_FROM_ALL "${PROJECT_BINARY_DIR}/prelude.cc")
    target_precompile_headers(${prelude} PRIVATE "${CMAKE_CURRENT_LIST_DIR}/prelude.h" ${messages}
                              <server/store/records.pb.h>)
    target_include_directories(${prelude} SYSTEM PRIVATE "${PROJECT_BINARY_DIR}/proto" "${PROJECT_BINARY_DIR}/generated")
    target_link_libraries(${prelude} PRIVATE protobuf::libprotobuf absl::base)
    add_dependencies(${prelude} hexforge_message_headers hexforge_record_header)
  endforeach()
  target_precompile_headers(hexforge_test_prelude PRIVATE <gmock/gmock.h>)
  target_compile_options(hexforge_test_prelude PRIVATE -O0 -DGTEST_HAS_PTHREAD=1)
endif()

# KIND is `product`, or `test` for a target that is not optimised.
function(hexforge_use_prelude target kind)
  if(TARGET hexforge_${kind}_prelude)
    target_precompile_headers(${target} REUSE_FROM hexforge_${kind}_prelude)
  endif()
endfunction()
