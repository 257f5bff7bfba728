// Passing errors up.
#pragma once

#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"

namespace hexforge {

// The same code, with "context: " before the message. OK stays OK.
inline absl::Status Annotate(const absl::Status& status, absl::string_view context) {
  return status.ok() ? status : absl::Status(status.code(), absl::StrCat(context, ": ", status.message()));
}

template <typename T>
absl::StatusOr<T> Annotate(absl::StatusOr<T> result, absl::string_view context) {
  if (!result.ok()) return Annotate(result.status(), context);
  return result;
}

}  // namespace hexforge

#define HF_RETURN_IF_ERROR(expression)                                            \
  do {                                                                            \
    if (absl::Status hf_status = (expression); !hf_status.ok()) return hf_status; \
  } while (false)

#define HF_JOIN_EXPANDED(a, b) a##b
#define HF_JOIN(a, b) HF_JOIN_EXPANDED(a, b)
#define HF_ASSIGN_OR_RETURN(target, ...) HF_ASSIGN_THROUGH(HF_JOIN(hf_result_, __COUNTER__), target, __VA_ARGS__)
#define HF_ASSIGN_THROUGH(result, target, ...) \
  auto result = (__VA_ARGS__);                 \
  if (!result.ok()) return result.status();    \
  target = *std::move(result)
