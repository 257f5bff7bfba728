# test_cpp_client.py builds consumer/ as a project of its own. This target only gives clang-tidy the flags.
add_library(consumer OBJECT EXCLUDE_FROM_ALL consumer/main.cc)
target_link_libraries(consumer PRIVATE Hexforge::client)
