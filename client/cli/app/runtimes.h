// What each runtime needs of an Android app.
#pragma once

#include <string>
#include <vector>

#include "hexforge/v1/binary.pb.h"

namespace hexforge {

struct AppRuntime {
  v1::BinaryFormat format;
  const char* name;
  // Its key in `CompileReport.oldest_runtime`.
  const char* component;
  // What its templates' names start with.
  const char* templates;
  // The library of its Android package that calls QNN; and a text in any library that has that code built in.
  const char* qnn_library;
  const char* mark;
  // The library without which it does not run. Empty if it may be linked into the app's own.
  const char* core_library;
  // The element types that its Java classes cannot take or give.
  std::vector<std::string> not_in_java;
  // Maven's coordinates, for its own version and that of the app's QNN.
  std::vector<std::string> (*packages)(const std::string& version, const std::string& qnn);
};

// Null for a bare context binary.
const AppRuntime* AppRuntimeOf(v1::BinaryFormat format);

}  // namespace hexforge
