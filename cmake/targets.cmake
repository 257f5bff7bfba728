# One target a folder. A folder can only call what it links, which keeps dependencies pointing one way.

# Later versions of Clang name some templates otherwise than the system's Abseil does, which GCC has built.
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang" AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 18)
  add_compile_options(-fclang-abi-compat=17)
endif()

include("${CMAKE_CURRENT_LIST_DIR}/prelude.cmake")

add_library(hexforge_options INTERFACE)
target_include_directories(hexforge_options INTERFACE "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>")
# GCC 12 reports overlaps that cannot happen in std::string's inlined code, and Clang what std::stable_sort calls.
target_compile_options(hexforge_options INTERFACE -Wall -Wextra -Wno-missing-field-initializers
                       $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict> $<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations>)

# Adds each folder below this one that has a CMakeLists.txt, at any depth short of another such folder.
function(hexforge_subfolders)
  set(parent "${CMAKE_CURRENT_SOURCE_DIR}")
  if(ARGC)
    set(parent "${ARGV0}")
  endif()
  file(GLOB children LIST_DIRECTORIES true "${parent}/*")
  file(GLOB_RECURSE lists CONFIGURE_DEPENDS "${parent}/CMakeLists.txt")
  foreach(child IN LISTS children)
    if("${child}/CMakeLists.txt" IN_LIST lists)
      add_subdirectory("${child}")
    elseif(IS_DIRECTORY "${child}")
      hexforge_subfolders("${child}")
    endif()
  endforeach()
endfunction()

# hexforge_library(NAME DEPENDENCY...): this folder's .cc files, but for main.cc.
function(hexforge_library name)
  file(GLOB sources CONFIGURE_DEPENDS *.cc)
  list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC hexforge_options ${ARGN})
  hexforge_use_prelude(${name} product)
endfunction()

# hexforge_registry(NAME DEPENDENCY...): a library that also has the .cc files of each folder below this one. Such a
# folder needs a CMakeLists.txt only to link NAME to more.
function(hexforge_registry name)
  hexforge_library(${name} ${ARGN})
  file(GLOB entries CONFIGURE_DEPENDS */*.cc)
  target_sources(${name} PRIVATE ${entries})
  hexforge_subfolders()
endfunction()

# hexforge_program(NAME DEPENDENCY...): build/bin/NAME, from this folder's main.cc.
function(hexforge_program name)
  add_executable(${name} main.cc)
  target_link_libraries(${name} PRIVATE hexforge_options ${ARGN})
  # The flag parser's templates are slow to optimise. Not -O0: the linker would take main's copy of every inline function.
  target_compile_options(${name} PRIVATE -O1)
  hexforge_use_prelude(${name} product)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
  add_dependencies(programs ${name})
endfunction()

# hexforge_test(NAME DEPENDENCY...): build/tests/bin/NAME, from this folder's .cc files.
function(hexforge_test name)
  file(GLOB sources CONFIGURE_DEPENDS *.cc)
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE hexforge_test_support GTest::gmock_main ${ARGN})
  target_compile_options(${name} PRIVATE -O0)
  hexforge_use_prelude(${name} test)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")
  # Tests name their data by its path from the project's root.
  add_test(NAME ${name} COMMAND ${name} --gtest_brief=1 WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
  set_tests_properties(${name} PROPERTIES TIMEOUT 600)
endfunction()

# hexforge_embed(TARGET FUNCTION FILE): defines `const char* hexforge::FUNCTION()`, which gives FILE's text.
function(hexforge_embed target function file)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${file}")
  file(READ "${file}" text)
  file(CONFIGURE OUTPUT "${function}.cc" @ONLY CONTENT
       "namespace hexforge {\nconst char* @function@() { return R\"embedded(@text@)embedded\"; }\n}\n")
  target_sources(${target} PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/${function}.cc")
endfunction()
