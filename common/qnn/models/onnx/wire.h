// Protobuf's wire format, read in place: weights are never copied, and fields newer than any schema of ours are seen.
#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace hexforge {

struct WireField {
  // Whether it is field `wanted` and is encoded as such. Protobuf takes a field of another encoding as unknown.
  bool IsBytes(uint32_t wanted) const { return number == wanted && type == kBytes; }
  bool IsVarint(uint32_t wanted) const { return number == wanted && type == kVarint; }

  enum Type { kVarint = 0, kFixed64 = 1, kBytes = 2, kFixed32 = 5 };

  uint32_t number = 0;
  Type type = kVarint;
  int64_t varint = 0;
  // A string or a message.
  absl::string_view bytes;
  // With its tag.
  absl::string_view encoded;
};

// Stops at `visit`'s first error. DATA_LOSS if `message`, which must be under 2 GiB, is malformed, and
// RESOURCE_EXHAUSTED past a limit.
absl::Status ForEachField(absl::string_view message, absl::FunctionRef<absl::Status(const WireField&)> visit);

// These give the last value of a field, as protobuf does, and read a malformed message as far as it goes.
absl::string_view BytesField(absl::string_view message, uint32_t number);
int64_t VarintField(absl::string_view message, uint32_t number, int64_t absent = 0);

}  // namespace hexforge
