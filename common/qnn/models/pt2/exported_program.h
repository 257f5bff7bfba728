// The graph in a `.pt2`: the JSON whose schema is PyTorch's torch/_export/serde/schema.py.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "hexforge/v1/model_info.pb.h"

namespace hexforge {

// The major version of the schema that we know. PyTorch 2.6 to 2.15 write it, and load no other.
inline constexpr int64_t kProgramSchema = 8;

// Adds the inputs, the versions and `quantized` to `info`; of another schema, only the versions. Gives the digest of
// the graph without its debug fields.
absl::StatusOr<std::string> ReadExportedProgram(absl::string_view json, v1::ModelInfo& info);

// That digest, without the numbers that operators take either, such as scales.
absl::StatusOr<std::string> DigestWithoutNumbers(absl::string_view json);

}  // namespace hexforge
